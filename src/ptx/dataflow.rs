//! What a function's text tells of its registers, whichever way its branches go.
//!
//! PTX comes before `ptxas`, which folds, merges and drops instructions. These facts let the counts
//! foresee the commonest cases.

use std::collections::HashMap;

use super::access::{integer, type_bits};
use super::parser::is_in_name;
use super::syntax::{Function, Instruction, Statement};

/// No access is wider than 16 bytes, so more zeros tell nothing.
const MOST_ZEROS: u32 = 4;
/// How many definitions are followed back from an address.
const LONGEST_CHAIN: u32 = 8;

#[derive(Default)]
pub struct Dataflow<'a> {
    definitions: HashMap<&'a str, Vec<&'a Instruction>>,
    users: HashMap<&'a str, Vec<&'a Instruction>>,
    /// By the declared name, which for `%r<9>` is `%r`.
    declared_bits: HashMap<&'a str, u32>,
    low_zeros: HashMap<&'a str, u32>,
}

impl<'a> Dataflow<'a> {
    pub fn of(function: &'a Function) -> Self {
        let mut flow = Self::default();
        function.parameters.iter().for_each(|parameter| flow.declare(parameter));
        for statement in function.statements() {
            match statement {
                Statement::Directive(text) => flow.declare(text),
                Statement::Instruction(instruction) => flow.record(instruction),
                _ => {}
            }
        }
        flow.find_low_zeros(function);
        flow
    }

    /// `None` for what is no register, such as a variable or a number.
    pub fn register_bits(&self, name: &str) -> Option<u32> {
        let family = name.trim_end_matches(|last: char| last.is_ascii_digit());
        self.declared_bits.get(name).or_else(|| self.declared_bits.get(family)).copied()
    }

    pub fn only_definition(&self, register: &str) -> Option<&'a Instruction> {
        match self.definitions.get(register)?[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// Whether the instruction's result is used, and only by instructions that `accepts`.
    pub fn feeds_only(&self, source: &Instruction, accepts: impl Fn(&Instruction) -> bool) -> bool {
        let result = source.operand(0);
        let users = self.only_definition(result).and(self.users.get(result));
        users.is_some_and(|users| users.iter().all(|user| accepts(user)))
    }

    /// The largest of 1, 2, 4, 8 and 16 that surely divides the operand's value.
    pub fn alignment(&self, operand: &str) -> i64 {
        1 << self.zeros_of(operand)
    }

    /// Whether the operand is a variable's address plus a constant.
    pub fn is_fixed_address(&self, operand: &str) -> bool {
        !self.origin(operand).starts_with('%')
    }

    /// What the operand is a copy of, apart from constants that were added.
    pub fn origin<'b>(&'b self, mut operand: &'b str) -> &'b str {
        for _ in 0..LONGEST_CHAIN {
            let Some(source) = self.only_definition(operand) else { break };
            operand = match source.name() {
                "mov" | "cvta" => source.operand(1),
                "add" | "or" if integer(source.operand(2)).is_some() => source.operand(1),
                _ => break,
            };
        }
        operand
    }

    fn declare(&mut self, declaration: &'a str) {
        let Some(rest) = declaration.strip_prefix(".reg") else { return };
        let mut words = names(rest);
        let bits = words.next().and_then(type_bits).unwrap_or(1);
        let registers = words.filter(|word| integer(word).is_none());
        self.declared_bits.extend(registers.map(|register| (register, bits)));
    }

    fn record(&mut self, instruction: &'a Instruction) {
        for result in results(instruction) {
            self.definitions.entry(result).or_default().push(instruction);
        }
        for source in sources(instruction) {
            self.users.entry(source).or_default().push(instruction);
        }
    }

    /// Starts from the best case and lowers it, so that a pointer that a loop advances keeps its zeros.
    fn find_low_zeros(&mut self, function: &'a Function) {
        self.low_zeros = self.definitions.keys().map(|&register| (register, MOST_ZEROS)).collect();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for instruction in function.instructions() {
                let zeros = self.zeros_of_result(instruction);
                for result in results(instruction) {
                    if zeros < self.low_zeros[result] {
                        self.low_zeros.insert(result, zeros);
                        has_changed = true;
                    }
                }
            }
        }
    }

    fn zeros_of_result(&self, instruction: &Instruction) -> u32 {
        let zeros = |index| self.zeros_of(instruction.operand(index));
        if instruction.has("hi") || instruction.modifiers().any(|name| name.starts_with('f')) {
            return 0;
        }
        match instruction.name() {
            "mov" | "cvt" | "cvta" => zeros(1),
            "add" | "sub" | "or" | "xor" | "selp" => zeros(1).min(zeros(2)),
            "and" => zeros(1).max(zeros(2)),
            "mul" => zeros(1) + zeros(2),
            "mad" => (zeros(1) + zeros(2)).min(zeros(3)),
            "shl" => zeros(1) + integer(instruction.operand(2)).unwrap_or(0).clamp(0, 64) as u32,
            _ => 0,
        }
    }

    fn zeros_of(&self, operand: &str) -> u32 {
        match (self.low_zeros.get(operand), integer(operand)) {
            (Some(&zeros), _) => zeros,
            (None, Some(value)) => value.trailing_zeros().min(MOST_ZEROS),
            // `ptxas` places a variable itself, and most arrays are a multiple of 16 bytes long.
            (None, None) if !operand.contains('%') => MOST_ZEROS,
            (None, None) => 0,
        }
    }
}

/// The registers that the instruction writes.
pub fn results(instruction: &Instruction) -> impl Iterator<Item = &str> {
    let first = instruction.operand(0);
    names(if first.starts_with('[') { "" } else { first })
}

/// The registers and variables that it reads.
pub fn sources(instruction: &Instruction) -> impl Iterator<Item = &str> {
    let operands = instruction.operands.iter().skip(results(instruction).take(1).count());
    operands.chain(&instruction.guard).flat_map(|operand| names(operand))
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_in_name(character)).filter(|name| !name.is_empty())
}
