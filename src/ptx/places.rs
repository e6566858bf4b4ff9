//! Turns `.loc` directives into places in the source.

use std::collections::HashMap;

use super::syntax::{Item, Location, Module, Position, Statement};
use crate::protocol::{CodePlace, SourceLine};

/// What the compiler calls the program's own source.
pub const OWN_SOURCE: &str = "<kernel>";

pub struct Places<'a> {
    files: HashMap<u32, &'a str>,
    /// `inlined_at` names one caller. That caller's own are those of the last `.loc` at its position.
    callers: HashMap<Position, Vec<SourceLine>>,
}

impl<'a> Places<'a> {
    pub fn new(module: &'a Module) -> Self {
        let files = module.items.iter().filter_map(|item| match item {
            Item::File { number, name } => Some((*number, name.as_str())),
            Item::Function(_) | Item::Directive(_) => None,
        });
        Self { files: files.collect(), callers: HashMap::new() }
    }

    /// Takes a function's locations in their order.
    pub fn follow(&mut self, location: &Location) -> CodePlace {
        let mut inlined_at = Vec::new();
        if let Some((_, call)) = location.inlined {
            inlined_at.push(self.source_line(call));
            inlined_at.extend(self.callers.get(&call).into_iter().flatten().cloned());
        }
        self.callers.insert(location.position, inlined_at.clone());
        CodePlace { line: self.source_line(location.position), inlined_at }
    }

    fn source_line(&self, Position { file, line, .. }: Position) -> SourceLine {
        match self.files.get(&file) {
            Some(name) if line > 0 => {
                let file = if name.ends_with(OWN_SOURCE) { "" } else { name };
                SourceLine { file: file.to_owned(), line }
            }
            _ => SourceLine::default(),
        }
    }
}

impl Module {
    pub fn has_lines(&self) -> bool {
        let mut statements = self.functions().flat_map(|function| function.statements());
        statements.any(|statement| matches!(statement, Statement::Location(_)))
    }

    /// Drops the lines, and the sections that describe the program's kernels.
    pub fn drop_debug_information(&mut self) {
        self.items.retain_mut(|item| match item {
            Item::File { .. } => false,
            Item::Directive(text) => !is_debug_section(text),
            Item::Function(function) => {
                if let Some(body) = &mut function.body {
                    body.retain(|statement| !matches!(statement, Statement::Location(_)));
                }
                true
            }
        });
    }
}

pub fn is_debug_section(directive: &str) -> bool {
    [".section", ".metadata_section"].iter().any(|name| directive.starts_with(name))
}
