//! Follows the chain of the calling thread's frames.

use std::hash::Hasher;

use super::checked_memory::Memory;
use super::layout::{CODE_COPIES, Entry, FRAME_COPY_INDEX, FRAME_POINTER, Layout, Position};
use crate::runtime::sharded::WordHasher;
use crate::wire::MAX_FRAMES;

/// Owners from this one on mark frames that hold no code of the program's.
const SHIM_OWNER: u8 = 3;
/// From 3.14, the low bits of a frame's pointer to its code say how it is counted.
const TAG_BITS: usize = 3;
/// Each frame that is kept may be followed by a hidden one and a shim.
const MAX_DEPTH: usize = 3 * MAX_FRAMES;

/// The calling thread's state in the interpreter.
pub struct ThreadState {
    pub layout: &'static Layout,
    pub top_frame: usize,
    /// It holds off a stop-the-world pause of a free-threaded build.
    pub is_running: bool,
    /// How its frames and their code objects may be read.
    pub memory: Memory,
}

pub struct Frame {
    /// Its code object and the offset of its instruction. A shim has none.
    pub place: Option<(usize, isize)>,
    /// Native code has called it or, for a shim, the frame before it.
    pub is_entry: bool,
}

impl ThreadState {
    /// A hash of the frames' places, for which no code object is read.
    #[inline]
    pub fn fingerprint(&self) -> Option<u64> {
        let mut hasher = WordHasher::default();
        self.for_each_frame(|Frame { place, is_entry }| {
            let (code, offset) = place.unwrap_or_default();
            hasher.write_u64(code as u64 | u64::from(is_entry));
            hasher.write_u64(offset as u64);
            Some(())
        })?;
        Some(hasher.finish())
    }

    /// The innermost comes first. `None` if one is unreadable, or `visit` gives that.
    #[inline]
    pub fn for_each_frame(&self, mut visit: impl FnMut(Frame) -> Option<()>) -> Option<()> {
        let (layout, mut address) = (self.layout, self.top_frame);
        let position_at =
            if let Position::Index { at, .. } = layout.position { at } else { FRAME_POINTER };
        let entry_at = if let Entry::Flag(at) | Entry::Shim(at) = layout.entry { at } else { 0 };
        let offsets = [layout.frame_caller, layout.frame_code, position_at, entry_at];
        let bytes = position_at.max(entry_at) + 1;
        for _ in 0..MAX_DEPTH {
            if address == 0 {
                break;
            }
            let [caller, code, position, entry] = self.memory.fields(address, bytes, offsets)?;
            let (code, entry) = (code & !TAG_BITS, (entry >> (entry_at % 8 * 8)) as u8);
            let (is_shim, is_entry) = match layout.entry {
                Entry::Every => (false, true),
                Entry::Flag(_) => (false, entry != 0),
                Entry::Shim(_) => (entry >= SHIM_OWNER, entry >= SHIM_OWNER),
            };
            let place =
                if is_shim { None } else { Some((code, self.offset(address, code, position)?)) };
            visit(Frame { place, is_entry })?;
            address = caller;
        }
        Some(())
    }

    /// In bytes from the code's first instruction. It is negative in a frame that has not begun.
    #[inline(always)]
    fn offset(&self, frame: usize, code: usize, position: usize) -> Option<isize> {
        let fields = code.wrapping_add(self.layout.header_growth);
        let start = match self.layout.position {
            Position::Index { unit, .. } => return Some(position as i32 as isize * unit as isize),
            Position::Pointer => fields.wrapping_add(self.layout.code_bytes),
            Position::PointerIntoCopy => self.start_of_copy(frame, fields)?,
        };
        Some(position.wrapping_sub(start) as isize)
    }

    #[inline(never)]
    fn start_of_copy(&self, frame: usize, fields: usize) -> Option<usize> {
        let index @ 1.. = self.memory.word(frame + FRAME_COPY_INDEX)? as u32 else {
            return fields.checked_add(self.layout.code_bytes);
        };
        // Another thread may replace the list of copies, and free it unless this one is running.
        let memory = if self.is_running { &self.memory } else { &Memory::through_kernel() };
        let copies = memory.word(fields.checked_add(CODE_COPIES)?)?;
        memory.word(copies.checked_add(8 + 8 * index as usize)?)
    }
}
