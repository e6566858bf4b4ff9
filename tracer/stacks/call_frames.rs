//! Reads DWARF's call frame information: how a function's registers lead to its caller's.
//!
//! It knows what compilers and the C library emit. Anything else ends the walk.

use std::ffi::c_void;
use std::slice;

/// DWARF numbers the general registers from 0. On x86-64 the last is the return address.
pub const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 17 };
pub const STACK_POINTER: usize = if cfg!(target_arch = "aarch64") { 31 } else { 7 };

const DW_OP_DEREF: u8 = 0x06;
const DW_OP_BREG0: u8 = 0x70;

unsafe extern "C" {
    /// It searches the loaded objects and registered JIT code, and does not read at `address`.
    fn _Unwind_Find_FDE(address: usize, bases: *mut [usize; 3]) -> *const c_void;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Base {
    /// The canonical frame address, which is the stack pointer before the call.
    Frame,
    Register(usize),
}

/// A value: `base + offset`, followed as a pointer `loads` times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rule {
    pub base: Base,
    pub offset: isize,
    pub loads: usize,
}

/// The rules at one instruction. `None` stands for a value that cannot be recovered.
#[derive(Clone, Copy)]
pub struct Rules {
    pub frame: Option<Rule>,
    pub registers: [Option<Rule>; REGISTERS],
}

pub struct FrameDescription {
    pub rules: Rules,
    pub return_register: usize,
    /// The function returns from a signal handler.
    pub is_signal_return: bool,
}

/// # Safety
/// No object may be unloaded meanwhile.
pub unsafe fn describe(address: usize) -> Option<FrameDescription> {
    /// What follows an entry's length and identifier.
    unsafe fn body<'a>(entry: *const u32) -> Option<&'a [u8]> {
        // SAFETY: libgcc has just parsed this entry.
        unsafe {
            let length = Some(entry.read_unaligned()).filter(|&length| length != u32::MAX)?;
            Some(slice::from_raw_parts(entry.add(2).cast(), length.checked_sub(4)? as usize))
        }
    }
    let mut bases @ [_text, _data, _function] = [0; 3];
    // SAFETY: an entry's identifier is its distance from the common entry that it continues.
    unsafe {
        let entry = _Unwind_Find_FDE(address, &mut bases).cast::<u32>();
        let identifier = (!entry.is_null()).then(|| entry.add(1))?;
        let common = identifier.byte_sub(identifier.read_unaligned() as usize);
        parse(body(common)?, body(entry)?, address.checked_sub(bases[2])?)
    }
}

/// The description `offset` bytes into the function of `entry`.
fn parse(common: &[u8], entry: &[u8], offset: usize) -> Option<FrameDescription> {
    let (mut common, mut entry) = (Cursor(common), Cursor(entry));
    let version = common.byte()?;
    let augmentation = common.take(common.0.iter().position(|&byte| byte == 0)?)?;
    common.byte()?;
    let (code_unit, data_unit) = (common.unsigned()?, common.signed()?);
    let return_register = if version == 1 { common.byte()?.into() } else { common.unsigned()? };

    let (mut encoding, has_data) = (0, augmentation.starts_with(b"z"));
    let mut data = Cursor(if has_data { common.block()? } else { &[] });
    for letter in augmentation {
        match letter {
            b'R' => encoding = data.byte()?,
            b'L' => _ = data.byte()?,
            b'P' => data.byte().and_then(|encoding| data.skip_pointer(encoding))?,
            b'z' | b'S' | b'B' | b'G' => {}
            _ => return None,
        }
    }
    // These are the function's start and length.
    entry.skip_pointer(encoding).and(entry.skip_pointer(encoding))?;
    if has_data {
        entry.block()?;
    }

    let mut registers = std::array::from_fn(|register| Some(Rule::register(register, 0)));
    registers[STACK_POINTER] = Some(Rule::frame(0, 0));
    let program = Program { code_unit, data_unit };
    let initial = program.run(common, Rules { frame: None, registers }, usize::MAX)?;
    let rules = program.run(entry, initial, offset)?;
    let is_signal_return = augmentation.contains(&b'S');
    (return_register < REGISTERS).then_some(FrameDescription {
        rules,
        return_register,
        is_signal_return,
    })
}

impl Rule {
    fn frame(offset: isize, loads: usize) -> Self {
        Self { base: Base::Frame, offset, loads }
    }

    fn register(register: usize, offset: isize) -> Self {
        Self { base: Base::Register(register), offset, loads: 0 }
    }

    /// Signal returns and realigned stacks need no more than a register, an offset and loads.
    fn expression(bytes: &[u8], further_loads: usize) -> Option<Self> {
        let mut bytes = Cursor(bytes);
        let register = bytes.byte()?.checked_sub(DW_OP_BREG0).filter(|&register| register < 32)?;
        let rule = Self::register(register.into(), bytes.signed()?);
        let is_plain = bytes.0.iter().all(|&operation| operation == DW_OP_DEREF);
        is_plain.then_some(Self { loads: bytes.0.len() + further_loads, ..rule })
    }
}

/// The units of a common entry's instructions.
struct Program {
    code_unit: usize,
    data_unit: isize,
}

impl Program {
    /// Follows `DW_CFA_*` instructions as far as `offset`.
    fn run(&self, mut code: Cursor, initial: Rules, offset: usize) -> Option<Rules> {
        let (mut rules, mut remembered, mut location) = (initial, Vec::new(), 0usize);
        while let Some(operation) = code.byte() {
            let (operand, mut advance) = (usize::from(operation & 0x3f), 0);
            match operation {
                // nop; aarch64's negate_ra_state, since every address loses its signature anyway
                0x00 | 0x2d => {}
                // GNU_args_size
                0x2e => _ = code.unsigned()?,
                // advance_loc, and its forms of 1, 2 and 4 bytes
                0x40..=0x7f => advance = operand,
                0x02..=0x04 => advance = code.little_endian(1 << (operation - 2))?,
                // remember_state, restore_state
                0x0a => remembered.push(rules),
                0x0b => rules = remembered.pop()?,
                0x0c..=0x0f | 0x12 | 0x13 => {
                    rules.frame = self.frame_rule(operation, &mut code, rules.frame)?;
                }
                _ => {
                    let register = if operation >= 0x80 { operand } else { code.unsigned()? };
                    let rule = self.register_rule(operation, register, &mut code, &initial)?;
                    // Vector registers lead to no frame.
                    rules.registers.get_mut(register).into_iter().for_each(|old| *old = rule);
                }
            }
            location = location.checked_add(advance.checked_mul(self.code_unit)?)?;
            if location > offset {
                break;
            }
        }
        Some(rules)
    }

    /// The outer `None` is for instructions that cannot be read.
    fn frame_rule(
        &self,
        operation: u8,
        code: &mut Cursor,
        old: Option<Rule>,
    ) -> Option<Option<Rule>> {
        Some(Some(match operation {
            // def_cfa, def_cfa_sf
            0x0c => Rule::register(code.unsigned()?, code.unsigned()? as isize),
            0x12 => Rule::register(code.unsigned()?, self.scaled(code.signed()?)),
            // def_cfa_register
            0x0d => Rule::register(code.unsigned()?, old?.offset),
            // def_cfa_offset, def_cfa_offset_sf
            0x0e => Rule { offset: code.unsigned()? as isize, ..old? },
            0x13 => Rule { offset: self.scaled(code.signed()?), ..old? },
            // def_cfa_expression
            _ => return Some(Rule::expression(code.block()?, 0)),
        }))
    }

    /// The outer `None` is for instructions that cannot be read.
    fn register_rule(
        &self,
        operation: u8,
        register: usize,
        code: &mut Cursor,
        initial: &Rules,
    ) -> Option<Option<Rule>> {
        Some(match operation {
            // offset, offset_extended, offset_extended_sf
            0x80..=0xbf | 0x05 => Some(Rule::frame(self.scaled(code.unsigned()? as isize), 1)),
            0x11 => Some(Rule::frame(self.scaled(code.signed()?), 1)),
            // val_offset, val_offset_sf
            0x14 => Some(Rule::frame(self.scaled(code.unsigned()? as isize), 0)),
            0x15 => Some(Rule::frame(self.scaled(code.signed()?), 0)),
            // restore, restore_extended
            0xc0..=0xff | 0x06 => initial.registers.get(register).copied().flatten(),
            // undefined, same_value, register
            0x07 => None,
            0x08 => Some(Rule::register(register, 0)),
            0x09 => Some(Rule::register(code.unsigned()?, 0)),
            // expression, val_expression
            0x10 => Rule::expression(code.block()?, 1),
            0x16 => Rule::expression(code.block()?, 0),
            _ => return None,
        })
    }

    fn scaled(&self, units: isize) -> isize {
        units.wrapping_mul(self.data_unit)
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn little_endian(&mut self, bytes: usize) -> Option<usize> {
        Some(self.take(bytes)?.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
    }

    /// A LEB128 number, and how many bits it has.
    fn variable_length(&mut self) -> Option<(usize, u32)> {
        let mut value = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((value, shift + 7));
            }
        }
        None
    }

    fn unsigned(&mut self) -> Option<usize> {
        Some(self.variable_length()?.0)
    }

    fn signed(&mut self) -> Option<isize> {
        let (value, bits) = self.variable_length()?;
        let unused = usize::BITS.saturating_sub(bits);
        Some((value << unused) as isize >> unused)
    }

    /// Bytes that follow their length.
    fn block(&mut self) -> Option<&'a [u8]> {
        let length = self.unsigned()?;
        self.take(length)
    }

    /// `encoding` is a `DW_EH_PE_*` value, whose low bits give the size.
    fn skip_pointer(&mut self, encoding: u8) -> Option<()> {
        match encoding & 7 {
            0 | 4 => self.take(8).map(drop),
            1 => self.unsigned().map(drop),
            2 => self.take(2).map(drop),
            3 => self.take(4).map(drop),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The frame is at register 7 plus 8, and register 16 is saved 8 bytes below it.
    const COMMON: &[u8] = b"\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01";
    /// After 1 byte the frame is 16 bytes up, and holds register 6. After 4 it is found by that.
    const ENTRY: &[u8] = b"\0\0\0\0\x40\0\0\0\0\x41\x0e\x10\x86\x02\x43\x0d\x06";

    #[test]
    fn rules_change_at_the_instruction_after_each_step_of_a_prologue() {
        let rules = |offset| {
            let rules = parse(COMMON, ENTRY, offset).unwrap().rules;
            [rules.frame, rules.registers[6], rules.registers[16]].map(Option::unwrap)
        };
        let (saved, returns_to) = (Rule::frame(-16, 1), Rule::frame(-8, 1));
        assert_eq!(rules(0), [Rule::register(7, 8), Rule::register(6, 0), returns_to]);
        assert_eq!(rules(3), [Rule::register(7, 16), saved, returns_to]);
        assert_eq!(rules(4), [Rule::register(6, 16), saved, returns_to]);
    }

    #[test]
    fn distorted_entries_give_rules_or_nothing() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut parses = || {
            let [common, entry] = [COMMON, ENTRY].map(|bytes| {
                let mut bytes = bytes.to_vec();
                for _ in 0..random.usize(..4) {
                    let at = random.usize(..bytes.len());
                    bytes.splice(at..at + 1, vec![random.u8(..); random.usize(1..12)]);
                }
                bytes
            });
            parse(&common, &entry, random.usize(..70))
                .inspect(|description| assert!(description.return_register < REGISTERS))
                .is_some()
        };
        assert!((2_000..18_000).contains(&(0..20_000).filter(|_| parses()).count()));
    }
}
