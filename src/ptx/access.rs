//! What an instruction does to memory.

use anyhow::{Context, Result};

use super::syntax::Instruction;

/// By OpenCL's names. PTX calls local memory `.shared`, and private memory `.local`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemorySpace {
    Global,
    Constant,
    Local,
    Private,
    Image,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
    Atomic,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Access<'a> {
    /// `None` for a generic address, whose space shows only as the kernel runs.
    pub space: Option<MemorySpace>,
    pub direction: Direction,
    /// For each lane. It is a power of two, except for an image.
    pub bytes: u32,
    /// A register, a variable or a number. For an image, its handle.
    pub base: &'a str,
    pub offset: i64,
}

impl<'a> Access<'a> {
    /// Parameters do not count as memory: they are registers, or operands from a constant bank.
    pub fn of(instruction: &'a Instruction) -> Result<Option<Self>> {
        let (direction, is_image) = match instruction.name() {
            "ld" | "ldu" => (Direction::Load, false),
            "st" => (Direction::Store, false),
            "atom" | "red" => (Direction::Atomic, false),
            "tex" | "tld4" | "suld" => (Direction::Load, true),
            "sust" => (Direction::Store, true),
            "sured" => (Direction::Atomic, true),
            _ => return Ok(None),
        };
        let mut space = is_image.then_some(MemorySpace::Image);
        for modifier in instruction.modifiers() {
            space = match modifier.split("::").next() {
                Some("param") => return Ok(None),
                Some("global") => Some(MemorySpace::Global),
                Some("const") => Some(MemorySpace::Constant),
                Some("shared") => Some(MemorySpace::Local),
                Some("local") => Some(MemorySpace::Private),
                _ => space,
            };
        }
        let bytes = lane_bytes(instruction).context("has no known size")?;
        let (base, offset) = address(instruction).context("has no plain address")?;
        Ok(Some(Self { space, direction, bytes, base, offset }))
    }
}

fn lane_bytes(instruction: &Instruction) -> Option<u32> {
    let vector = ["v2", "v4", "v8"].iter().position(|width| instruction.has(width));
    Some((instruction.modifiers().find_map(type_bits)? / 8) << vector.map_or(0, |at| at + 1))
}

/// The size of a type such as `u32` or `f16x2`.
pub fn type_bits(name: &str) -> Option<u32> {
    match name.strip_prefix("bf").or_else(|| name.strip_prefix(['b', 'u', 's', 'f']))? {
        "8" => Some(8),
        "16" => Some(16),
        "32" | "16x2" => Some(32),
        "64" => Some(64),
        "128" => Some(128),
        _ => None,
    }
}

fn address(instruction: &Instruction) -> Option<(&str, i64)> {
    let inside = instruction.operands.iter().find_map(|operand| operand.strip_prefix('['))?;
    let sum = inside.strip_suffix(']')?.split(',').next()?;
    let (base, offset) = sum.split_once('+').unwrap_or((sum, "0"));
    let base = Some(base.trim()).filter(|base| super::parser::is_name(base))?;
    Some((base, integer(offset.trim())?))
}

/// The value of a decimal or hexadecimal literal.
pub fn integer(literal: &str) -> Option<i64> {
    let digits = literal.trim_start_matches('-').trim_end_matches('U');
    let size = match digits.strip_prefix("0x") {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok()?,
        // That is octal, or a float's bits.
        None if digits.len() > 1 && digits.starts_with('0') => return None,
        None => digits.parse().ok()?,
    };
    Some(if literal.starts_with('-') { (size as i64).wrapping_neg() } else { size as i64 })
}
