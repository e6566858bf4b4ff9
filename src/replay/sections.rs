//! A report in words, for the screen and for standard output alike.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::buffers::{BufferReport, Stage};
use super::element::number_text;
use super::evidence::Evidence;
use super::report::{Change, Report};
use super::runner::Speedup;
use super::statistics::Statistics;
use super::tuning::{Trial, sizes_text};
use crate::model::{Clock, Unit, text};
use crate::units::{self, bandwidth, bytes, duration, or_unknown, percent, plural};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

/// It is left out if it has no rows.
#[derive(Debug, Clone)]
pub struct Section {
    pub heading: String,
    /// A row without a label is a paragraph.
    pub rows: Vec<(String, Tone, String)>,
}

impl Section {
    fn new(heading: &str) -> Self {
        Self { heading: heading.to_owned(), rows: Vec::new() }
    }

    fn toned(&mut self, label: &str, tone: Tone, text: impl Into<String>) {
        self.rows.push((label.to_owned(), tone, text.into()));
    }

    fn add(&mut self, label: &str, text: impl Into<String>) {
        self.toned(label, Tone::Plain, text);
    }

    /// Adds the row if there is a value.
    fn known<T>(&mut self, label: &str, value: Option<T>, format: impl FnOnce(T) -> String) {
        self.rows.extend(value.map(|value| (label.to_owned(), Tone::Plain, format(value))));
    }
}

pub fn write(out: &mut dyn Write, sections: &[Section]) -> io::Result<()> {
    for Section { heading, rows } in sections.iter().filter(|it| !it.rows.is_empty()) {
        writeln!(out, "\n{}", text::line(heading))?;
        let width = rows.iter().map(|row| text::line(&row.0).width()).max().unwrap_or(0);
        for (label, _, value) in rows {
            let mut label = text::line(label);
            let indent = if label.is_empty() { 0 } else { width + 2 };
            for line in text::lines(value).lines() {
                writeln!(out, "  {label}{}{line}", " ".repeat(indent - label.width()))?;
                label.clear();
            }
        }
    }
    Ok(())
}

pub fn title(report: &Report) -> String {
    text::line(&format!("{} on {} {}", report.kernel, report.device.id, report.device.name))
}

pub fn verdict(report: &Report) -> Section {
    let mut section = Section::new(report.verdict.title());
    if report.error.is_none() && !report.verdict.reason.is_empty() {
        section.add("", &report.verdict.reason);
    }
    report.verdict.advice.iter().for_each(|advice| section.add("try", advice));
    section
}

/// Whether it ran, whether it matches, and how fast it is.
pub fn result(report: &Report) -> Section {
    let mut section = Section::new("Result");
    if let Some(error) = &report.error {
        section.toned("failed", Tone::Bad, error);
    }
    output_rows(&mut section, report);
    if let Some(change @ Change { speedup: Some(speedup), original_median_ns: Some(old), .. }) =
        &report.change
    {
        let times = format!("{} → {}", duration(*old), or_unknown(report.median_ns, duration));
        let text = format!("{}: {times}, with {}", speedup_text(*speedup), change.description);
        section.toned("change", speedup_tone(*speedup, report.matches), text);
    }
    section.known("time", report.time, |time| {
        let clock = if time.clock == Clock::Host { ", on the host's clock" } else { "" };
        let runs = plural(time.runs, "run", "runs");
        format!(
            "{} ±{:.1}%, the median of {runs}{clock}",
            duration(time.median_ns),
            time.uncertainty * 100.0
        )
    });
    section.known(
        "traced",
        report.captured.traced_ns().filter(|_| report.time.is_some()),
        |traced| {
            format!(
                "{}{}",
                duration(traced),
                report.time_note.as_ref().map(|it| format!(". {it}")).unwrap_or_default()
            )
        },
    );
    report.notes.iter().for_each(|note| section.toned("note", Tone::Warning, note));
    section
}

fn output_rows(section: &mut Section, report: &Report) {
    let differing = || report.buffers.iter().filter_map(|it| Some((it, it.difference.as_ref()?)));
    match report.matches {
        None => return,
        Some(false) => section.toned("output", Tone::Bad, "differs from the captured one"),
        Some(true) if differing().next().is_none() => {
            section.toned("output", Tone::Good, "matches the captured one exactly")
        }
        Some(true) => {
            section.toned("output", Tone::Good, "matches the captured one, within its tolerance")
        }
    }
    for buffer in &report.buffers {
        let tolerance = match buffer.tolerance {
            it if it.is_any_order => "its order varies from run to run".to_owned(),
            it if it.is_loose => "it varies too much from run to run to be checked".to_owned(),
            it if it.absolute > 0.0 => format!("the tolerance is {}", number_text(it.absolute)),
            _ => String::new(),
        };
        let tone = if buffer.tolerance.is_loose { Tone::Warning } else { Tone::Plain };
        let Some(difference) = &buffer.difference else {
            if tone == Tone::Warning {
                section.toned(&buffer.name, tone, tolerance);
            }
            continue;
        };
        let (first, error) = (&difference.first, number_text(difference.max_error));
        let count = if buffer.matches() { difference.values } else { difference.beyond_tolerance };
        let mut text = format!(
            "{} of {} differ, by up to {error}",
            units::grouped(count),
            plural(buffer.count() as u64, "value", "values")
        );
        if difference.max_relative_error.is_finite() {
            text += &format!(" ({} of the largest)", number_text(difference.max_relative_error));
        }
        if !tolerance.is_empty() {
            text += &format!("; {tolerance}");
        }
        if !buffer.matches() {
            text += &format!(
                "\nfirst at {}: {}, captured as {}",
                buffer.place(first.index),
                first.replayed,
                first.captured
            );
        }
        section.toned(&buffer.name, if buffer.matches() { tone } else { Tone::Bad }, text);
    }
    if report.change.as_ref().is_some_and(|it| it.original_matches == Some(false)) {
        section.toned(
            "note",
            Tone::Warning,
            "The unchanged kernel does not match on this device either.",
        );
    }
    // Four digits are more than a mistake keeps, and fewer than reordered rounding does.
    let worst =
        differing().filter(|it| !it.0.matches()).map(|it| it.1.max_relative_error).reduce(f64::max);
    if let Some(worst) = worst.filter(|&it| {
        it < 1e-4 && differing().all(|it| it.0.matches() || it.0.element.scalar.is_float())
    }) {
        let allowed = 10f64.powf(worst.log10().floor() + 1.0);
        section.toned(
            "note",
            Tone::Warning,
            format!("That is as small as rounding. --tolerance {allowed:.0e} accepts it."),
        );
    }
}

fn speedup_text(speedup: Speedup) -> String {
    let (factor, word) = match speedup {
        it if it.is_faster() => (it.ratio, "faster"),
        it if it.is_slower() => (1.0 / it.ratio, "slower"),
        it => (it.ratio, "as fast, no clear change"),
    };
    format!("{factor:.2}× ±{:.2} {word}", factor * speedup.uncertainty)
}

fn speedup_tone(speedup: Speedup, matches: Option<bool>) -> Tone {
    match speedup {
        it if it.is_faster() && matches == Some(true) => Tone::Good,
        it if it.is_slower() => Tone::Warning,
        _ => Tone::Plain,
    }
}

pub fn faults(report: &Report) -> Section {
    let mut section = Section::new("Oclgrind's findings");
    for fault in &report.faults {
        let times = if fault.count > 1 {
            format!(", {} times", units::grouped(fault.count))
        } else {
            String::new()
        };
        section.toned("", Tone::Bad, format!("{}{times}", fault.message));
        for place in &fault.places {
            let label = place
                .file
                .as_ref()
                .map_or(format!("line {}", place.line), |file| format!("{file}:{}", place.line));
            section.add(&label, format!("{}\n{}", place.code, place.entity));
        }
    }
    if report.faults.is_empty() && report.error.is_none() && report.time.is_none() {
        section.toned("", Tone::Good, "No bad access and no race.");
    }
    section
}

pub fn evidence(report: &Report) -> Section {
    let mut section = Section::new("Evidence");
    let Some(evidence) = &report.evidence else { return section };
    let (resources, footprint) = (&evidence.resources, evidence.footprint);
    let groups = evidence
        .work_groups
        .map_or("groups that the driver sizes".to_owned(), |it| plural(it, "group", "groups"));
    let units = plural(evidence.compute_units, "compute unit", "compute units");
    section.add(
        "work",
        format!("{} in {groups}, on {units}", plural(evidence.work_items, "item", "items")),
    );
    section.add(
        "registers",
        format!(
            "{}, spilling {}",
            or_unknown(resources.registers, units::grouped),
            or_unknown(resources.spill_bytes, bytes)
        ),
    );
    let [private, local] = [resources.private_memory_bytes, resources.local_memory_bytes]
        .map(|it| or_unknown(it, bytes));
    section.add("memory", format!("{private} private, {local} local"));
    let possible = evidence.occupancy.map(|it| {
        let limiter = it.limiter.map(|it| format!(", limited by {}", it.name()));
        format!("{} possible{}", percent(it.fraction), limiter.unwrap_or_default())
    });
    let achieved =
        evidence.counters.map(|it| format!("{} achieved", percent(it.occupancy_fraction)));
    let occupancy = achieved.into_iter().chain(possible).reduce(|a, b| format!("{a}, {b}"));
    section.add("occupancy", or_unknown(occupancy, |it| it));
    section.add(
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

fn traffic_rows(section: &mut Section, evidence: &Evidence) {
    let peak = or_unknown(evidence.peaks.bytes_per_second, bandwidth);
    let rates = match evidence.single_pass_rates().map(bandwidth) {
        [least, most] if least == most => least,
        [least, most] => format!("{least} to {most}"),
    };
    section.add(
        if evidence.can_touch_all() { "one pass" } else { "its writes" },
        format!("{rates}; the peak is {peak}"),
    );
    if let Some((counters, share)) = evidence.counters.zip(evidence.dram_share()) {
        section.add(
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
        section.add("arithmetic", format!("FP32 {fp32}, FP64 {fp64}, integer {integer}"));
    }
    let flops = |rate: f64| Unit::Gflops.text(rate / 1e9);
    section.known(
        "roofline",
        evidence.flops().zip(evidence.peaks.bytes_per_second),
        |((name, roof, _), slope)| {
            let ridge = format!(
                "the {name} roof of {} starts at {}",
                flops(roof),
                units::number(roof / slope)
            );
            match evidence.roofline_point() {
                Some((intensity, rate)) => {
                    format!("~{} at ~{} FLOP/B; {ridge}", flops(rate), units::number(intensity))
                }
                None => format!("its FLOP/B is unknown; {ridge}"),
            }
        },
    );
}

pub fn buffers(report: &Report) -> Section {
    let mut section = Section::new("Buffers");
    for buffer in report.notable_buffers() {
        let mut lines = vec![buffer_summary(buffer)];
        let stages = [
            (if buffer.changed_bytes > 0 { "before:   " } else { "" }, Stage::Before, true),
            ("after:    ", Stage::After, buffer.changed_bytes > 0),
            ("replayed: ", Stage::Replayed, buffer.difference.is_some()),
        ];
        for (name, stage, _) in stages.into_iter().filter(|it| it.2) {
            lines.extend(
                buffer.statistics(stage).map(|it| format!("{name}{}", statistics_text(it))),
            );
        }
        section.add(&buffer.name, lines.join("\n"));
    }
    section
}

fn buffer_summary(buffer: &BufferReport) -> String {
    let changed = match buffer.changed_bytes {
        0 => "unchanged".to_owned(),
        changed => format!("{} changed", percent(changed as f64 / buffer.bytes as f64)),
    };
    let aliases = if buffer.aliases.is_empty() {
        String::new()
    } else {
        format!(", shared with {}", buffer.aliases.join(", "))
    };
    format!("{} of {}, {changed}{aliases}", bytes(buffer.bytes), buffer.type_name)
}

pub fn statistics_text(statistics: &Statistics) -> String {
    let range =
        match [statistics.min, statistics.max, statistics.mean].map(|it| it.map(number_text)) {
            [Some(min), ..] if statistics.min == statistics.max => Some(format!("all {min}")),
            [Some(min), Some(max), Some(mean)] => Some(format!("{min} to {max}, mean {mean}")),
            _ => None,
        };
    let counts =
        [(statistics.nans, "NaN", "NaNs"), (statistics.infinities, "infinity", "infinities")];
    let counts =
        counts.into_iter().filter(|it| it.0 > 0).map(|(count, one, many)| plural(count, one, many));
    range.into_iter().chain(counts).collect::<Vec<_>>().join(", ")
}

pub fn launch(report: &Report) -> Section {
    let (mut section, captured) = (Section::new("Launch"), &report.captured);
    let number =
        captured.launch.map(|it| format!(", launch {}", units::grouped(it))).unwrap_or_default();
    section.known("program", Some(&captured.command).filter(|it| !it.is_empty()), |it| {
        format!("{it}{number}")
    });
    let local = report.grid.local.as_deref().map_or("left to the driver".to_owned(), sizes_text);
    section.add("sizes", format!("global {}, local {local}", sizes_text(&report.grid.global)));
    section.known(
        "options",
        Some(report.options.trim()).filter(|it| !it.is_empty()),
        str::to_owned,
    );
    for argument in &report.arguments {
        let type_name = argument.type_name.as_ref().map(|it| format!("{it}: ")).unwrap_or_default();
        section.add(&argument.name, format!("{type_name}{}", argument.value));
    }
    section
}

/// The newest first.
pub fn history(report: &Report) -> Section {
    let mut section = Section::new("Your changes");
    for change in report.history.iter().rev() {
        let speed = change.speedup.map_or(String::new(), |it| {
            format!("{}, {}, ", or_unknown(change.median_ns, duration), speedup_text(it))
        });
        let (tone, outcome) = match change.matches {
            Some(true) => (
                change.speedup.map_or(Tone::Plain, |it| speedup_tone(it, change.matches)),
                "matches",
            ),
            Some(false) => (Tone::Bad, "differs"),
            None => (Tone::Warning, "no output to compare"),
        };
        section.toned(&change.at, tone, format!("{speed}{outcome}"));
    }
    section
}

pub fn tuning(report: &Report) -> [Section; 3] {
    let [mut best, mut trials, mut loosened] =
        ["Tuning", "Trials", "With looser arithmetic, not recommended unseen"].map(Section::new);
    let Some(tuning) = &report.tuning else { return [best, trials, loosened] };
    match &tuning.best {
        Some(found) if found.changes.is_empty() => {
            best.add("best", "nothing that matches is clearly faster")
        }
        Some(found) => best.toned(
            "best",
            Tone::Good,
            format!(
                "{}: {}, and it matches",
                found.changes.join(" and "),
                speedup_text(found.speedup)
            ),
        ),
        None => {}
    }
    best.known("size", tuning.fixed_size_reason, |reason| format!("left alone: {reason}"));
    tuning.trials.iter().for_each(|trial| trial_row(&mut trials, trial, false));
    tuning.loosened.iter().for_each(|trial| trial_row(&mut loosened, trial, true));
    [best, trials, loosened]
}

fn trial_row(section: &mut Section, trial: &Trial, shows_error: bool) {
    let error = match trial.max_relative_error {
        Some(0.0) if shows_error => "; the same output".to_owned(),
        Some(error) if shows_error => {
            format!("; error {} of the largest value", number_text(error))
        }
        _ => String::new(),
    };
    let (tone, text) = match (&trial.error, trial.median_ns.zip(trial.speedup)) {
        (Some(why), _) => (Tone::Warning, why.lines().next().unwrap_or_default().to_owned()),
        (_, Some((time, speedup))) => (
            speedup_tone(speedup, trial.matches),
            format!("{:>7}  {}{error}", duration(time), speedup_text(speedup)),
        ),
        _ => (Tone::Bad, "the output differs".to_owned()),
    };
    section.toned(&trial.change, tone, text);
}
