//! Finds the kernel variant, work-group size and amount of work that suit a device.

use super::Result;
use super::job::Figure;
use super::meter::Meter;
use super::rig::MOST_ROUNDS;
use super::samples::Effort;
use crate::model::Nanos;
use crate::model::clock::MILLISECOND;
use crate::opencl::session::{Kernel, Range};

/// How carefully one variant is measured.
#[derive(Clone, Copy)]
pub struct Care {
    pub effort: Effort,
    /// How long a launch should take, where that can be chosen.
    pub launch_time: Nanos,
    pub is_trial: bool,
}

/// Work-group sizes to try, the likeliest first.
pub fn group_sizes(meter: &Meter) -> &'static [usize] {
    match (meter.rig.is_slow, meter.limits().is_cpu) {
        (true, _) => &[2],
        (_, true) => &[1, 16],
        (_, false) => &[256, 128, 512, 1024],
    }
}

/// Tries each variant with the likeliest work-group size, then the best variant with the other
/// sizes, and measures the winner afresh so that its luck in the trials is not in the figure.
pub fn best<Variant: Copy>(
    meter: &Meter,
    variants: &[Variant],
    mut measure: impl FnMut(Variant, usize, Care) -> Result<Figure>,
) -> Result<Figure> {
    let trial = Care {
        effort: Effort { budget: meter.brief().budget / 3, ..meter.brief() },
        launch_time: 3 * MILLISECOND,
        is_trial: true,
    };
    let sizes = group_sizes(meter);
    let (mut best, mut best_rate) = ((variants[0], sizes[0]), 0.0);
    for turn in 0..variants.len() + sizes.len() - 1 {
        let (variant, size) = match variants.get(turn) {
            Some(&variant) => (variant, sizes[0]),
            None => (best.0, sizes[turn + 1 - variants.len()]),
        };
        let rate = measure(variant, size, trial)?.best_rate();
        if rate > best_rate {
            (best, best_rate) = ((variant, size), rate);
        }
    }
    measure(
        best.0,
        best.1,
        Care { effort: meter.thorough(), launch_time: 12 * MILLISECOND, is_trial: false },
    )
}

/// A launch of a kernel that loops.
#[derive(Clone, Copy)]
pub struct Load {
    pub range: Range,
    pub rounds: u32,
}

/// Enough work-items that every compute unit stays busy to the end of a launch.
pub fn items_to_fill(meter: &Meter) -> usize {
    let per_unit = if meter.limits().is_cpu || meter.rig.is_slow { 64 } else { 16_384 };
    meter.limits().compute_units * per_unit
}

impl Load {
    /// Adds work-groups up to `most` of them, and then rounds, until a launch takes about `time`.
    pub fn fit(
        meter: &Meter,
        kernel: &Kernel,
        most: Range,
        time: Nanos,
        bind: impl Fn(u32) -> Result<()>,
    ) -> Result<Self> {
        let full = most.groups.next_power_of_two();
        let load = |amount: usize| Self {
            range: Range { groups: amount.min(most.groups), ..most },
            rounds: (amount / full).max(1) as u32,
        };
        let amount = meter.fit(time, full * MOST_ROUNDS as usize, |amount| {
            bind(load(amount).rounds)?;
            meter.rig.queue.launch(kernel, load(amount).range)?;
            Ok(meter.rig.queue.finish()?)
        })?;
        bind(load(amount).rounds)?;
        Ok(load(amount))
    }
}

/// As many groups as `items` fill, of the size nearest `group_size` that the kernel allows.
pub fn range(kernel: &Kernel, items: usize, group_size: usize) -> Range {
    let group_size = kernel.group_size(group_size.min(items));
    Range { groups: items / group_size, group_size }
}
