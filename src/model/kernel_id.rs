//! What tells a process's kernels apart, and how their names are shown.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use cpp_demangle::DemangleOptions;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text;

/// The columns that a kernel's name may take in a sentence or a printed table.
const LABEL_COLUMNS: usize = 72;
/// Back-references let a short mangled name stand for gigabytes.
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

/// Counts, from 1, the kernels that have one name and differ in source or build options.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct KernelVariant(pub u32);

impl Default for KernelVariant {
    fn default() -> Self {
        Self::FIRST
    }
}

impl KernelVariant {
    pub const FIRST: Self = Self(1);

    pub fn is_first(&self) -> bool {
        *self == Self::FIRST
    }

    /// What follows the name: ` #2`, or nothing for the first.
    pub fn suffix(self) -> String {
        if self.is_first() { String::new() } else { format!(" #{}", self.0) }
    }

    /// The kernel's whole name, demangled, with its variant.
    pub fn full_label(self, name: &str) -> String {
        format!("{}{}", demangled(name), self.suffix())
    }

    /// As [`Self::full_label`], without its middle if it is long.
    pub fn label(self, name: &str) -> String {
        text::shorten(&self.full_label(name), LABEL_COLUMNS)
    }
}

/// One of a process's kernels. It displays as its [`KernelVariant::label`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KernelId {
    pub name: Arc<str>,
    pub variant: KernelVariant,
}

impl From<&str> for KernelId {
    /// The first kernel of this name.
    fn from(name: &str) -> Self {
        Self { name: name.into(), variant: KernelVariant::FIRST }
    }
}

impl fmt::Display for KernelId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.variant.label(&self.name))
    }
}

/// The kernels of a list of names, and a list of variants that ends early where the rest are first.
pub fn kernel_ids<'a>(
    names: &'a [Arc<str>],
    variants: &'a [KernelVariant],
) -> impl Iterator<Item = KernelId> + 'a {
    names.iter().enumerate().map(|(at, name)| KernelId {
        name: name.clone(),
        variant: variants.get(at).copied().unwrap_or_default(),
    })
}

/// Whether a user means this kernel by `typed`, which is its name as it is or as it is shown.
pub fn is_kernel_called(name: &str, typed: &str) -> bool {
    name == typed || demangled(name) == typed
}

/// SYCL names a kernel with the mangled name of a type, and C++ for OpenCL with a function's.
fn demangled(name: &str) -> Cow<'_, str> {
    let whole = demangle_cpp(name, &DemangleOptions::new());
    whole.map_or(name.into(), |demangled| {
        demangled.trim_start_matches("typeinfo name for ").to_owned().into()
    })
}

/// `None` unless it is a mangled name. A C name such as `f` would pass for a mangled type.
pub fn demangle_cpp(name: &str, options: &DemangleOptions) -> Option<String> {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name))?.ok()?;
    let mut written = BoundedText::default();
    symbol.structured_demangle(&mut written, options).ok()?;
    Some(written.0)
}

#[derive(Default)]
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, more: &str) -> fmt::Result {
        self.0.push_str(more);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mangled_names_are_demangled() {
        let label = |name| KernelId::from(name).to_string();
        assert_eq!(label("_ZTSZ4mainE10vector_add"), "main::vector_add");
        assert_eq!(label("_ZTS5saxpyIfE"), "saxpy<float>");
        assert_eq!(["f", "_Z", "_Zebra"].map(label), ["f", "_Z", "_Zebra"]);
        assert_eq!(KernelVariant(2).label("k"), "k #2");
    }

    #[test]
    fn long_names_that_differ_at_the_end_look_different() {
        let label = |end, variant| KernelVariant(variant).label(&format!("{:x>900}", end));
        let labels = [label(1, 1), label(2, 1), label(2, 2)];
        assert!(labels[0] != labels[1] && labels[1] != labels[2], "{labels:?}");
        assert!(labels.iter().all(|label| label.chars().count() == LABEL_COLUMNS));
    }

    #[test]
    fn a_name_that_would_expand_without_bound_stays_mangled() {
        let doublings = ('0'..='9').chain('A'..='Z').map(|last| format!("S_IS{last}_S{last}_E"));
        let name = format!("_Z1f1aIiE{}", String::from_iter(doublings));
        assert_eq!(demangled(&name[..31]).matches("int").count(), 7);
        assert_eq!(demangled(&name), name);
    }
}
