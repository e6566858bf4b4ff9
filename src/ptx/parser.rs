//! Reads PTX. Operands and declarations stay text, so that what is printed means what was read.

use anyhow::{Context, Result, bail, ensure};

use super::syntax::{Function, Instruction, Item, Location, Module, Position, Statement};

/// The directives that end with their line, and have no semicolon.
const LINE_DIRECTIVES: [&str; 3] = [".version", ".target", ".address_size"];

pub fn parse(ptx: &str) -> Result<Module> {
    let items = read(ptx, |cursor| {
        ensure!(cursor.peek_word() == ".version", "it does not start with .version");
        let mut items = Vec::new();
        while !cursor.is_at_end() {
            items.push(cursor.item()?);
        }
        Ok(items)
    })?;
    Ok(Module { items })
}

/// Reads a piece of a function's body.
pub fn parse_statements(ptx: &str) -> Result<Vec<Statement>> {
    read(&format!("{ptx}\n}}"), |cursor| cursor.body())
}

fn read<T>(ptx: &str, reader: impl FnOnce(&mut Cursor) -> Result<T>) -> Result<T> {
    let text = without_comments(ptx)?;
    let mut cursor = Cursor { rest: &text };
    reader(&mut cursor).map_err(|error| {
        let line = text[..text.len() - cursor.rest.len()].matches('\n').count() + 1;
        anyhow::anyhow!("line {line} of the PTX cannot be read: {error}")
    })
}

/// Keeps the line ends, for the sake of `.loc` and of messages.
fn without_comments(mut rest: &str) -> Result<String> {
    let mut text = String::with_capacity(rest.len());
    while let Some(start) = rest.find(['/', '"']) {
        text.push_str(&rest[..start]);
        rest = &rest[start..];
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let length = comment.find("*/").context("a comment in the PTX has no end")?;
            text.push(' ');
            text.extend(comment[..length].matches('\n'));
            length + "/**/".len()
        } else {
            let length = if rest.starts_with('"') { string_length(rest)? } else { 1 };
            text.push_str(&rest[..length]);
            length
        };
        rest = &rest[length..];
    }
    Ok(text + rest)
}

/// Of the string that `text` starts with, both quotes included.
fn string_length(text: &str) -> Result<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'"' => return Ok(at + 1),
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    bail!("a string in the PTX has no end")
}

/// Where the first of `wanted` is that no string or bracket holds.
fn find_outside_brackets(text: &str, wanted: &[u8]) -> Result<Option<usize>> {
    let (mut at, mut closers) = (0, Vec::new());
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            _ if closers.is_empty() && wanted.contains(&byte) => return Ok(Some(at)),
            b'"' => at += string_length(&text[at..])? - 1,
            b'(' => closers.push(b')'),
            b'[' => closers.push(b']'),
            b'{' => closers.push(b'}'),
            b')' | b']' | b'}' => {
                ensure!(closers.pop() == Some(byte), "a {} closes nothing", byte as char);
            }
            _ => {}
        }
        at += 1;
    }
    Ok(None)
}

/// Splits at the commas that no bracket holds.
fn split_list(mut rest: &str) -> Result<Vec<String>> {
    let mut parts = Vec::new();
    while let Some(comma) = find_outside_brackets(rest, b",")? {
        parts.push(on_one_line(&rest[..comma]));
        rest = &rest[comma + 1..];
    }
    if !parts.is_empty() || !rest.trim().is_empty() {
        parts.push(on_one_line(rest));
    }
    ensure!(parts.iter().all(|part| !part.is_empty()), "a list has a gap");
    Ok(parts)
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether it is one name or number.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_in_name)
}

pub fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$%".contains(character)
}

struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    fn item(&mut self) -> Result<Item> {
        let first = self.peek_word();
        ensure!(first.starts_with('.'), "a directive was expected");
        if first == ".file" {
            self.word();
            let number = self.number()?;
            let quoted = self.line().trim_start();
            ensure!(quoted.starts_with('"'), ".file has no name");
            let name = quoted[1..string_length(quoted)? - 1].to_owned();
            return Ok(Item::File { number, name });
        }
        if LINE_DIRECTIVES.contains(&first) {
            return Ok(Item::Directive(self.line().to_owned()));
        }
        let start = self.rest;
        while self.peek_word().starts_with('.') {
            if matches!(self.word(), ".entry" | ".func") {
                return self.function(start).map(Item::Function);
            }
        }
        // A section ends with its braces. A variable goes on to a semicolon after its values.
        self.until(b";={")?;
        if self.takes('{') {
            self.through(b'}')?;
        } else {
            self.through(b';')?;
        }
        Ok(Item::Directive(self.since(start).to_owned()))
    }

    /// Reads on from after `.entry` or `.func`.
    fn function(&mut self, start: &'a str) -> Result<Function> {
        if self.takes('(') {
            self.through(b')')?;
        }
        let (head, name) = (on_one_line(self.since(start)), self.name()?.to_owned());
        let parameters = if self.takes('(') { split_list(self.through(b')')?)? } else { vec![] };
        let attributes = self.rest;
        self.until(b";{")?;
        while self.since(attributes).trim_end().ends_with('"') && self.takes(';') {
            // That was a pragma's semicolon.
            self.until(b";{")?;
        }
        let attributes = self.since(attributes).trim().to_owned();
        let has_body = !self.takes(';') && self.takes('{');
        let body = has_body.then(|| self.body()).transpose()?;
        Ok(Function { head, name, parameters, attributes, body })
    }

    /// Reads through the brace that closes the body.
    fn body(&mut self) -> Result<Vec<Statement>> {
        let (mut statements, mut depth) = (Vec::new(), 0);
        loop {
            ensure!(!self.is_at_end(), "a function has no end");
            if self.takes('{') {
                depth += 1;
                statements.push(Statement::OpenScope);
            } else if self.takes('}') {
                if depth == 0 {
                    return Ok(statements);
                }
                depth -= 1;
                statements.push(Statement::CloseScope);
            } else if !self.takes(';') {
                statements.push(self.statement()?);
            }
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        if self.peek_word() == ".loc" {
            self.word();
            return Cursor { rest: self.line() }.location().map(Statement::Location);
        }
        if self.rest.starts_with('.') {
            return Ok(Statement::Directive(self.through(b';')?.trim().to_owned()));
        }
        let mut ahead = Cursor { rest: self.rest };
        if let Ok(label) = ahead.name()
            && ahead.takes(':')
        {
            *self = ahead;
            return Ok(Statement::Label(label.to_owned()));
        }
        let guard = self.takes('@').then(|| {
            let negation = if self.takes('!') { "!" } else { "" };
            self.name().map(|predicate| format!("{negation}{predicate}"))
        });
        let guard = guard.transpose()?;
        self.skip_space();
        let opcode = self.take_while(|next| next.is_ascii_alphanumeric() || "._:".contains(next));
        ensure!(opcode.starts_with(char::is_alphabetic), "an instruction was expected");
        let operands = split_list(self.through(b';')?)?;
        Ok(Statement::Instruction(Instruction { guard, opcode: opcode.to_owned(), operands }))
    }

    fn location(&mut self) -> Result<Location> {
        let (position, mut inlined) = (self.position()?, None);
        if self.takes(',') {
            ensure!(self.word() == "function_name", ".loc has an unknown attribute");
            let function = self.through(b',')?.trim().to_owned();
            ensure!(self.word() == "inlined_at", ".loc has an unknown attribute");
            inlined = Some((function, self.position()?));
        }
        ensure!(self.is_at_end(), ".loc goes on after its numbers");
        Ok(Location { position, inlined })
    }

    fn position(&mut self) -> Result<Position> {
        Ok(Position { file: self.number()?, line: self.number()?, column: self.number()? })
    }

    fn number(&mut self) -> Result<u32> {
        self.word().parse().ok().context("a number was expected")
    }

    fn name(&mut self) -> Result<&'a str> {
        self.skip_space();
        Some(self.take_while(is_in_name))
            .filter(|name| !name.is_empty())
            .context("a name is missing")
    }

    /// A name or a number, or a directive with its dot.
    fn word(&mut self) -> &'a str {
        self.skip_space();
        let start = self.rest;
        self.takes('.');
        self.take_while(is_in_name);
        self.since(start)
    }

    fn peek_word(&mut self) -> &'a str {
        self.skip_space();
        Cursor { rest: self.rest }.word()
    }

    fn line(&mut self) -> &'a str {
        self.take_while(|next| next != '\n').trim_end()
    }

    /// Stops before the first of `ends`.
    fn until(&mut self, ends: &[u8]) -> Result<&'a str> {
        let missing = || format!("a {} is missing", ends[0] as char);
        let taken;
        let length = find_outside_brackets(self.rest, ends)?.with_context(missing)?;
        (taken, self.rest) = self.rest.split_at(length);
        Ok(taken)
    }

    /// Passes `end`, and returns what came before it.
    fn through(&mut self, end: u8) -> Result<&'a str> {
        let taken = self.until(&[end])?;
        self.rest = &self.rest[1..];
        Ok(taken)
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let start = self.rest;
        self.rest = start.trim_start_matches(belongs);
        self.since(start)
    }

    fn takes(&mut self, wanted: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(wanted);
        after.inspect(|after| self.rest = after).is_some()
    }

    fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_space();
        self.rest.is_empty()
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
    }
}
