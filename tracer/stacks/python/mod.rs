//! Reads the calling thread's Python frames from the interpreter's memory.
//!
//! CPython's functions for frames need the GIL, and allocate. Taking the GIL could deadlock, so none
//! of them is used, no object is changed, and no Python code runs.

mod checked_memory;
mod code;
mod interpreter;
mod layout;
mod lines;

use std::collections::HashMap;

use self::checked_memory::{Memory, ReadLog};
use self::interpreter::ThreadState;
use self::layout::{CODE_COPIES, Entry, FRAME_COPY_INDEX, FRAME_POINTER, Layout, Position};
use crate::runtime::sharded::Sharded;
use crate::runtime::{Channel, Hashing, SpinLock, allocator, lock, side_stack};
use crate::wire::{MAX_FRAMES, MAX_PYTHON_LINES, PythonLineSeen};
use code::{CodeReader, SourceLine};
pub use interpreter::Interpreter;

/// Owners from this one on mark frames that hold no code of the program's.
const SHIM_OWNER: u8 = 3;
/// From 3.14, the low bits of a frame's pointer to its code say how it is counted.
const TAG_BITS: usize = 3;
/// A full shard starts afresh.
const MAX_INSTRUCTIONS_PER_SHARD: usize = 128;
/// Of the functions and files of all lines together.
const MAX_TEXT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Default, Hash)]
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
    /// The calling thread's frames, the innermost first. None if any of them is unreadable.
    pub fn frames<'a>(
        &self,
        channel: &Channel,
        interpreter: &Interpreter,
        is_in_signal_handler: bool,
        out: &'a mut [PythonFrame; MAX_FRAMES],
    ) -> &'a [PythonFrame] {
        let state = interpreter.thread_state(is_in_signal_handler);
        let count = state.and_then(|state| self.walk(channel, interpreter.layout, &state, out));
        &out[..count.unwrap_or(0)]
    }

    fn walk(
        &self,
        channel: &Channel,
        layout: &Layout,
        state: &ThreadState,
        out: &mut [PythonFrame],
    ) -> Option<usize> {
        let (memory, mut count) = (&state.memory, 0usize);
        let mut address = memory.word(state.address + layout.top_frame)?;
        if let Some(at) = layout.top_frame_in_cframe {
            address = memory.word(address.checked_add(at)?)?;
        }
        let frame = &mut [0; 16][..layout.frame_words()];
        // Each frame may be followed by a hidden one and a shim.
        for _ in 0..3 * out.len() {
            if address == 0 || count == out.len() {
                break;
            }
            memory.read(address, frame)?;
            let byte = |at: usize| (frame[at / 8] >> (at % 8 * 8)) as u8;
            let (is_shim, is_entry) = match layout.entry {
                Entry::Every => (false, true),
                Entry::Flag(at) => (false, byte(at) != 0),
                Entry::Shim(at) => (byte(at) >= SHIM_OWNER, byte(at) >= SHIM_OWNER),
            };
            if !is_shim {
                let code = frame[layout.frame_code / 8] & !TAG_BITS;
                let offset = instruction_offset(layout, state, frame, code)?;
                if let Some(line) = self.line(channel, layout, memory, (code, offset))? {
                    out[count] = PythonFrame { line, is_entry: false };
                    count += 1;
                }
            }
            if let Some(latest) = out[..count].last_mut() {
                latest.is_entry |= is_entry;
            }
            address = frame[layout.frame_caller / 8];
        }
        Some(count)
    }

    fn line(
        &self,
        channel: &Channel,
        layout: &Layout,
        memory: &Memory,
        key: (usize, isize),
    ) -> Option<Option<u32>> {
        if let Some(known) = self.instructions.shard(&key).get(&key)
            && known.evidence.still_holds(memory)
        {
            return Some(known.line);
        }
        if !allocator::has_room() {
            return None;
        }
        side_stack::run(|| self.read_line(channel, layout, memory, key))?
    }

    fn read_line(
        &self,
        channel: &Channel,
        layout: &Layout,
        memory: &Memory,
        key @ (code, offset): (usize, isize),
    ) -> Option<Option<u32>> {
        let mut reader = CodeReader { layout, memory, log: ReadLog::default() };
        let line = reader.line(code, offset)?.map(|line| self.number(channel, line));
        let mut shard = self.instructions.shard(&key);
        if shard.len() == MAX_INSTRUCTIONS_PER_SHARD {
            shard.clear();
        }
        shard.insert(key, Instruction { line, evidence: reader.log });
        Some(line)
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

/// In bytes from the code's first instruction. It is negative in a frame that has not begun.
fn instruction_offset(
    layout: &Layout,
    state: &ThreadState,
    frame: &[usize],
    code: usize,
) -> Option<isize> {
    let fields = code.checked_add(layout.header_growth)?;
    let start = match layout.position {
        Position::Index { at, unit } => return Some(frame[at / 8] as i32 as isize * unit as isize),
        Position::PointerIntoCopy if let index @ 1.. = frame[FRAME_COPY_INDEX / 8] as u32 => {
            // Another thread may replace the list of copies, and free it unless this one is running.
            let memory = if state.is_running { &state.memory } else { &Memory::through_kernel() };
            let copies = memory.word(fields.checked_add(CODE_COPIES)?)?;
            memory.word(copies.checked_add(8 + 8 * index as usize)?)?
        }
        _ => fields.checked_add(layout.code_bytes)?,
    };
    Some(frame[FRAME_POINTER / 8].wrapping_sub(start) as isize)
}
