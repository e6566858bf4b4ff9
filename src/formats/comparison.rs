//! What `cltop diff` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::table::{Align, TextTable};
use crate::analysis::diff::{Change, ChangeVerdict, ComparedItem, Comparison};
use crate::model::text;
use crate::units;

#[derive(Serialize)]
struct DiffFile<'a> {
    format: &'static str,
    version: u64,
    fail_above_percent: Option<f64>,
    gate_tripped: bool,
    #[serde(flatten)]
    comparison: &'a Comparison,
}

pub fn write_json(
    out: &mut dyn Write,
    comparison: &Comparison,
    fail_above_percent: Option<f64>,
    gate_tripped: bool,
) -> io::Result<()> {
    let file =
        DiffFile { format: "cltop-diff", version: 1, fail_above_percent, gate_tripped, comparison };
    serde_json::to_writer_pretty(&mut *out, &file)?;
    writeln!(out)
}

pub fn write_text(out: &mut dyn Write, comparison: &Comparison) -> io::Result<()> {
    for change in &comparison.setup {
        let [old, new] =
            [&change.old, &change.new].map(|side| text::line(side.as_deref().unwrap_or("none")));
        writeln!(out, "The {} changed: {old} → {new}", change.what)?;
    }
    let caveats = comparison.caveats();
    caveats.iter().try_for_each(|caveat| writeln!(out, "{caveat}"))?;
    if !comparison.setup.is_empty() || !caveats.is_empty() {
        writeln!(out)?;
    }
    let names_devices = comparison.spans_devices();
    let mut table = TextTable::new([
        ("", Align::Left),
        ("", Align::Left),
        ("OLD", Align::Right),
        ("NEW", Align::Right),
        ("RATIO", Align::Right),
        ("RANGE", Align::Right),
        ("VERDICT", Align::Left),
    ]);
    for change in &comparison.changes {
        table.push([
            change.item.label(names_devices),
            change.metric.name().to_owned(),
            change.text(change.old),
            change.text(change.new),
            format!("{}×", units::number(change.ratio)),
            change.range_text(),
            verdict(change),
        ]);
    }
    table.write(out)?;
    for (title, items) in [
        ("Failed in the new run", &comparison.failed),
        ("Appeared", &comparison.appeared),
        ("Vanished", &comparison.vanished),
        ("Not compared, for want of a reliable figure", &comparison.not_compared),
    ] {
        list(out, title, items, names_devices)?;
    }
    writeln!(out, "\n{}", comparison.conclusion())
}

fn verdict(change: &Change) -> String {
    let count = match (change.verdict, change.count_change()) {
        (ChangeVerdict::Worse | ChangeVerdict::Better, Some(counts)) => format!(" ({counts})"),
        _ => String::new(),
    };
    format!("{}{count}", change.verdict_text())
}

fn list(
    out: &mut dyn Write,
    title: &str,
    items: &[ComparedItem],
    names_devices: bool,
) -> io::Result<()> {
    if !items.is_empty() {
        writeln!(out, "\n{title}:")?;
    }
    items.iter().try_for_each(|item| writeln!(out, "  {}", text::line(&item.label(names_devices))))
}
