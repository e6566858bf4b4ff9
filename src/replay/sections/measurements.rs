//! The evidence for the verdict.

use crate::model::Unit;
use crate::replay::device_unit::DeviceUnit;
use crate::replay::limit_evidence::{LEAST_DRAM_SHARE, LimitEvidence};
use crate::replay::report::Report;
use crate::report::Document;
use crate::units::{self, bandwidth, bytes, duration, or_unknown, percent, plural};

const NOTABLE_USE: f64 = 0.01;

pub fn evidence(report: &Report) -> Document {
    let mut section = Document::new("Evidence");
    let Some(evidence) = &report.evidence else { return section };
    let (resources, footprint) = (&evidence.resources, evidence.footprint);
    let groups = evidence.work_groups.map_or("groups that the driver sizes".to_owned(), |count| {
        plural(count, "group", "groups")
    });
    let units = plural(evidence.compute_units, "compute unit", "compute units");
    section.fact(
        "work",
        format!("{} in {groups}, on {units}", plural(evidence.work_items, "item", "items")),
    );
    let spills = resources.spill_bytes.map(|spilled| match spilled {
        0 => "no spills".to_owned(),
        _ => format!("spilling {}", bytes(spilled)),
    });
    section.fact("registers", known([resources.registers.map(units::grouped), spills]));
    let private = resources.private_memory_bytes.map(|size| format!("{} private", bytes(size)));
    let local = resources.local_memory_bytes.map(|size| format!("{} local", bytes(size)));
    section.fact("memory", known([private, local]));
    let achieved =
        evidence.counters.map(|counters| percent(counters.occupancy_fraction) + " achieved");
    let possible = evidence.occupancy.map(|most| percent(most.fraction) + " possible");
    let limiter =
        evidence.occupancy.and_then(|most| Some(format!("limited by {}", most.limiter?.name())));
    section.fact("occupancy", known([achieved, possible, limiter]));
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

fn known<const PARTS: usize>(parts: [Option<String>; PARTS]) -> String {
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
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
    let uses = evidence.units.iter().filter(|used| used.fraction >= NOTABLE_USE);
    let uses = uses.map(|used| format!("{} {}", used.unit.label(), percent(used.fraction)));
    section.fact("of the peak", Vec::from_iter(uses).join(", "));
    let dram = evidence.counters.and_then(|counters| counters.dram_bytes_per_second);
    section.known("DRAM", dram, |rate| format!("{}, by the card's counters", bandwidth(rate)));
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
                    let is_bound = evidence
                        .use_of(DeviceUnit::Dram)
                        .is_some_and(|share| share < LEAST_DRAM_SHARE);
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
