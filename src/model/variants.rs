//! Tells kernels of one name apart by their code, and numbers them.

use std::fmt;
use std::num::ParseIntError;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KernelId, KernelVariant};

/// Further kernels of one name count as the last of these.
const MAX_VARIANTS: usize = 64;
/// Each further name has one variant.
const MAX_NAMES: usize = 100_000;

/// A hash of a program's code, as 16 hexadecimal digits.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(into = "String", try_from = "String")]
pub struct CodeHash(pub u64);

impl CodeHash {
    /// Its first six digits.
    pub fn short(self) -> String {
        format!("{:06x}", self.0 >> 40)
    }
}

impl fmt::Display for CodeHash {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.0)
    }
}

impl From<CodeHash> for String {
    fn from(hash: CodeHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for CodeHash {
    type Error = ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Self)
    }
}

/// Gives each name's codes the numbers 1, 2, 3…, in the order in which they are first asked for.
#[derive(Default)]
pub struct VariantNumbers(FxHashMap<Arc<str>, Vec<CodeHash>>);

impl VariantNumbers {
    pub fn id(&mut self, name: Arc<str>, code: CodeHash) -> KernelId {
        if self.0.len() >= MAX_NAMES && !self.0.contains_key(&name) {
            return KernelId { name, variant: KernelVariant::FIRST };
        }
        let codes = self.0.entry(name.clone()).or_default();
        if !codes.contains(&code) && codes.len() < MAX_VARIANTS {
            codes.push(code);
        }
        let number =
            codes.iter().position(|&known| known == code).map_or(MAX_VARIANTS, |at| at + 1);
        KernelId { name, variant: KernelVariant(number as u32) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_keeps_its_number_and_the_numbers_have_no_gap() {
        let (mut numbers, mut random) = (VariantNumbers::default(), fastrand::Rng::with_seed(2));
        let (mut given, mut highest) = (FxHashMap::default(), [0; 2]);
        for _ in 0..2000 {
            let (name, code) = (random.usize(..2), CodeHash(random.u64(..100)));
            let number = numbers.id(name.to_string().into(), code).variant.0;
            let expected = given.entry((name, code)).or_insert((highest[name] + 1).min(64));
            assert_eq!(number, *expected);
            highest[name] = highest[name].max(number);
        }
        assert_eq!(highest, [64; 2]);
    }
}
