//! `KERNEL[:N]`: which launch of which kernel.

use std::fmt;
use std::str::FromStr;

use crate::model::{KernelId, KernelVariant, text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LaunchSelector {
    /// `*` stands for any text.
    pattern: String,
    variant: Option<KernelVariant>,
    /// From 1.
    pub number: u64,
}

impl LaunchSelector {
    pub(super) fn next_launch_of(kernel: &KernelId) -> Self {
        Self { pattern: kernel.name.to_string(), variant: Some(kernel.variant), number: 1 }
    }

    /// Whether it asks for a launch of each kernel that it matches.
    pub fn is_wildcard(&self) -> bool {
        self.pattern.contains('*')
    }

    /// Whether the launches of a name's variants are counted together.
    pub(super) fn counts_by_name(&self) -> bool {
        self.variant.is_none() && !self.is_wildcard()
    }

    pub(super) fn matches(&self, kernel: &KernelId) -> bool {
        self.variant.is_none_or(|variant| variant == kernel.variant)
            && (glob(&self.pattern, &kernel.name)
                || glob(&self.pattern, &KernelVariant::FIRST.full_label(&kernel.name)))
    }
}

fn glob(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let skip_past = |rest, part| Some(str::split_once(rest, part)?.1);
    inside.and_then(|inside| middle.split('*').try_fold(inside, skip_past)).is_some()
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
        let numbered = kernel
            .rsplit_once('#')
            .and_then(|(name, variant)| Some((name, variant.trim().parse().ok()?)));
        let pattern = numbered.map_or(kernel, |(name, _)| name).trim().to_owned();
        if pattern.is_empty() {
            return Err("give a kernel's name, as in saxpy or saxpy:10");
        }
        Ok(Self { pattern, variant: numbered.map(|(_, variant)| KernelVariant(variant)), number })
    }
}

/// The kernel, without the launch's number.
impl fmt::Display for LaunchSelector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&text::line(&self.variant.unwrap_or_default().label(&self.pattern)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
