//! Decides which kernels are compared variant by variant.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{CodeHash, Kernel, KernelVariant, Snapshot};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Code(CodeHash),
    /// Older files have only the order in which variants were first used.
    Number(KernelVariant),
}

/// One name's variants in one run, with the numbers that they have there.
type Variants = BTreeMap<Identity, KernelVariant>;

/// The names whose several variants correspond in all runs. Any other name's are compared as one,
/// since work may have moved between them.
pub struct PairedVariants<'a> {
    has_codes: bool,
    by_name: BTreeMap<&'a str, Variants>,
}

impl<'a> PairedVariants<'a> {
    pub fn of(old: &'a [Snapshot], new: &'a [Snapshot]) -> Self {
        let runs = || new.iter().chain(old);
        let has_codes = runs().all(|run| run.kernels.iter().any(|kernel| kernel.code.is_some()));
        let mut names = BTreeMap::<&str, Vec<Variants>>::new();
        for run in runs() {
            let mut own = BTreeMap::<&str, Variants>::new();
            for kernel in &run.kernels {
                own.entry(&kernel.name)
                    .or_default()
                    .insert(identity(kernel, has_codes), kernel.variant);
            }
            own.into_iter()
                .for_each(|(name, variants)| names.entry(name).or_default().push(variants));
        }
        let is_in_all = |(_, found): &(&str, Vec<Variants>)| found.len() == old.len() + new.len();
        let paired = names
            .into_iter()
            .filter(is_in_all)
            .filter_map(|(name, runs)| Some((name, pair(&runs)?)));
        Self { has_codes, by_name: paired.collect() }
    }

    /// The number of the kernel's counterpart in the first new run.
    pub fn variant(&self, kernel: &Kernel) -> Option<KernelVariant> {
        self.by_name.get(kernel.name.as_str())?.get(&identity(kernel, self.has_codes)).copied()
    }
}

fn identity(kernel: &Kernel, has_codes: bool) -> Identity {
    kernel.code.filter(|_| has_codes).map_or(Identity::Number(kernel.variant), Identity::Code)
}

/// Variants correspond if the runs have as many, and all but an edited one have the same code.
fn pair(runs: &[Variants]) -> Option<Variants> {
    let first = runs.first().filter(|first| first.len() > 1)?;
    let is_shared = |identity: &Identity| runs.iter().all(|run| run.contains_key(identity));
    let edited = BTreeSet::from_iter(
        first.iter().filter(|(code, _)| !is_shared(code)).map(|(_, &number)| number),
    );
    if edited.len() > 1 || runs.iter().any(|run| run.len() != first.len()) {
        return None;
    }
    let number = |identity: &Identity| Some((*identity, *first.get(identity).or(edited.first())?));
    runs.iter().flat_map(Variants::keys).map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::diff::{Metric, compare};

    /// Each variant's code, or 0 for none, and its total.
    fn run(variants: &[(u64, u64)]) -> Snapshot {
        let kernel = |(&(code, total), variant)| Kernel {
            name: "k".into(),
            variant: KernelVariant(variant),
            code: (code > 0).then_some(CodeHash(code)),
            launches: 100,
            timed: 100,
            total_ns: Some(total),
            ..Kernel::default()
        };
        Snapshot { kernels: variants.iter().zip(1..).map(kernel).collect(), ..Snapshot::default() }
    }

    fn ratios(old: &[(u64, u64)], new: &[(u64, u64)]) -> Vec<(Option<u32>, f64)> {
        let changes = compare(&run(old), &run(new)).changes.into_iter();
        let totals = changes.filter(|change| change.metric == Metric::Total);
        totals.map(|change| (change.item.variant.map(|it| it.0), change.ratio)).collect()
    }

    #[test]
    fn variants_pair_by_their_code_in_any_order_and_one_may_be_edited() {
        let (old, expected) = ([(7, 1000), (8, 3000)], [(Some(1), 2.0), (Some(2), 1.0)]);
        assert_eq!(ratios(&old, &[(8, 6000), (7, 1000)]), expected);
        assert_eq!(ratios(&old, &[(9, 6000), (7, 1000)]), expected);
    }

    #[test]
    fn variants_that_do_not_correspond_are_compared_as_their_sum() {
        let new = [(7, 1000), (8, 7000)];
        assert_eq!(ratios(&[(7, 4000)], &new), [(None, 2.0)]);
        assert_eq!(ratios(&[(5, 1000), (6, 3000)], &new), [(None, 2.0)]);
    }

    #[test]
    fn the_variants_of_an_older_file_pair_by_number() {
        let ratios = ratios(&[(0, 1000), (0, 3000)], &[(8, 1000), (7, 6000)]);
        assert_eq!(ratios, [(Some(2), 2.0), (Some(1), 1.0)]);
    }
}
