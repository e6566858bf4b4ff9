//! What a kernel's time and the size of its buffers say, where no unit's work could be measured.

use super::advice;
use super::conclusion::{Limit, Verdict};
use crate::replay::device_unit::DeviceUnit;
use crate::replay::limit_evidence::{LimitEvidence, NEAR_PEAK};
use crate::units::{bandwidth, bytes, percent};

/// For the lower bound, if the upper one is near the peak. An update in place has half.
const NEAR_PEAK_AT_LEAST: f64 = 0.35;
/// Below this share, memory is ruled out for data that fits the cache.
const FAR_FROM_PEAK: f64 = 0.1;
/// And for any data, since scattered accesses move at most 16 times the bytes that they use.
const FAR_FROM_PEAK_IF_SCATTERED: f64 = NEAR_PEAK / 16.0;

pub fn streaming(evidence: &LimitEvidence) -> Option<Verdict> {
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
    let verdict = Verdict { peak_fraction: Some(share), ..Verdict::new(Limit::Memory, reason) };
    Some(verdict.with_advice([advice::remedy(DeviceUnit::Dram)]))
}

/// A CPU's caches and atomics are its cores' work, so the cores remain once DRAM is ruled out. On a
/// GPU several units remain.
pub fn remainder(evidence: &LimitEvidence) -> Verdict {
    let Some(peak) = evidence.peaks.bytes_per_second else {
        return Verdict::unknown("The device's memory bandwidth could not be measured.");
    };
    let [least, most] = evidence.single_pass_rates().map(|rate| rate / peak);
    let (footprint, cache) = (evidence.footprint, evidence.cache_bytes);
    let is_not_dram = (footprint.buffer_bytes <= cache && most < FAR_FROM_PEAK)
        || (footprint.input_bytes <= cache && most < FAR_FROM_PEAK_IF_SCATTERED);
    let traffic = if evidence.can_touch_all() { "buffers" } else { "writes" };
    let not_dram = format!(
        "It is not DRAM: its inputs fit the cache, and its {traffic} need {} of the peak.",
        percent(most)
    );
    match (is_not_dram, evidence.is_cpu) {
        (true, true) => Verdict::new(
            Limit::Compute,
            format!(
                "{not_dram} So the time is the cores' own: arithmetic, branches, atomics or reading the caches."
            ),
        ),
        (true, false) => Verdict::unknown(format!(
            "{not_dram} Nothing was counted that could tell arithmetic from the caches, local memory or atomics."
        )),
        _ if !evidence.can_touch_all() => {
            Verdict::unknown("It touches only a part of its buffers, so their size bounds nothing.")
        }
        _ => Verdict::unknown(format!(
            "One pass over its buffers needs {} of the memory's peak. Nothing was counted that could tell arithmetic from repeated or scattered accesses.",
            percent(least)
        )),
    }
}
