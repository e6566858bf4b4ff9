//! Where each release of CPython keeps what a stack needs, in bytes, on 64-bit little-endian
//! machines. A release's layout is fixed from its final version on.

use super::lines::LineTable;

#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    /// What a free-threaded build adds to the front of each object. The offsets into code objects
    /// below leave it out.
    pub header_growth: usize,
    /// In the thread state.
    pub top_frame: usize,
    /// In the `_PyCFrame` that `top_frame` points to, where there is one.
    pub top_frame_in_cframe: Option<usize>,
    pub frame_caller: usize,
    pub frame_code: usize,
    pub position: Position,
    pub entry: Entry,
    /// The code type's `tp_basicsize`, which from 3.11 is also where the instructions begin.
    pub code_bytes: usize,
    pub code_file: usize,
    pub code_name: usize,
    pub code_lines: usize,
    pub code_first_line: usize,
    /// Instructions before this one set the frame up, and Python's own tracebacks leave it out.
    pub code_first_traceable: Option<usize>,
    /// `co_version`, which no two code objects share.
    pub code_version: Option<usize>,
    /// Shutting down frees the names that are interned, even those of a frame's code.
    pub frees_names: bool,
    pub line_table: LineTable,
    /// Where the characters of an ASCII string begin, and of any other.
    pub characters: [usize; 2],
    /// The lowest bit of a string's `kind`, which `compact` and `ascii` follow.
    pub string_kind_shift: u32,
}

/// How a frame says which instruction it is at.
#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    /// `f_lasti`, in units of this many bytes.
    Index { at: usize, unit: usize },
    /// A pointer into the code object.
    Pointer,
    /// A pointer into the thread's own copy of the instructions, which `tlbc_index` chooses.
    PointerIntoCopy,
}

/// How to tell the frames that native code has called.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Every,
    /// `is_entry`.
    Flag(usize),
    /// A frame without code follows it, which its `owner` shows.
    Shim(usize),
}

pub const FRAME_POINTER: usize = 56;
pub const FRAME_COPY_INDEX: usize = 72;
pub const CODE_COPIES: usize = 208;

const V3_9: Layout = Layout {
    header_growth: 0,
    top_frame: 24,
    top_frame_in_cframe: None,
    frame_caller: 24,
    frame_code: 32,
    position: Position::Index { at: 104, unit: 1 },
    entry: Entry::Every,
    code_bytes: 176,
    code_file: 104,
    code_name: 112,
    code_lines: 120,
    code_first_line: 40,
    code_first_traceable: None,
    code_version: None,
    frees_names: false,
    line_table: LineTable::Starts,
    characters: [48, 72],
    string_kind_shift: 2,
};

const V3_10: Layout =
    Layout { position: Position::Index { at: 96, unit: 2 }, line_table: LineTable::Ranges, ..V3_9 };

const V3_11: Layout = Layout {
    top_frame: 56,
    top_frame_in_cframe: Some(8),
    frame_caller: 48,
    position: Position::Pointer,
    entry: Entry::Flag(68),
    code_bytes: 184,
    code_file: 112,
    code_name: 128,
    code_lines: 136,
    code_first_line: 72,
    code_first_traceable: Some(168),
    line_table: LineTable::Locations,
    ..V3_10
};

const V3_12: Layout = Layout {
    top_frame_in_cframe: Some(0),
    frame_caller: 8,
    frame_code: 0,
    entry: Entry::Shim(70),
    code_bytes: 192,
    code_first_line: 68,
    code_first_traceable: Some(176),
    code_version: Some(92),
    frees_names: true,
    characters: [40, 56],
    ..V3_11
};

const V3_13: Layout = Layout {
    top_frame: 72,
    top_frame_in_cframe: None,
    code_bytes: 200,
    code_first_traceable: Some(184),
    ..V3_12
};

const V3_14: Layout =
    Layout { entry: Entry::Shim(74), code_bytes: 208, code_first_traceable: Some(192), ..V3_13 };

const V3_13_FREE_THREADED: Layout = Layout { header_growth: 16, ..V3_13 };

const V3_14_FREE_THREADED: Layout = Layout {
    header_growth: 16,
    position: Position::PointerIntoCopy,
    entry: Entry::Shim(78),
    code_bytes: 216,
    string_kind_shift: 8,
    ..V3_14
};

impl Layout {
    /// The layout of Python 3.`minor`, if it is known.
    pub fn of(minor: u8, is_free_threaded: bool) -> Option<&'static Self> {
        let layout = match (minor, is_free_threaded) {
            (9, false) => &V3_9,
            (10, false) => &V3_10,
            (11, false) => &V3_11,
            (12, false) => &V3_12,
            (13, false) => &V3_13,
            (13, true) => &V3_13_FREE_THREADED,
            (14 | 15, false) => &V3_14,
            (14 | 15, true) => &V3_14_FREE_THREADED,
            _ => return None,
        };
        cfg!(target_endian = "little").then_some(layout)
    }

    pub fn is_free_threaded(&self) -> bool {
        self.header_growth != 0
    }
}
