//! Whether the kernel ran, matched and was faster, and what Oclgrind found.

use super::changes::{speedup_text, speedup_tone};
use super::{Section, Tone};
use crate::model::Clock;
use crate::replay::element::number_text;
use crate::replay::matching;
use crate::replay::report::{Change, Report};
use crate::units::{self, duration, or_unknown, plural};

const OVERLAPPED: &str = "Other commands ran during the capture, and may have written this memory. \
    Capture a launch that runs alone.";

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

pub(super) fn match_tone(report: &Report) -> Tone {
    if matching::has_unchecked(&report.buffers) { Tone::Warning } else { Tone::Good }
}

pub(super) fn match_caveat(report: &Report) -> &'static str {
    if matching::has_unchecked(&report.buffers) { ", where it can be checked" } else { "" }
}

fn output_rows(section: &mut Section, report: &Report) {
    let differing = || report.buffers.iter().filter_map(|it| Some((it, it.difference.as_ref()?)));
    match report.matches {
        None => return,
        Some(false) => section.toned("output", Tone::Bad, "differs from the captured one"),
        Some(true) if matching::has_unchecked(&report.buffers) => section.toned(
            "output",
            Tone::Warning,
            format!("matches the captured one{}", match_caveat(report)),
        ),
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
                buffer.index_text(first.index),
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
    let is_unchanged = report.change.as_ref().is_none_or(|it| it.original_matches == Some(false));
    if report.matches == Some(false) && is_unchanged && report.captured.timing.was_overlapped {
        section.toned("note", Tone::Warning, OVERLAPPED);
    } else if report.matches == Some(false)
        && report.change.is_none()
        && report.device.is_captured_device
    {
        section.toned("note", Tone::Warning, "Nothing was changed, so the kernel may have a race, or read memory that is not its own. -d oclgrind finds both.");
    }
    // Reordered arithmetic usually keeps four significant digits, and a bug usually does not.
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
            // A `#line` may give a long path from the program's build.
            let name = place.file.as_deref().and_then(|file| file.rsplit('/').next());
            let label = name
                .map_or(format!("line {}", place.line), |name| format!("{name}:{}", place.line));
            section.add(&label, format!("{}\n{}", place.code, place.entity));
        }
    }
    if report.faults.is_empty() && report.error.is_none() && report.time.is_none() {
        let scope = if report.matches.is_none() { " in those two work-groups" } else { "" };
        section.toned("", Tone::Good, format!("No bad access and no race{scope}."));
    }
    section
}
