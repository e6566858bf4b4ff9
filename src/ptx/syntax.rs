//! A PTX module as data. Printing it gives PTX again, without the comments.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

#[derive(Debug, Clone, PartialEq)]
pub struct Module {
    pub items: Vec<Item>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Item {
    /// `.file`, which gives a source file the number that `.loc` uses.
    File {
        number: u32,
        name: String,
    },
    Function(Function),
    /// Anything else, whole: `.version`, `.target`, a variable or a section.
    Directive(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Function {
    /// All before the name, such as `.entry` or `.func (.param .b32 result)`.
    pub head: String,
    pub name: String,
    /// Each one's declaration, which ends in its name.
    pub parameters: Vec<String>,
    /// All between the parameters and the body, such as `.reqntid 64, 1, 1`.
    pub attributes: String,
    /// Without the outer braces. A prototype has none.
    pub body: Option<Vec<Statement>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Statement {
    OpenScope,
    CloseScope,
    Label(String),
    Location(Location),
    /// A declaration or a pragma, without its semicolon.
    Directive(String),
    Instruction(Instruction),
}

/// A `.loc`, which holds for the instructions up to the next.
#[derive(Debug, Clone, PartialEq)]
pub struct Location {
    pub position: Position,
    /// For inlined code, the label of its function's name and the position of the call.
    pub inlined: Option<(String, Position)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    /// What follows the `@`, such as `%p1` or `!%p1`.
    pub guard: Option<String>,
    /// With its modifiers, such as `ld.global.v4.f32`.
    pub opcode: String,
    pub operands: Vec<String>,
}

impl Module {
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(function),
            Item::File { .. } | Item::Directive(_) => None,
        })
    }

    /// The kernel or function of this name, if the module has its body.
    pub fn definition(&self, name: &str) -> Option<&Function> {
        self.functions().find(|function| function.name == name && function.body.is_some())
    }

    /// What follows a directive such as `.version`.
    pub fn directive(&self, name: &str) -> Option<&str> {
        self.items.iter().find_map(|item| match item {
            Item::Directive(text) => Some(text.strip_prefix(name)?.trim()),
            Item::File { .. } | Item::Function(_) => None,
        })
    }

    /// Drops the other kernels, and the functions that only they use.
    pub fn keep_only(&mut self, kernel: &str) {
        let names: BTreeSet<&str> = self.functions().map(|function| &*function.name).collect();
        let (mut used, mut unread) = (BTreeSet::new(), vec![kernel]);
        while let Some(name) = unread.pop() {
            if used.insert(name.to_owned()) {
                let code = self.definition(name).into_iter().flat_map(Function::instructions);
                let operands = code.flat_map(|instruction| &instruction.operands);
                unread.extend(operands.filter_map(|operand| names.get(operand.as_str())));
            }
        }
        self.items.retain(|item| match item {
            Item::Function(function) => used.contains(&function.name),
            Item::File { .. } | Item::Directive(_) => true,
        });
    }
}

impl Function {
    pub fn is_kernel(&self) -> bool {
        self.head.ends_with(".entry")
    }

    pub fn statements(&self) -> &[Statement] {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.statements().iter().filter_map(Statement::instruction)
    }
}

impl Statement {
    pub fn instruction(&self) -> Option<&Instruction> {
        match self {
            Self::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }
}

impl Instruction {
    /// The opcode without its modifiers.
    pub fn name(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// Without their dots.
    pub fn modifiers(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.opcode[self.name().len()..].split('.').filter(|modifier| !modifier.is_empty())
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|own| own == modifier)
    }

    /// Empty if there are fewer.
    pub fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", String::as_str)
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.items.iter().try_for_each(|item| match item {
            Item::File { number, name } => writeln!(out, ".file {number} \"{name}\""),
            Item::Function(function) => write!(out, "{function}"),
            Item::Directive(text) => writeln!(out, "{text}"),
        })
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        // One parameter on each line, as the compiler has them.
        let Self { head, name, parameters, attributes, body } = self;
        writeln!(out, "{head} {name}(\n\t{}\n)\n{attributes}", parameters.join(",\n\t"))?;
        let Some(body) = body else { return writeln!(out, ";") };
        writeln!(out, "{{")?;
        body.iter().try_for_each(|statement| writeln!(out, "\t{statement}"))?;
        writeln!(out, "}}")
    }
}

impl Display for Statement {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::OpenScope => write!(out, "{{"),
            Self::CloseScope => write!(out, "}}"),
            Self::Label(name) => write!(out, "{name}:"),
            Self::Location(Location { position, inlined: None }) => write!(out, ".loc {position}"),
            Self::Location(Location { position, inlined: Some((function, call)) }) => {
                write!(out, ".loc {position}, function_name {function}, inlined_at {call}")
            }
            Self::Directive(text) => write!(out, "{text};"),
            Self::Instruction(instruction) => write!(out, "{instruction};"),
        }
    }
}

impl Display for Position {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {} {}", self.file, self.line, self.column)
    }
}

impl Display for Instruction {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        if let Some(guard) = &self.guard {
            write!(out, "@{guard} ")?;
        }
        write!(out, "{} {}", self.opcode, self.operands.join(", "))
    }
}
