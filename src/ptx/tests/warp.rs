//! Runs the counting code for one warp, in place of a GPU. The kernel's own instructions are mostly
//! skipped: a test sets the registers that they would have computed.

use std::collections::HashMap;

use crate::protocol::CountedRun;
use crate::ptx::access::{Access, integer};
use crate::ptx::sequences::{COUNTERS, LIMIT_PARAMETER};
use crate::ptx::syntax::{Instruction, Module, Statement};
use crate::ptx::tally::Tally;

pub type Lanes = [u64; 32];

/// Where generic addresses of local and of private memory lie, in their upper halves.
pub const LOCAL_WINDOW: u64 = 1;
pub const PRIVATE_WINDOW: u64 = 2;

pub struct Warp {
    /// Lane 0, which counts the group, must be among them.
    active: u32,
    registers: HashMap<String, Lanes>,
    pub counters: Vec<u64>,
}

impl Warp {
    pub fn new(active: u32, tally: &Tally) -> Self {
        let mut warp = Self { active, registers: HashMap::new(), counters: vec![0; tally.words()] };
        warp.set("%laneid", |lane| lane);
        warp.set("%tid.x", |lane| lane);
        warp.set("%lanemask_eq", |lane| 1 << lane);
        warp.set("%lanemask_le", |lane| (2 << lane) - 1);
        warp.set("%ntid.x", |_| 32);
        warp.set("%ntid.y", |_| 1);
        warp.set("%ntid.z", |_| 1);
        warp.set("%smid", |_| 37);
        warp.set(&format!("[{LIMIT_PARAMETER}]"), |_| u32::MAX.into());
        warp
    }

    pub fn set(&mut self, register: &str, value: impl Fn(u64) -> u64) {
        self.registers.insert(register.to_owned(), std::array::from_fn(|lane| value(lane as u64)));
    }

    /// Runs the module's last function as a launch of one group.
    pub fn count(mut self, module: &Module, tally: &Tally) -> CountedRun {
        self.run(module);
        tally.read(&self.counters, 32).unwrap()
    }

    pub fn run(&mut self, module: &Module) {
        let (statements, mut next) = (module.functions().last().unwrap().statements(), 0);
        while let Some(statement) = statements.get(next) {
            next += 1;
            let cycle = self.value("%clock")[0] + 1;
            self.set("%clock", |_| cycle);
            let Some(instruction) = statement.instruction() else { continue };
            let guard = instruction.guard.as_ref().map_or([1; 32], |guard| self.value(guard));
            let running = self.ballot(|lane| guard[lane] != 0);
            match instruction.name() {
                _ if running == 0 => {}
                "ret" => return,
                "bra" => {
                    assert_eq!(running, u64::from(self.active), "the warp diverged");
                    let label = Statement::Label(instruction.operand(0).to_owned());
                    let is_label = |statement: &Statement| *statement == label;
                    let (before, after) = statements.split_at(next);
                    let forward = || Some(next + after.iter().position(is_label)?);
                    next = before.iter().rposition(is_label).or_else(forward).unwrap();
                }
                _ => self.execute(instruction, running),
            }
        }
    }

    fn execute(&mut self, instruction: &Instruction, running: u64) {
        let lanes = (0..32).filter(|lane| running >> lane & 1 == 1);
        let operands = [0, 1, 2, 3].map(|index| self.value(instruction.operand(index)));
        if let Some(Access { base, offset, .. }) = Access::of(instruction).unwrap() {
            for lane in lanes.filter(|_| base == COUNTERS) {
                let address = self.value(base)[lane] + offset as u64;
                self.counters[address as usize / 8] += operands[1][lane];
            }
            return;
        }
        let is_wide = instruction.has("wide") || instruction.opcode.ends_with("64");
        let keeps_all = is_wide && !instruction.opcode.starts_with("cvt.u32");
        let mut results = operands[0];
        for lane in lanes {
            let result = self.compute(instruction, &operands, lane);
            results[lane] = if keeps_all { result } else { result & 0xffff_ffff };
        }
        self.registers.insert(instruction.operand(0).to_owned(), results);
    }

    fn compute(&self, instruction: &Instruction, operands: &[Lanes; 4], lane: usize) -> u64 {
        let [_, first, second, third] = operands.map(|values| values[lane]);
        let (has, sources) = (|name| instruction.has(name), &operands[1]);
        match instruction.name() {
            "mov" | "cvt" | "ld" => first,
            "add" => first.wrapping_add(second),
            "sub" => first.wrapping_sub(second),
            "mul" | "mad" => first.wrapping_mul(second).wrapping_add(third),
            "not" => (first == 0).into(),
            "and" => first & second,
            "or" => first | second,
            "xor" => first ^ second,
            "shl" => first << second,
            "shr" => first >> second,
            "min" => first.min(second),
            "popc" => first.count_ones().into(),
            "bfind" => first.ilog2().into(),
            "selp" if third != 0 => first,
            "selp" => second,
            "setp" if has("eq") => u64::from(first == second) | third,
            "setp" if has("ne") => (first != second).into(),
            "setp" if has("gt") => (first > second).into(),
            "isspacep" if has("shared") => (first >> 32 == LOCAL_WINDOW).into(),
            "isspacep" if has("local") => (first >> 32 == PRIVATE_WINDOW).into(),
            "isspacep" => (first >> 32 > PRIVATE_WINDOW).into(),
            "activemask" => self.active.into(),
            "vote" if has("all") => (self.ballot(|other| sources[other] == 0) == 0).into(),
            "vote" => self.ballot(|other| sources[other] != 0),
            "match" => self.ballot(|other| sources[other] == first),
            "shfl" => sources[second as usize],
            _ => {
                assert!(!instruction.to_string().contains("%_"), "cannot run {instruction}");
                0
            }
        }
    }

    fn ballot(&self, holds: impl Fn(usize) -> bool) -> u64 {
        let mask: u64 = (0..32).filter(|&lane| holds(lane)).map(|lane| 1 << lane).sum();
        mask & u64::from(self.active)
    }

    fn value(&self, operand: &str) -> Lanes {
        if let Some(predicate) = operand.strip_prefix('!') {
            return self.value(predicate).map(|value| (value == 0).into());
        }
        let literal = || [integer(operand).unwrap_or(0) as u64; 32];
        self.registers.get(operand).copied().unwrap_or_else(literal)
    }
}
