//! The verdicts on counts, times and peaks that were recorded on an H100, for the kernels of
//! `benchmarks/planted`, and the model's properties on counts that are made from those.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::cause::Cause;
use super::conclusion::{Limit, Verdict};
use super::cost_model::{CostModel, unit_uses};
use super::rules;
use crate::protocol::Counts;
use crate::replay::device_unit::DeviceUnit;
use crate::replay::limit_evidence::LimitEvidence;
use crate::replay::lines::{LineCost, LineProfile, Measure};
use crate::replay::peaks::Peaks;

/// These keys of `cltop replay --lines --json --no-gpm`, without the counts that are 0,
/// and without the units' shares, which the model gives.
#[derive(Clone, Deserialize)]
struct Recorded {
    evidence: LimitEvidence,
    counts: Counts,
    lines: Vec<RecordedLine>,
}

#[derive(Clone, Deserialize)]
struct RecordedLine {
    line: u32,
    text: String,
    counts: Counts,
}

static KERNELS: LazyLock<BTreeMap<String, Recorded>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../tests/fixtures/verdicts/planted.json")).unwrap()
});

const PLANTED: [(&str, Cause); 6] = [
    ("scattered", Cause::ScatteredAddresses),
    ("conflicts", Cause::BankConflicts),
    ("private_array", Cause::PrivateArrays),
    ("doubles", Cause::DoublePrecision),
    ("idle_lanes", Cause::IdleLanes),
    ("atomics", Cause::Atomics),
];

impl Recorded {
    fn model(&self) -> CostModel {
        CostModel::new(&self.evidence, &self.counts).unwrap()
    }

    fn verdict(&self) -> Verdict {
        let model = CostModel::new(&self.evidence, &self.counts);
        let line = |own: &RecordedLine| LineCost {
            index: own.line as usize,
            line: own.line,
            share: model
                .as_ref()
                .map_or(0.0, |model| model.cost(&own.counts) / model.cost(&self.counts)),
            counts: Some(own.counts),
            ..LineCost::default()
        };
        let profile = LineProfile {
            lines: self.lines.iter().map(line).collect(),
            measure: Some(Measure::Count),
            counts: Some(self.counts),
            ..LineProfile::default()
        };
        let units = unit_uses(&self.evidence, model.as_ref());
        rules::of(&LimitEvidence { units, ..self.evidence.clone() }, model.as_ref(), &profile)
    }

    fn marked_line(&self, kernel: &str) -> &RecordedLine {
        self.lines.iter().find(|line| line.text.ends_with(&format!("// {kernel}"))).unwrap()
    }
}

#[test]
fn each_planted_fault_is_the_costliest_line_and_is_named_there() {
    for (name, cause) in PLANTED {
        let (kernel, model) = (&KERNELS[name], KERNELS[name].model());
        let marked = kernel.marked_line(name);
        assert_eq!(model.causes(&marked.counts), [cause.name()], "{name}");
        let most = model.cost(&marked.counts);
        assert!(kernel.lines.iter().all(|line| model.cost(&line.counts) <= most), "{name}");
        let advice = &kernel.verdict().advice[0];
        assert!(advice.contains(&format!("{} on line {} ", cause.name(), marked.line)), "{advice}");
    }
}

#[test]
fn no_corrected_twin_is_told_of_the_fault() {
    for (name, cause) in PLANTED {
        let twin = &KERNELS[&format!("{name}_fixed")];
        let causes = twin.lines.iter().flat_map(|line| twin.model().causes(&line.counts));
        assert!(!Vec::from_iter(causes).contains(&cause.name()), "{name}");
        assert!(!twin.verdict().advice.concat().contains(cause.name()), "{name}");
    }
}

#[test]
fn each_planted_kernel_is_bound_by_the_unit_that_its_fault_loads() {
    for (name, unit) in [
        ("scattered", DeviceUnit::L2Cache),
        ("conflicts", DeviceUnit::LocalMemory),
        ("private_array", DeviceUnit::Dram),
        ("doubles", DeviceUnit::Fp64),
        ("idle_lanes", DeviceUnit::InstructionIssue),
        ("atomics", DeviceUnit::Atomics),
        ("blur", DeviceUnit::Texture),
    ] {
        assert_eq!(KERNELS[name].verdict().unit, Some(unit), "{name}");
    }
}

#[test]
fn a_verdict_that_assumes_cache_misses_says_so_and_gives_no_share() {
    let verdict = KERNELS["scattered"].verdict();
    assert!(verdict.reason.starts_with("If its scattered loads miss"), "{}", verdict.reason);
    assert_eq!(verdict.peak_fraction, None);
}

#[test]
fn doubles_are_no_fault_in_a_kernel_that_is_given_doubles() {
    let mut kernel = KERNELS["doubles"].clone();
    kernel.evidence.is_single_precision = false;
    assert!(kernel.model().causes(&kernel.counts).is_empty());
    assert_eq!(kernel.verdict().unit, Some(DeviceUnit::Fp64));
}

#[test]
fn a_kernel_with_no_unit_near_its_peak_is_bound_by_its_launch_or_by_latency() {
    assert_eq!(KERNELS["scattered_fixed"].verdict().limit, Some(Limit::Launch));
    let mut slowed = KERNELS["doubles"].clone();
    slowed.evidence.duration_ns *= 4;
    let verdict = slowed.verdict();
    assert_eq!((verdict.limit, verdict.unit), (Some(Limit::Latency), None));
}

#[test]
fn waiting_for_a_load_costs_its_latency_over_the_warps_that_wait_together() {
    let mut kernel = KERNELS["scattered_fixed"].clone();
    kernel.evidence.peaks.cached_latency_ns = Some(200.0);
    let each_warp_once = Counts { awaited_loads: 132 * 64, ..Counts::default() };
    assert!((kernel.model().cost(&each_warp_once) - 200e-9).abs() < 1e-12);
}

#[test]
fn a_missing_peak_gives_no_unit_since_its_own_may_be_the_limit() {
    let mut kernel = KERNELS["conflicts"].clone();
    kernel.evidence.peaks = Peaks { local_bytes: None, ..kernel.evidence.peaks };
    let verdict = kernel.verdict();
    assert_eq!((verdict.limit, verdict.unit), (None, None));
}

/// A kernel of lines from any of the recorded ones, with any time and buffers.
fn random_kernel(random: &mut fastrand::Rng) -> Recorded {
    let lines = Vec::from_iter(KERNELS.values().flat_map(|kernel| &kernel.lines));
    let mut kernel = random.choice(Vec::from_iter(KERNELS.values())).unwrap().clone();
    kernel.lines =
        (0..random.usize(..6)).map(|_| (*random.choice(&lines).unwrap()).clone()).collect();
    kernel.counts = kernel.lines.iter().map(|line| line.counts).sum();
    kernel.evidence.duration_ns = (1 << random.u32(..30)) - 1;
    let footprint = &mut kernel.evidence.footprint;
    [footprint.input_bytes, footprint.written_bytes] =
        [(); 2].map(|()| (1 << random.u32(..30)) - 1);
    footprint.buffer_bytes = footprint.input_bytes + footprint.written_bytes;
    kernel
}

#[test]
fn any_counts_give_finite_figures() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let kernel = random_kernel(&mut random);
        let (model, verdict) = (kernel.model(), kernel.verdict());
        assert!((0.0..=1.0).contains(&model.doubt));
        assert!(
            kernel.lines.iter().all(|line| (0.0..f64::MAX).contains(&model.cost(&line.counts)))
        );
        assert!(verdict.peak_fraction.is_none_or(|share| (0.0..=1.0).contains(&share)));
        let text = format!("{} {}", verdict.reason, verdict.advice.concat());
        assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
    }
}

#[test]
fn a_lines_cost_grows_in_step_with_its_counts() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let kernel = random_kernel(&mut random);
        let [once, twice] =
            [1, 2].map(|times| kernel.model().cost(&vec![kernel.counts; times].into_iter().sum()));
        assert!((twice - 2.0 * once).abs() <= once * 1e-9, "{once} and {twice}");
    }
}

#[test]
fn removing_a_cause_never_adds_to_a_lines_cost() {
    for kernel in KERNELS.values() {
        let model = kernel.model();
        for (line, cause) in
            kernel.lines.iter().flat_map(|line| Cause::ALL.map(|cause| (line, cause)))
        {
            let fixed = cause.removed_from(&line.counts).unwrap_or(line.counts);
            assert!(model.cost(&fixed) <= model.cost(&line.counts), "{cause:?}: {}", line.text);
        }
    }
}
