//! Reads the calling thread's Python frames from the interpreter's memory.
//!
//! CPython's functions for frames need the GIL, and allocate. Taking the GIL could deadlock, so none
//! of them is used, no object is changed, and no Python code runs.

mod checked_memory;
mod code;
mod interpreter;
mod layout;
mod lines;
mod thread_state;

use std::cell::LazyCell;
use std::collections::HashMap;

use self::checked_memory::Memory;
use self::thread_state::Frame;
use crate::runtime::sharded::Sharded;
use crate::runtime::{Channel, Hashing, SpinLock, lock};
use crate::wire::{MAX_FRAMES, MAX_PYTHON_LINES, PythonLineSeen};
pub use checked_memory::ReadLog;
use code::{CodeReader, SourceLine};
pub use interpreter::Interpreter;
pub use thread_state::ThreadState;

/// A full shard starts afresh.
const MAX_INSTRUCTIONS_PER_SHARD: usize = 128;
/// Of the functions and files of all lines together.
const MAX_TEXT_BYTES: usize = 4 << 20;

pub struct PythonFrame {
    /// The number of its [`PythonLineSeen`], or 0 past the limit on them.
    pub line: u32,
    /// Native code has called it.
    pub is_entry: bool,
}

struct Instruction {
    /// `None` if a frame that is at it is hidden.
    line: Option<u32>,
    /// Another code object may have taken the address of a freed one.
    evidence: ReadLog,
}

#[derive(Default)]
struct LineNumbers {
    numbers: HashMap<SourceLine, u32, Hashing>,
    text_bytes: usize,
}

pub struct PythonLines {
    /// By code object and offset.
    instructions: Sharded<(usize, isize), Instruction>,
    lines: SpinLock<LineNumbers>,
}

impl Default for PythonLines {
    fn default() -> Self {
        Self { instructions: Sharded::new(), lines: SpinLock::default() }
    }
}

impl PythonLines {
    /// The thread's frames, the innermost first, and the words that their lines rest on. `None` if
    /// any of them is unreadable.
    pub fn describe(
        &self,
        channel: &Channel,
        interpreter: &Interpreter,
        state: &ThreadState,
    ) -> Option<(Vec<PythonFrame>, ReadLog)> {
        let (mut frames, mut evidence) = (Vec::<PythonFrame>::new(), ReadLog::default());
        let (mut logged, kernel) = (Vec::new(), LazyCell::new(Memory::through_kernel));
        let may_lose_names = state.layout.frees_names && interpreter.may_abandon_thread();
        state.for_each_frame(|Frame { place, is_entry }| {
            if frames.len() == MAX_FRAMES {
                return Some(());
            }
            if let Some(place) = place {
                let mut log = |instruction: &Instruction| {
                    if !logged.contains(&place) {
                        logged.push(place);
                        evidence.append(&instruction.evidence);
                    }
                    instruction.line
                };
                let known = (self.instructions.shard(&place).get(&place))
                    .filter(|known| known.evidence.still_holds(&state.memory))
                    .map(&mut log);
                let line = known.or_else(|| {
                    let memory = if may_lose_names { &*kernel } else { &state.memory };
                    let reader =
                        CodeReader { layout: state.layout, memory, log: ReadLog::default() };
                    let instruction = self.read(channel, reader, place)?;
                    let line = log(&instruction);
                    self.keep(place, instruction);
                    Some(line)
                })?;
                frames.extend(line.map(|line| PythonFrame { line, is_entry: false }));
            }
            if let Some(latest) = frames.last_mut() {
                latest.is_entry |= is_entry;
            }
            Some(())
        })?;
        Some((frames, evidence))
    }

    fn read(
        &self,
        channel: &Channel,
        mut reader: CodeReader,
        (code, offset): (usize, isize),
    ) -> Option<Instruction> {
        let line = reader.line(code, offset)?.map(|line| self.number(channel, line));
        Some(Instruction { line, evidence: reader.into_evidence(code)? })
    }

    fn keep(&self, place: (usize, isize), instruction: Instruction) {
        let mut shard = self.instructions.shard(&place);
        if shard.len() == MAX_INSTRUCTIONS_PER_SHARD {
            shard.clear();
        }
        shard.insert(place, instruction);
    }

    fn number(&self, channel: &Channel, source: SourceLine) -> u32 {
        let LineNumbers { numbers, text_bytes } = &mut *lock(&self.lines);
        if let Some(&number) = numbers.get(&source) {
            return number;
        }
        if numbers.len() == MAX_PYTHON_LINES || *text_bytes > MAX_TEXT_BYTES {
            return 0;
        }
        let (number, SourceLine { function, file, line }) =
            (numbers.len() as u32 + 1, source.clone());
        *text_bytes += function.len() + file.len();
        numbers.insert(source, number);
        channel.send(PythonLineSeen { number, function: function.into(), file: file.into(), line });
        number
    }
}
