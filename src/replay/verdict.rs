//! What limits a kernel, and what to try. docs/internals/judging.md gives the rules in order.

use serde::Serialize;

use super::limit_evidence::LimitEvidence;
use crate::units::{bandwidth, bytes, duration, percent, plural};

/// A resource limits a kernel from this share of its peak, as in Nsight Compute.
const NEAR_PEAK: f64 = 0.6;
/// The same for the lower bound, if the upper one is near the peak. An update in place has half.
const NEAR_PEAK_AT_LEAST: f64 = 0.35;
/// Below this share, memory is ruled out for data that fits the cache.
const FAR_FROM_PEAK: f64 = 0.1;
/// And for any data, since scattered accesses move at most 16 times the bytes that they use.
const FAR_FROM_PEAK_IF_SCATTERED: f64 = NEAR_PEAK / 16.0;
/// With fewer warps than this, a GPU waits on each instruction's latency.
const LOW_OCCUPANCY: f64 = 0.25;
/// One warp for each of a compute unit's schedulers.
const MIN_ITEMS_PER_GPU_UNIT: u64 = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Memory,
    Compute,
    Latency,
    Launch,
}

#[derive(Debug, Clone, Serialize)]
pub struct Verdict {
    /// `None` if the evidence does not decide.
    #[serde(rename = "verdict")]
    pub limit: Option<Limit>,
    pub reason: String,
    /// How near the limiting resource is to its peak, where that is known.
    pub peak_fraction: Option<f64>,
    pub advice: Vec<String>,
}

impl Verdict {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self { limit: None, reason: reason.into(), peak_fraction: None, advice: Vec::new() }
    }

    fn new(limit: Limit, reason: String, advice: &str) -> Self {
        Self { limit: Some(limit), reason, peak_fraction: None, advice: vec![advice.to_owned()] }
    }

    fn at(self, peak_fraction: f64) -> Self {
        Self { peak_fraction: Some(peak_fraction), ..self }
    }

    pub fn title(&self) -> &'static str {
        match self.limit {
            Some(Limit::Memory) => "Memory-bound",
            Some(Limit::Compute) => "Compute-bound",
            Some(Limit::Latency) => "Latency-bound",
            Some(Limit::Launch) => "Launch-bound",
            None => "Limit unknown",
        }
    }
}

const MOVE_LESS: &str = "Move fewer bytes: fuse it with the kernel before or after it, use narrower types, or keep reused data in local memory.";
const COMPUTE_LESS: &str = "Do less arithmetic: hoist work out of loops, avoid division and double precision, or try native_ functions and --tune.";

pub fn of(evidence: &LimitEvidence) -> Verdict {
    let rules =
        [too_short, saturated, too_little_work, streaming, mostly_dispatch, few_warps, on_chip];
    let mut verdict =
        rules.iter().find_map(|rule| rule(evidence)).unwrap_or_else(|| undecided(evidence));
    if verdict.limit != Some(Limit::Launch) {
        verdict.advice.extend(resource_advice(evidence, verdict.limit));
    }
    verdict
}

fn too_short(evidence: &LimitEvidence) -> Option<Verdict> {
    // A GPU's START to END holds much of a launch's cost. A CPU's leaves out waking its threads.
    let (empty_ns, most, what) = match evidence.is_cpu {
        true => evidence.empty_round_trip_ns.map(|it| (it, it, "launching and awaiting "))?,
        false => evidence.empty_ns.map(|it| (it, 2 * it, ""))?,
    };
    if evidence.duration_ns > most {
        return None;
    }
    let reason = format!(
        "It takes {}, and {what}an empty kernel takes {}.",
        duration(evidence.duration_ns),
        duration(empty_ns)
    );
    let advice =
        "Launch less often: fuse it with a neighbouring kernel, or give each launch more work.";
    Some(Verdict::new(Limit::Launch, reason, advice))
}

fn saturated(evidence: &LimitEvidence) -> Option<Verdict> {
    let (dram, (kind, arithmetic)) = (evidence.dram_share()?, evidence.busiest_arithmetic()?);
    if dram.max(arithmetic) < NEAR_PEAK {
        return None;
    }
    if arithmetic > dram {
        let reason = format!(
            "Its {kind} arithmetic runs at {} of the peak, and DRAM at {}.",
            percent(arithmetic),
            percent(dram)
        );
        return Some(Verdict::new(Limit::Compute, reason, COMPUTE_LESS).at(arithmetic));
    }
    let rate = evidence
        .counters?
        .dram_bytes_per_second
        .map(|it| format!("{}, ", bandwidth(it)))
        .unwrap_or_default();
    let mut verdict = Verdict::new(
        Limit::Memory,
        format!("DRAM runs at {rate}{} of its peak.", percent(dram)),
        MOVE_LESS,
    );
    let passes =
        evidence.counters?.dram_bytes_per_second.unwrap_or(0.0) / evidence.single_pass_rates()[1];
    if evidence.can_touch_all() && passes.is_finite() && passes >= 2.0 {
        verdict.advice.insert(0, format!("It moves {passes:.0} times the bytes of one pass over its buffers. Make neighbouring work-items use neighbouring addresses."));
    }
    Some(verdict.at(dram))
}

fn too_little_work(evidence: &LimitEvidence) -> Option<Verdict> {
    let LimitEvidence { work_items, work_groups, compute_units, .. } = *evidence;
    let groups = work_groups.unwrap_or(work_items);
    let has_idle_units = work_items == 1 || groups.saturating_mul(2) <= compute_units;
    if !has_idle_units && (evidence.is_cpu || work_items >= compute_units * MIN_ITEMS_PER_GPU_UNIT)
    {
        return None;
    }
    let mut work = plural(work_items, "work-item", "work-items");
    if let Some(groups) = work_groups.filter(|_| work_items > 1) {
        work += &format!(" in {}", plural(groups, "group", "groups"));
    }
    let units = plural(compute_units, "compute unit", "compute units");
    let reason = format!("With {work} on {units}, nothing hides the wait for each step.");
    Some(Verdict::new(
        Limit::Latency,
        reason,
        "Split the work over more work-items and work-groups.",
    ))
}

fn streaming(evidence: &LimitEvidence) -> Option<Verdict> {
    let (peak, [least, most]) = (evidence.peaks.bytes_per_second?, evidence.single_pass_rates());
    // With counters, DRAM is known not to be the limit. Only data that stays cached can be.
    let cold_ns =
        evidence.cold_ns.filter(|&cold| cold > evidence.duration_ns + evidence.duration_ns / 4);
    if least < NEAR_PEAK_AT_LEAST * peak
        || most < NEAR_PEAK * peak
        || (evidence.counters.is_some() && cold_ns.is_none())
    {
        return None;
    }
    let size = bytes(evidence.footprint.buffer_bytes);
    let what = if evidence.can_touch_all() {
        format!("One pass over its {size}")
    } else {
        "What it writes".to_owned()
    };
    let share =
        least / peak * cold_ns.map_or(1.0, |cold| evidence.duration_ns as f64 / cold as f64);
    let cache = if cold_ns.is_some() { " from the cache. With a cold cache it makes" } else { "," };
    let reason = format!(
        "{what} makes {} or more{cache} {} of the measured peak.",
        bandwidth(least),
        percent(share)
    );
    Some(Verdict::new(Limit::Memory, reason, MOVE_LESS).at(share))
}

fn mostly_dispatch(evidence: &LimitEvidence) -> Option<Verdict> {
    let empty_ns = evidence
        .empty_grid_ns
        .filter(|&it| it as f64 >= NEAR_PEAK * evidence.duration_ns as f64)?;
    let reason = format!(
        "It takes {}, and an empty kernel with as many work-groups takes {}.",
        duration(evidence.duration_ns),
        duration(empty_ns)
    );
    Some(Verdict::new(
        Limit::Launch,
        reason,
        "Start fewer work-groups: make them larger, or give each work-item more to do.",
    ))
}

fn few_warps(evidence: &LimitEvidence) -> Option<Verdict> {
    let occupancy = Some(evidence.counters?.occupancy_fraction).filter(|&it| it < LOW_OCCUPANCY)?;
    let reason = format!(
        "Only {} of the device's warps are active, and {}.",
        percent(occupancy),
        usage(evidence)?
    );
    Some(Verdict::new(
        Limit::Latency,
        reason,
        "Keep more work in flight: more work-items, or independent loads in each.",
    ))
}

/// Without counters, arithmetic cannot be seen. It is what remains once the rest is ruled out.
fn on_chip(evidence: &LimitEvidence) -> Option<Verdict> {
    let share = evidence.single_pass_rates()[1] / evidence.peaks.bytes_per_second?;
    let (footprint, cache) = (evidence.footprint, evidence.cache_bytes);
    let is_not_memory = (footprint.buffer_bytes <= cache && share < FAR_FROM_PEAK)
        || (footprint.input_bytes <= cache && share < FAR_FROM_PEAK_IF_SCATTERED);
    let is_filled = evidence.occupancy.is_none_or(|it| it.fraction >= LOW_OCCUPANCY);
    if evidence.counters.is_some() || !is_not_memory || !is_filled {
        return None;
    }
    let traffic = if evidence.can_touch_all() { "buffers" } else { "writes" };
    if evidence.uses_atomics != Some(false) {
        let unseen = if evidence.uses_atomics.is_none() {
            ", which only the whole source can rule out"
        } else {
            ""
        };
        let mut verdict = Verdict::unknown(format!(
            "It is not the memory: its inputs fit the cache, and its {traffic} need {} of the peak. \
             That leaves arithmetic, the caches and local memory, or atomics{unseen}.",
            percent(share)
        ));
        verdict.advice.push(COMPUTE_LESS.to_owned());
        return Some(verdict);
    }
    let reason = format!(
        "It fills the device, its inputs fit the cache, and its {traffic} need {} of the memory's peak. \
         That leaves arithmetic, or the caches and local memory; how near their peak is unknown.",
        percent(share)
    );
    Some(Verdict::new(Limit::Compute, reason, COMPUTE_LESS))
}

fn undecided(evidence: &LimitEvidence) -> Verdict {
    let share = evidence.peaks.bytes_per_second.map(|peak| evidence.single_pass_rates()[0] / peak);
    let mut verdict = Verdict::unknown(match (usage(evidence), share) {
        (Some(usage), _) => format!(
            "It is neither DRAM nor plain arithmetic: {usage}. The counters do not see caches, local memory, atomics or special functions."
        ),
        (None, None) => "The device's memory bandwidth could not be measured.".to_owned(),
        _ if !evidence.can_touch_all() => {
            "It touches only a part of its buffers, so their size bounds nothing.".to_owned()
        }
        (None, Some(share)) => format!(
            "One pass over its buffers needs {} of the memory's peak. Without counters, arithmetic cannot be told from repeated or scattered accesses.",
            percent(share)
        ),
    });
    if let Some(share) =
        share.filter(|&it| evidence.can_touch_all() && it > 0.0 && it < FAR_FROM_PEAK)
    {
        let pass = duration((evidence.duration_ns as f64 * share) as u64);
        verdict.advice.push(format!("A plain pass over its buffers takes {pass}. Look for data that is read many times, or from scattered addresses."));
    }
    verdict
}

fn usage(evidence: &LimitEvidence) -> Option<String> {
    let (dram, (kind, arithmetic)) = (evidence.dram_share()?, evidence.busiest_arithmetic()?);
    Some(format!(
        "DRAM runs at {} of its peak and {kind} arithmetic at {}",
        percent(dram),
        percent(arithmetic)
    ))
}

fn resource_advice(evidence: &LimitEvidence, limit: Option<Limit>) -> Vec<String> {
    let spills = evidence.resources.spill_bytes.filter(|&it| it > 0).map(|it| {
        format!("It spills {} of registers. Keep fewer values alive, or unroll less.", bytes(it))
    });
    let occupancy = evidence
        .occupancy
        .filter(|it| it.fraction <= 0.5 && matches!(limit, None | Some(Limit::Latency)));
    let occupancy = occupancy.and_then(|it| {
        Some(format!(
            "Its occupancy is held to {} by {}.",
            percent(it.fraction),
            it.limiter?.name()
        ))
    });
    let atomics = (limit.is_none() && evidence.uses_atomics == Some(true)).then(|| {
        "It uses atomics. If many hit one address, combine them in the work-group first.".to_owned()
    });
    atomics.into_iter().chain(spills).chain(occupancy).collect()
}

#[cfg(test)]
mod tests {
    use super::super::counters::Counters;
    use super::super::limit_evidence::Footprint;
    use super::super::peaks::Peaks;
    use super::*;

    const MB: u64 = 1_000_000;

    /// A kernel of 1 ms on a GPU that moves 1 GB in that time.
    fn kernel(input_mb: u64, written_mb: u64) -> LimitEvidence {
        let (input_bytes, written_bytes) = (input_mb * MB, written_mb * MB);
        LimitEvidence {
            duration_ns: 1_000_000,
            empty_ns: Some(5000),
            work_items: 1 << 20,
            work_groups: Some(1 << 12),
            compute_units: 100,
            cache_bytes: 4 * MB,
            footprint: Footprint {
                buffer_bytes: input_bytes + written_bytes,
                written_bytes,
                input_bytes,
            },
            uses_atomics: Some(false),
            peaks: Peaks { bytes_per_second: Some(1e12), ..Peaks::default() },
            ..LimitEvidence::default()
        }
    }

    fn limit(evidence: LimitEvidence) -> Option<Limit> {
        of(&evidence).limit
    }

    #[test]
    fn bounds_decide_the_clear_cases() {
        assert_eq!(limit(kernel(450, 450)), Some(Limit::Memory));
        assert_eq!(limit(kernel(0, 450)), Some(Limit::Memory));
        assert_eq!(limit(kernel(1, 10)), Some(Limit::Compute));
        assert_eq!(
            limit(LimitEvidence { duration_ns: 6000, ..kernel(900, 0) }),
            Some(Limit::Launch)
        );
        assert_eq!(
            limit(LimitEvidence { work_items: 1, work_groups: Some(1), ..kernel(900, 0) }),
            Some(Limit::Latency)
        );
        assert_eq!(
            limit(LimitEvidence { empty_grid_ns: Some(900_000), ..kernel(0, 0) }),
            Some(Limit::Launch)
        );
    }

    #[test]
    fn bounds_do_not_guess() {
        assert_eq!(limit(kernel(20, 1)), None, "it may read its input many times");
        assert_eq!(limit(kernel(4000, 1)), None, "it cannot read all of its input");
        assert_eq!(limit(LimitEvidence { uses_atomics: Some(true), ..kernel(1, 1) }), None);
        assert_eq!(limit(LimitEvidence { uses_atomics: None, ..kernel(1, 1) }), None);
        assert_eq!(limit(LimitEvidence { peaks: Peaks::default(), ..kernel(450, 450) }), None);
    }

    #[test]
    fn memory_is_ruled_out_even_if_atomics_cannot_be() {
        let verdict = |uses_atomics| of(&LimitEvidence { uses_atomics, ..kernel(1, 1) });
        let (binary, atomic) = (verdict(None), verdict(Some(true)));
        assert!(
            binary.reason.starts_with("It is not the memory") && binary.reason.contains("source")
        );
        assert_eq!(binary.advice, [COMPUTE_LESS]);
        assert!(atomic.advice[1].starts_with("It uses atomics"));
    }

    #[test]
    fn a_share_that_counts_only_the_writes_says_so() {
        let reason =
            |input_mb| of(&LimitEvidence { cache_bytes: u64::MAX, ..kernel(input_mb, 1) }).reason;
        assert!(reason(1).contains("its buffers need 0.3%"), "{}", reason(1));
        assert!(reason(4000).contains("its writes need 0.2%"), "{}", reason(4000));
    }

    #[test]
    fn counters_overrule_the_bounds() {
        let counted = |dram_fraction, fp64_fraction, occupancy_fraction| {
            let counters = Counters {
                dram_fraction,
                fp64_fraction,
                occupancy_fraction,
                ..Counters::default()
            };
            limit(LimitEvidence { counters: Some(counters), ..kernel(450, 450) })
        };
        assert_eq!(counted(0.9, 0.1, 0.9), Some(Limit::Memory));
        assert_eq!(counted(0.1, 0.9, 0.1), Some(Limit::Compute));
        assert_eq!(counted(0.1, 0.1, 0.1), Some(Limit::Latency));
        assert_eq!(counted(0.1, 0.1, 0.9), None);
    }
}
