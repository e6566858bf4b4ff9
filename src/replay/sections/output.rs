//! Whether the output matches, and where and by how much it does not.

use crate::replay::buffers::BufferReport;
use crate::replay::comparison::{Difference, DifferingValue};
use crate::replay::element::number_text;
use crate::replay::matching;
use crate::replay::report::Report;
use crate::report::{Document, Tone};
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

/// How the output compares with the captured one.
pub(super) fn agreement(report: &Report) -> Option<(Tone, String)> {
    let how = match match_caveat(report) {
        "" if report.buffers.iter().all(|buffer| buffer.difference.is_none()) => " exactly",
        "" => ", within its tolerance",
        caveat => caveat,
    };
    Some(match report.matches? {
        true => (match_tone(report), format!("matches the captured one{how}")),
        false => (Tone::Bad, "differs from the captured one".to_owned()),
    })
}

pub(super) fn add_rows(section: &mut Document, report: &Report) {
    let Some((tone, agreement)) = agreement(report) else { return };
    section.toned_fact(tone, "output", agreement);
    for buffer in &report.buffers {
        let tone = match buffer.tolerance.is_loose {
            _ if !buffer.matches() => Tone::Bad,
            true => Tone::Warning,
            false => Tone::Plain,
        };
        let text = match &buffer.difference {
            Some(difference) => Some(difference_text(buffer, difference)),
            None => tolerance_text(buffer).filter(|_| buffer.tolerance.is_loose),
        };
        text.into_iter().for_each(|text| section.toned_fact(tone, &buffer.name, text));
    }
    notes(report).for_each(|note| section.toned_fact(Tone::Warning, "note", note));
}

fn difference_text(buffer: &BufferReport, difference: &Difference) -> String {
    let (count, max_error) = match buffer.matches() {
        true => (difference.values, difference.max_error),
        false => (difference.beyond_tolerance, difference.max_failing_error),
    };
    let mut text = format!(
        "{} of {} differ, by up to {}",
        grouped(count),
        plural(buffer.count() as u64, "value", "values"),
        number_text(max_error)
    );
    text.extend(tolerance_text(buffer).map(|tolerance| format!("; {tolerance}")));
    if difference.stray_values > 0 && !buffer.matches() {
        let count = grouped(difference.stray_values);
        text += &format!("\n{count} of them where the captured launch changed nothing");
    }
    if difference.unwritten_values > 0 {
        let count = grouped(difference.unwritten_values);
        text += &format!("\n{count} of them not written: unchanged since before the launch");
    }
    let line = |title, value: &DifferingValue| {
        let place = buffer.index_text(value.index);
        format!("\n{title} at {place}: {}, captured as {}", value.replayed, value.captured)
    };
    if !buffer.matches() {
        text += &line("first", &difference.first);
    }
    if !(buffer.tolerance.is_any_order || buffer.tolerance.is_loose && buffer.matches()) {
        text += &line("worst", &difference.worst);
        text.extend(error_text(buffer, difference));
    }
    text
}

/// The worst value's error, with what it is a share of.
fn error_text(buffer: &BufferReport, difference: &Difference) -> Option<String> {
    let error = difference.worst.relative_error;
    let share = number_text(error);
    (buffer.takes_tolerance() && error.is_finite()).then(|| match difference.worst_floor {
        Some(floor) => format!(
            ", off by {}. A value this small is measured against {}, so that counts as {share}",
            number_text(error * floor),
            number_text(floor)
        ),
        None if error < 1.0 => format!(", off by {share} of its size"),
        None => format!(", off by {share} times its size"),
    })
}

fn tolerance_text(buffer: &BufferReport) -> Option<String> {
    let tolerance = &buffer.tolerance;
    if tolerance.is_any_order {
        return Some("its order varies from run to run".to_owned());
    }
    let share = tolerance.allowed.max(tolerance.relative);
    let limit =
        (share > 0.0).then(|| format!("the tolerance is {} of a value", number_text(share)));
    let noisy = match tolerance.unchecked_values() {
        0 => return limit,
        count if count >= buffer.count() => {
            return Some("it varies too much from run to run to be checked".to_owned());
        }
        count => plural(count as u64, "value varies", "values vary"),
    };
    let rest = limit.map(|limit| format!(", and elsewhere {limit}")).unwrap_or_default();
    let bound = if tolerance.unseen_noisy > 0 { "up to " } else { "" };
    Some(format!("{bound}{noisy} too much from run to run to be checked{rest}"))
}

fn notes(report: &Report) -> impl Iterator<Item = String> {
    let has_original_failed =
        report.change.as_ref().map(|change| change.original_matches == Some(false));
    let differs = report.matches == Some(false);
    let cause = match has_original_failed {
        Some(false) => None,
        _ if differs && report.captured.timing.was_overlapped => Some(OVERLAPPED),
        Some(true) => Some("The unchanged kernel does not match on this device either."),
        None => (differs && report.device.is_captured_device).then_some(UNCHANGED),
    };
    let rounding = matching::rounding_tolerance(&report.buffers)
        .map(|flag| format!("That is as small as rounding. --tolerance {flag} accepts it."));
    cause.map(str::to_owned).into_iter().chain(rounding)
}
