//! Gives an instruction of a code object its function, file and line.

use super::checked_memory::{Memory, ReadLog};
use super::layout::Layout;

const OBJECT_TYPE: usize = 8;
const OBJECT_LENGTH: usize = 16;
const TYPE_BASIC_SIZE: usize = 32;
const BYTES_DATA: usize = 32;
const STRING_STATE: usize = 32;
const MAX_CHARACTERS: usize = 1024;
const MAX_LINE_TABLE_BYTES: usize = 4 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub function: String,
    pub file: String,
    pub line: Option<u32>,
}

pub struct CodeReader<'a> {
    pub layout: &'a Layout,
    pub memory: &'a Memory,
    pub log: ReadLog,
}

impl CodeReader<'_> {
    /// The outer `None` means that it is no code object, and the inner that its frame is hidden.
    pub fn line(&mut self, code: usize, offset: isize) -> Option<Option<SourceLine>> {
        let layout = self.layout;
        let code_type = self.field(code, OBJECT_TYPE)?;
        let size = self.memory.word(code_type.checked_add(layout.header_growth + TYPE_BASIC_SIZE)?);
        if size? != layout.header_growth + layout.code_bytes {
            return None;
        }
        let first_line = self.integer(code, layout.code_first_line)?;
        let fields = [layout.code_file, layout.code_name, layout.code_lines];
        let [file, function, table] = fields.map(|at| self.field(code, at));
        let traceable = layout.code_first_traceable.map_or(Some(0), |at| self.integer(code, at))?;
        if offset < 2 * traceable as isize {
            return Some(None);
        }
        let (file, function) = (self.string(file?)?, self.string(function?)?);
        let bytes = self.field(table?, OBJECT_LENGTH)?.min(MAX_LINE_TABLE_BYTES);
        let table = self.data(table?, BYTES_DATA, bytes)?;
        let line = layout.line_table.line_at(&table, usize::try_from(offset).ok()?);
        let line = line.and_then(|line| u32::try_from(line + i64::from(first_line)).ok());
        Some(Some(SourceLine { function, file, line }))
    }

    /// The words that tell the code object from any that takes its address later.
    pub fn into_evidence(mut self, code: usize) -> Option<ReadLog> {
        if let Some(version) = self.layout.code_version {
            self.log = ReadLog::default();
            // An import may give a code object another file.
            self.integer(code, version).and(self.field(code, self.layout.code_file))?;
        }
        Some(self.log)
    }

    fn field(&mut self, object: usize, at: usize) -> Option<usize> {
        self.log.word(self.memory, object.checked_add(self.layout.header_growth + at)?)
    }

    fn integer(&mut self, object: usize, at: usize) -> Option<i32> {
        self.field(object, at & !7).map(|word| (word >> (at % 8 * 8)) as i32)
    }

    fn data(&mut self, object: usize, at: usize, bytes: usize) -> Option<Vec<u8>> {
        self.log.bytes(self.memory, object.checked_add(self.layout.header_growth + at)?, bytes)
    }

    fn string(&mut self, string: usize) -> Option<String> {
        let length = self.field(string, OBJECT_LENGTH)?.min(MAX_CHARACTERS);
        let state = self.field(string, STRING_STATE)? >> self.layout.string_kind_shift;
        let (width, is_compact, is_ascii) = (state & 7, state & 8 != 0, state & 16 != 0);
        // An instance of a subclass of `str` keeps its characters elsewhere.
        if !is_compact || ![1, 2, 4].contains(&width) {
            return Some("?".to_owned());
        }
        let start = self.layout.characters[usize::from(!is_ascii)];
        let character = |bytes: &[u8]| {
            let code = bytes.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
            char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(self.data(string, start, length * width)?.chunks(width).map(character).collect())
    }
}
