//! What every run is checked against: the captured output, and how closely it can be repeated.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::buffers::{BufferReport, Stage};
use super::comparison::{self, Variation};
use super::runner::Runner;
use super::unpacked_capture::RunOutput;
use crate::bench::replay::Variant;

/// The runs that a kernel is compared with itself over: if nothing suggests that it varies, if
/// something does, and while it still does not match.
const RUNS: [u32; 3] = [3, 10, 40];
/// No further run starts after this, but there are at least two.
const TIME_LIMIT: Duration = Duration::from_secs(3);

/// The buffers as a run left them.
pub fn compare_all(buffers: &[BufferReport], output: &Arc<RunOutput>) -> Vec<BufferReport> {
    buffers.iter().map(|buffer| buffer.compared_with(output)).collect()
}

pub fn all_match(buffers: &[BufferReport]) -> bool {
    buffers.iter().all(BufferReport::matches)
}

/// Whether some buffer varies too much for a match to say anything about it.
pub fn has_unchecked(buffers: &[BufferReport]) -> bool {
    buffers.iter().any(|it| it.tolerance.is_loose)
}

/// Sets each tolerance from how further runs of the captured kernel differ from `first`.
pub fn derive_tolerances(
    runner: &mut Runner,
    (original, first): (&Variant, &Arc<RunOutput>),
    uses_atomics: bool,
    buffers: &mut [BufferReport],
) -> anyhow::Result<()> {
    let (start, mut variations) = (Instant::now(), vec![Variation::default(); buffers.len()]);
    let is_exact = all_match(&compare_all(buffers, first));
    let mut runs = 1;
    for wanted in RUNS {
        while runs < wanted && (runs < 2 || start.elapsed() < TIME_LIMIT) {
            let (output, _) = runner.run(original)?;
            for (buffer, variation) in buffers.iter().zip(&mut variations) {
                let sides = buffer.part_of(first).zip(buffer.part_of(&output));
                if let Some((reference, (first, other))) = buffer.reference().zip(sides) {
                    variation.add(reference, first, other);
                }
            }
            runs += 1;
        }
        for (buffer, variation) in buffers.iter_mut().zip(&variations) {
            buffer.tolerance = variation.tolerance();
        }
        let varies = buffers.iter().any(|it| it.tolerance != Default::default());
        let is_done = match wanted == RUNS[0] {
            true => is_exact && !varies && !uses_atomics,
            false => !(varies || uses_atomics) || all_match(&compare_all(buffers, first)),
        };
        if is_done {
            break;
        }
    }
    Ok(())
}

/// Allows floats and pixels an error of this share of each value.
pub fn allow(buffers: &mut [BufferReport], share: f64) {
    let tolerant = buffers.iter_mut().filter(|it| it.takes_tolerance());
    tolerant.for_each(|buffer| buffer.tolerance.allowed = share);
}

/// The share that would make the buffers match, if all that keeps them from it is rounding.
pub fn rounding_tolerance(buffers: &[BufferReport]) -> Option<f64> {
    let differing = buffers.iter().filter(|it| !it.matches());
    let shares: Option<Vec<_>> =
        differing.map(|it| it.difference.as_ref()?.rounding_tolerance).collect();
    shares?.into_iter().reduce(f64::max)
}

/// Where a launch rewrote what was there, an edit that leaves those writes out would match. This
/// finds the allocations that the kernel fills just as well from zeros, so that runs can start so.
///
/// Zeros in place of indices could send the kernel astray, so integers are tried only where they
/// are declared write-only, or are all that it can write.
pub fn find_outputs(
    runner: &mut Runner,
    original: &Variant,
    buffers: &[BufferReport],
) -> Vec<usize> {
    let writable: Vec<_> =
        buffers.iter().filter(|it| it.argument.is_some() && !it.is_read_only).collect();
    let is_candidate = |buffer: &BufferReport| {
        let is_alone = buffers.iter().filter(|it| it.allocation == buffer.allocation).count() == 1;
        let is_safe =
            buffer.is_write_only || buffer.element.scalar.is_float() || writable.len() == 1;
        let sides = buffer.contents(Stage::Before).zip(buffer.contents(Stage::After));
        is_alone
            && is_safe
            && !buffer.tolerance.is_loose
            && sides.is_some_and(|(before, after)| comparison::keeps_a_nonzero_line(before, after))
    };
    let mut variant = original.clone();
    for buffer in writable.iter().filter(|it| is_candidate(it)) {
        variant.cleared.push(buffer.allocation);
        if !runner.run(&variant).is_ok_and(|(output, _)| all_match(&compare_all(buffers, &output)))
        {
            variant.cleared.pop();
        }
    }
    variant.cleared
}
