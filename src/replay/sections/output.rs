//! Whether the output matches, and where and by how much it does not.

use super::{Section, Tone};
use crate::replay::buffers::BufferReport;
use crate::replay::comparison::{Difference, DifferingValue, Tolerance};
use crate::replay::element::number_text;
use crate::replay::matching;
use crate::replay::report::Report;
use crate::units::{grouped, plural};

const OVERLAPPED: &str = "Other commands ran during the capture, and may have written this memory. \
    Capture a launch that runs alone.";
const UNCHANGED: &str = "Nothing was changed, so the kernel may have a race, or read memory that \
    is not its own. -d oclgrind finds both.";

pub(super) fn match_tone(report: &Report) -> Tone {
    if matching::has_unchecked(&report.buffers) { Tone::Warning } else { Tone::Good }
}

pub(super) fn match_caveat(report: &Report) -> &'static str {
    if matching::has_unchecked(&report.buffers) { ", where it can be checked" } else { "" }
}

pub(super) fn add_rows(section: &mut Section, report: &Report) {
    let Some(matches) = report.matches else { return };
    let how = match match_caveat(report) {
        "" if report.buffers.iter().all(|it| it.difference.is_none()) => " exactly",
        "" => ", within its tolerance",
        caveat => caveat,
    };
    match matches {
        true => {
            section.toned("output", match_tone(report), format!("matches the captured one{how}"))
        }
        false => section.toned("output", Tone::Bad, "differs from the captured one"),
    }
    for buffer in &report.buffers {
        let tone = match buffer.tolerance.is_loose {
            _ if !buffer.matches() => Tone::Bad,
            true => Tone::Warning,
            false => Tone::Plain,
        };
        let text = match &buffer.difference {
            Some(difference) => Some(difference_text(buffer, difference)),
            None => tolerance_text(buffer.tolerance).filter(|_| buffer.tolerance.is_loose),
        };
        text.into_iter().for_each(|text| section.toned(&buffer.name, tone, text));
    }
    notes(report).for_each(|note| section.toned("note", Tone::Warning, note));
}

fn difference_text(buffer: &BufferReport, difference: &Difference) -> String {
    let count = if buffer.matches() { difference.values } else { difference.beyond_tolerance };
    let mut text = format!(
        "{} of {} differ, by up to {}",
        grouped(count),
        plural(buffer.count() as u64, "value", "values"),
        number_text(difference.max_error)
    );
    text.extend(tolerance_text(buffer.tolerance).map(|it| format!("; {it}")));
    if difference.stray_values > 0 && !buffer.matches() {
        let count = grouped(difference.stray_values);
        text += &format!("\n{count} of them where the captured launch changed nothing");
    }
    let line = |title, value: &DifferingValue| {
        let place = buffer.index_text(value.index);
        format!("\n{title} at {place}: {}, captured as {}", value.replayed, value.captured)
    };
    if !buffer.matches() {
        text += &line("first", &difference.first);
    }
    if !buffer.tolerance.is_any_order && !buffer.tolerance.is_loose {
        text += &line("worst", &difference.worst);
        text.extend(error_text(buffer, difference));
    }
    text
}

/// The worst value's error, with what it is a share of.
fn error_text(buffer: &BufferReport, difference: &Difference) -> Option<String> {
    let Difference { worst, floor, .. } = difference;
    let size = match difference.is_worst_below_floor {
        true => format!("the floor, {}", number_text(*floor)),
        false => "its size".to_owned(),
    };
    let error = worst.relative_error;
    (buffer.takes_tolerance() && error.is_finite()).then(|| {
        let word = if error < 1.0 { "of" } else { "times" };
        format!(", off by {} {word} {size}", number_text(error))
    })
}

fn tolerance_text(tolerance: Tolerance) -> Option<String> {
    Some(match tolerance {
        it if it.is_any_order => "its order varies from run to run".to_owned(),
        it if it.is_loose => "it varies too much from run to run to be checked".to_owned(),
        it => {
            let share = Some(it.allowed.max(it.relative)).filter(|&share| share > 0.0)?;
            format!("the tolerance is {} of a value", number_text(share))
        }
    })
}

fn notes(report: &Report) -> impl Iterator<Item = String> {
    let has_original_failed = report.change.as_ref().map(|it| it.original_matches == Some(false));
    let differs = report.matches == Some(false);
    let cause = match has_original_failed {
        Some(false) => None,
        _ if differs && report.captured.timing.was_overlapped => Some(OVERLAPPED),
        Some(true) => Some("The unchanged kernel does not match on this device either."),
        None => (differs && report.device.is_captured_device).then_some(UNCHANGED),
    };
    let rounding = matching::rounding_tolerance(&report.buffers)
        .map(|share| format!("That is as small as rounding. --tolerance {share:.0e} accepts it."));
    cause.map(str::to_owned).into_iter().chain(rounding)
}
