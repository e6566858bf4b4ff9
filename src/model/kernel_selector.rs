//! `KERNEL` on a command line.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use super::{Kernel, KernelId, KernelVariant, text};
use crate::wire::change::glob;

const NAMES_SUGGESTED: usize = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KernelSelector {
    /// `*` stands for any text.
    pub pattern: String,
    pub variant: Option<KernelVariant>,
}

impl KernelSelector {
    pub fn is_wildcard(&self) -> bool {
        self.pattern.contains('*')
    }

    pub fn matches(&self, kernel: &KernelId) -> bool {
        self.variant.is_none_or(|variant| variant == kernel.variant) && self.names(&kernel.name)
    }

    /// Whether it fits the name as it is, or as it is shown.
    pub fn names(&self, name: &str) -> bool {
        glob(&self.pattern, name) || glob(&self.pattern, &KernelVariant::FIRST.full_label(name))
    }

    /// `; try …` with the launched kernels whose names are nearest, or nothing.
    pub fn suggestion(&self, kernels: &[Kernel]) -> String {
        let launched = kernels.iter().filter(|kernel| kernel.launches > 0);
        let names: BTreeSet<_> = launched.map(|kernel| text::line(&kernel.label())).collect();
        let (mut names, typed) = (Vec::from_iter(names), self.to_string().to_lowercase());
        names.sort_by_cached_key(|name| strsim::levenshtein(&name.to_lowercase(), &typed));
        names.truncate(NAMES_SUGGESTED);
        if names.is_empty() { String::new() } else { format!("; try {}", names.join(", ")) }
    }
}

impl FromStr for KernelSelector {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let numbered = typed
            .rsplit_once('#')
            .and_then(|(name, variant)| Some((name, variant.trim().parse().ok()?)));
        let pattern = numbered.map_or(typed, |(name, _)| name).trim().to_owned();
        if pattern.is_empty() {
            return Err("give a kernel's name");
        }
        Ok(Self { pattern, variant: numbered.map(|(_, variant)| KernelVariant(variant)) })
    }
}

impl fmt::Display for KernelSelector {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&text::line(&self.variant.unwrap_or_default().label(&self.pattern)))
    }
}
