//! The line of each instruction in a cubin, which is an ELF file with a DWARF table of lines.
//!
//! CUPTI's own look-up reads the whole table for each instruction, which is too slow for long kernels.

use std::collections::{BTreeMap, HashMap};

use addr2line::gimli::{DebugLine, DebugLineOffset, LittleEndian};
use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

/// Of the compiler's own routines, such as the slow path of a division.
const ROUTINE_MARK: &str = "$__internal_";

pub struct LineTable {
    /// Where each function starts in the kernel's section.
    functions: HashMap<String, u64>,
    /// The line that holds from each address on.
    rows: BTreeMap<u64, u32>,
}

impl LineTable {
    pub fn has_kernel(cubin: &[u8], kernel: &str) -> bool {
        object::File::parse(cubin).is_ok_and(|file| file.symbol_by_name(kernel).is_some())
    }

    /// The cubin has one kernel, whose section also holds the functions that it calls.
    pub fn read(cubin: &[u8]) -> Result<Self> {
        let file = object::File::parse(cubin)?;
        let code =
            file.sections().filter(|part| part.name().is_ok_and(|name| name.starts_with(".text")));
        ensure!(code.count() == 1, "the machine code is in several parts");
        let table = file.section_by_name(".debug_line").context("the machine code has no lines")?;
        let table = DebugLine::new(table.data()?, LittleEndian);
        let mut program =
            table.program(DebugLineOffset(0), size_of::<u64>() as u8, None, None)?.rows();
        let (mut rows, mut functions) = (BTreeMap::new(), HashMap::new());
        while let Some((_, row)) = program.next_row()? {
            if row.end_sequence() {
                rows.entry(row.address()).or_insert(0);
            } else {
                rows.insert(row.address(), row.line().map_or(0, |line| line.get() as u32));
            }
        }
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            // It has no rows, and would seem to continue the kernel's last line.
            if symbol.name()?.starts_with(ROUTINE_MARK) {
                rows.insert(symbol.address(), 0);
            }
            functions.insert(symbol.name()?.to_owned(), symbol.address());
        }
        Ok(Self { functions, rows })
    }

    /// 0 if it is unknown.
    pub fn line(&self, function: &str, offset: u64) -> u32 {
        let row = |start: &u64| self.rows.range(..=start + offset).next_back();
        self.functions.get(function).and_then(row).map_or(0, |(_, &line)| line)
    }
}
