//! The evidence for the verdict.

use crate::model::Unit;
use crate::replay::limit_evidence::{LEAST_DRAM_SHARE, LimitEvidence};
use crate::replay::report::Report;
use crate::report::Document;
use crate::units::{self, bandwidth, bytes, duration, or_unknown, percent, plural};

pub fn evidence(report: &Report) -> Document {
    let mut section = Document::new("Evidence");
    let Some(evidence) = &report.evidence else { return section };
    let (resources, footprint) = (&evidence.resources, evidence.footprint);
    let groups = evidence
        .work_groups
        .map_or("groups that the driver sizes".to_owned(), |it| plural(it, "group", "groups"));
    let units = plural(evidence.compute_units, "compute unit", "compute units");
    section.fact(
        "work",
        format!("{} in {groups}, on {units}", plural(evidence.work_items, "item", "items")),
    );
    let spills = resources.spill_bytes.map(|it| {
        if it == 0 { ", no spills".to_owned() } else { format!(", spilling {}", bytes(it)) }
    });
    section.fact(
        "registers",
        or_unknown(resources.registers, units::grouped) + &spills.unwrap_or_default(),
    );
    let [private, local] = [resources.private_memory_bytes, resources.local_memory_bytes]
        .map(|it| or_unknown(it, bytes));
    section.fact("memory", format!("{private} private, {local} local"));
    let possible = evidence.occupancy.map(|it| {
        let limiter = it.limiter.map(|it| format!(", limited by {}", it.name()));
        format!("{} possible{}", percent(it.fraction), limiter.unwrap_or_default())
    });
    let achieved =
        evidence.counters.map(|it| format!("{} achieved", percent(it.occupancy_fraction)));
    let occupancy = achieved.into_iter().chain(possible).reduce(|a, b| format!("{a}, {b}"));
    section.fact("occupancy", or_unknown(occupancy, |it| it));
    section.fact(
        "buffers",
        format!(
            "{}, of which it changes {}",
            bytes(footprint.buffer_bytes),
            bytes(footprint.written_bytes)
        ),
    );
    traffic_rows(&mut section, evidence);
    section.known("cold cache", evidence.cold_ns, duration);
    section.known("empty kernel", evidence.empty_ns.zip(evidence.empty_grid_ns), |(one, all)| {
        format!("{}, and {} with these work sizes", duration(one), duration(all))
    });
    section
}

fn traffic_rows(section: &mut Document, evidence: &LimitEvidence) {
    let peak = or_unknown(evidence.peaks.bytes_per_second, bandwidth);
    let rates = match evidence.single_pass_rates().map(bandwidth) {
        [least, most] if least == most => least,
        [least, most] => format!("{least} to {most}"),
    };
    section.fact(
        if evidence.can_touch_all() { "one pass" } else { "its writes" },
        format!("{rates}; the peak is {peak}"),
    );
    if let Some((counters, share)) = evidence.counters.zip(evidence.dram_share()) {
        section.fact(
            "DRAM",
            format!(
                "{}, {} of the peak",
                or_unknown(counters.dram_bytes_per_second, bandwidth),
                percent(share)
            ),
        );
        let [fp32, fp64, integer] =
            [counters.fp32_fraction, counters.fp64_fraction, counters.integer_fraction]
                .map(percent);
        section.fact("arithmetic", format!("FP32 {fp32}, FP64 {fp64}, integer {integer}"));
    }
    let flops = |rate: f64| Unit::Gflops.text(rate / 1e9);
    section.known(
        "roofline",
        evidence.flops().zip(evidence.peaks.bytes_per_second),
        |((name, roof, _), slope)| {
            let ridge = format!(
                "the {name} peak of {} needs {} FLOP/B",
                flops(roof),
                units::number(roof / slope)
            );
            match evidence.roofline_point() {
                Some((intensity, rate)) => {
                    let is_bound = evidence.dram_share().is_some_and(|it| it < LEAST_DRAM_SHARE);
                    let mark = if is_bound { "over " } else { "~" };
                    format!(
                        "~{} at {mark}{} FLOP/B; {ridge}",
                        flops(rate),
                        units::number(intensity)
                    )
                }
                None => format!("place unknown; {ridge}"),
            }
        },
    );
}
