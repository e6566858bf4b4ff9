//! `KERNEL[:N]`: which launch of which kernel.

use std::fmt;
use std::str::FromStr;

use crate::model::{KernelId, KernelSelector};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LaunchSelector {
    pub kernel: KernelSelector,
    /// From 1.
    pub number: u64,
}

impl LaunchSelector {
    pub(super) fn next_launch_of(kernel: &KernelId) -> Self {
        let (pattern, variant) = (kernel.name.to_string(), Some(kernel.variant));
        Self { kernel: KernelSelector { pattern, variant }, number: 1 }
    }

    /// Whether it asks for a launch of each kernel that it matches.
    pub fn is_wildcard(&self) -> bool {
        self.kernel.is_wildcard()
    }

    /// Whether the launches of a name's variants are counted together.
    pub(super) fn counts_by_name(&self) -> bool {
        self.kernel.variant.is_none() && !self.is_wildcard()
    }

    pub(super) fn matches(&self, kernel: &KernelId) -> bool {
        self.kernel.matches(kernel)
    }
}

impl FromStr for LaunchSelector {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let (kernel, number) = match typed.rsplit_once(':') {
            // A demangled name has `::` in it.
            Some((kernel, number)) if !kernel.ends_with(':') => {
                let number = number.trim().parse().ok().filter(|&number| number > 0);
                (kernel, number.ok_or("after the colon, give the launch's number, from 1")?)
            }
            _ => (typed, 1),
        };
        let kernel = kernel.parse().or(Err("give a kernel's name, as in saxpy or saxpy:10"))?;
        Ok(Self { kernel, number })
    }
}

/// The kernel, without the launch's number.
impl fmt::Display for LaunchSelector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.kernel.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::KernelVariant;
    use crate::wire::change::glob;

    fn selects(typed: &str, name: &str, variant: u32) -> Option<u64> {
        let selector: LaunchSelector = typed.parse().unwrap();
        let kernel = KernelId { name: name.into(), variant: KernelVariant(variant) };
        selector.matches(&kernel).then_some(selector.number)
    }

    #[test]
    fn names_are_typed_as_the_screen_shows_them() {
        assert_eq!(selects("k", "k", 2), Some(1));
        assert_eq!(selects(" k #2 : 30 ", "k", 2), Some(30));
        assert_eq!([selects("k#2", "k", 1), selects("k", "kk", 1)], [None, None]);
        assert_eq!(selects("main::vector_add", "_ZTSZ4mainE10vector_add", 1), Some(1));
        assert_eq!(selects("main::*:2", "_ZTSZ4mainE10vector_add", 1), Some(2));
        for refused in ["", ":3", "k:", "k:0", "k:-1", "k:x", "k:1.5", "#2"] {
            assert!(refused.parse::<LaunchSelector>().is_err(), "{refused}");
        }
    }

    #[test]
    fn a_star_stands_for_any_text() {
        fn by_definition(pattern: &[u8], name: &[u8]) -> bool {
            match pattern.split_first() {
                None => name.is_empty(),
                Some((b'*', rest)) => (0..=name.len()).any(|at| by_definition(rest, &name[at..])),
                Some((first, rest)) => {
                    name.first() == Some(first) && by_definition(rest, &name[1..])
                }
            }
        }
        let mut random = fastrand::Rng::with_seed(15);
        let mut text = |letters: &[char]| -> String {
            (0..random.usize(..6)).map(|_| random.choice(letters).unwrap()).collect()
        };
        for _ in 0..20_000 {
            let (pattern, name) = (text(&['a', 'é', '*']), text(&['a', 'é']));
            let expected = by_definition(pattern.as_bytes(), name.as_bytes());
            assert_eq!(glob(&pattern, &name), expected, "{pattern} {name}");
        }
    }
}
