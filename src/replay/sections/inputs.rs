//! The launch's buffers, sizes and arguments.

use crate::replay::buffers::{BufferReport, Stage};
use crate::replay::element::number_text;
use crate::replay::report::Report;
use crate::replay::tuning::sizes_text;
use crate::replay::value_statistics::Statistics;
use crate::report::{Document, Tone};
use crate::units::{self, bytes, percent, plural};

pub fn buffers(report: &Report) -> Document {
    let mut section = Document::new("Buffers");
    for buffer in report.notable_buffers() {
        let mut lines = vec![buffer_summary(buffer)];
        let stages = [
            (if buffer.changed_bytes > 0 { "before:   " } else { "" }, Stage::Before, true),
            ("after:    ", Stage::After, buffer.changed_bytes > 0),
            ("replayed: ", Stage::Replayed, buffer.difference.is_some()),
        ];
        for (name, stage, _) in stages.into_iter().filter(|it| it.2) {
            lines.extend(
                buffer.statistics(stage).map(|values| format!("{name}{}", statistics_text(values))),
            );
        }
        section.fact(&buffer.name, lines.join("\n"));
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
    let range = match [statistics.min, statistics.max, statistics.mean]
        .map(|figure| figure.map(number_text))
    {
        [Some(min), ..] if statistics.min == statistics.max => Some(format!(
            "{} {min}",
            if statistics.nans + statistics.infinities > 0 { "the rest" } else { "all" }
        )),
        [Some(min), Some(max), Some(mean)] => Some(format!("{min} to {max}, mean {mean}")),
        _ => None,
    };
    let counts =
        [(statistics.nans, "NaN", "NaNs"), (statistics.infinities, "infinity", "infinities")];
    let counts = counts
        .into_iter()
        .filter(|count| count.0 > 0)
        .map(|(count, one, many)| plural(count, one, many));
    // The counts come first, since a narrow screen cuts the end.
    counts.chain(range).collect::<Vec<_>>().join(", ")
}

pub fn launch(report: &Report) -> Document {
    let (mut section, captured) = (Document::new("Launch"), &report.captured);
    let number = captured
        .launch
        .map(|number| format!(", launch {}", units::grouped(number)))
        .unwrap_or_default();
    section.facts(
        Tone::Plain,
        "program",
        (!captured.command.is_empty()).then(|| format!("{}{number}", captured.command)),
    );
    let local = report.grid.local.as_deref().map_or("left to the driver".to_owned(), sizes_text);
    section.fact("sizes", format!("global {}, local {local}", sizes_text(&report.grid.global)));
    section.fact("options", report.options.trim());
    for argument in &report.arguments {
        let type_name =
            argument.type_name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        section.fact(&argument.name, format!("{type_name}{}", argument.value));
    }
    section
}
