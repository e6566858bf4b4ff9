//! Decides which kernels are compared variant by variant.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Kernel, KernelVariant, Snapshot};

/// The names that have the same several variants in both snapshots.
///
/// Variants are numbered in the order of their creation. Where the two runs have different ones,
/// the numbers do not correspond, so the name's variants are compared as one.
pub struct PairedVariants<'a>(BTreeSet<&'a str>);

impl<'a> PairedVariants<'a> {
    pub fn of(old: &'a [Snapshot], new: &[Snapshot]) -> Self {
        let in_new = by_name(new);
        let paired = by_name(old)
            .into_iter()
            .filter(|(name, variants)| variants.len() > 1 && in_new.get(name) == Some(variants));
        Self(paired.map(|(name, _)| name).collect())
    }

    pub fn variant(&self, kernel: &Kernel) -> Option<KernelVariant> {
        self.0.contains(kernel.name.as_str()).then_some(kernel.variant)
    }
}

fn by_name(runs: &[Snapshot]) -> BTreeMap<&str, BTreeSet<KernelVariant>> {
    let mut variants = BTreeMap::<_, BTreeSet<_>>::new();
    for kernel in runs.iter().flat_map(|run| &run.kernels) {
        variants.entry(kernel.name.as_str()).or_default().insert(kernel.variant);
    }
    variants
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::diff::{Metric, compare};

    fn run(totals: &[u64]) -> Snapshot {
        let kernel = |(&total, variant)| Kernel {
            name: "k".into(),
            variant: KernelVariant(variant),
            launches: 100,
            timed: 100,
            total_ns: Some(total),
            ..Kernel::default()
        };
        Snapshot { kernels: totals.iter().zip(1..).map(kernel).collect(), ..Snapshot::default() }
    }

    fn ratios(old: &[u64], new: &[u64]) -> Vec<(String, f64)> {
        let changes = compare(&run(old), &run(new)).changes.into_iter();
        let totals = changes.filter(|change| change.metric == Metric::Total);
        totals.map(|change| (change.item.label(false), change.ratio)).collect()
    }

    #[test]
    fn variants_are_compared_one_by_one_only_if_both_runs_have_the_same() {
        let expected = [("kernel k #2".into(), 2.0), ("kernel k".into(), 1.0)];
        assert_eq!(ratios(&[1000, 3000], &[1000, 6000]), expected);
        assert_eq!(ratios(&[4000], &[1000, 7000]), [("kernel k".into(), 2.0)]);
    }
}
