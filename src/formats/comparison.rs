//! What `cltop diff` prints.

use std::io::{self, Write};

use serde::Serialize;

use super::table::{Align, TextTable};
use crate::analysis::diff::{
    Change, ComparedItem, Comparison, FindingChange, GateOutcome, UnpairedItem,
};
use crate::model::text;
use crate::units;

#[derive(Serialize)]
struct DiffFile<'a> {
    format: &'static str,
    version: u64,
    fail_above_percent: Option<f64>,
    gate_tripped: bool,
    /// Why the gate does not pass, even if it has not tripped.
    cannot_judge: Option<&'a str>,
    #[serde(flatten)]
    comparison: &'a Comparison,
}

pub fn write_json(
    out: &mut dyn Write,
    comparison: &Comparison,
    fail_above_percent: Option<f64>,
    gate: &GateOutcome,
) -> io::Result<()> {
    let file = DiffFile {
        format: "cltop-diff",
        version: 1,
        fail_above_percent,
        gate_tripped: !gate.regressions.is_empty(),
        cannot_judge: gate.cannot_judge.as_deref(),
        comparison,
    };
    serde_json::to_writer_pretty(&mut *out, &file)?;
    writeln!(out)
}

const COLUMNS: [(&str, Align); 7] = [
    ("", Align::Left),
    ("", Align::Left),
    ("OLD", Align::Right),
    ("NEW", Align::Right),
    ("RATIO", Align::Right),
    ("RANGE", Align::Right),
    ("VERDICT", Align::Left),
];

const SIDE_BY_SIDE: &str = "A dominant kernel is in only one run. These two may not do the same work, so they get no verdict";

type Row = [String; COLUMNS.len()];

/// A comparison's parts, in the order in which both formats print them.
struct Report {
    headline: Option<String>,
    overall: Vec<Row>,
    findings: Vec<String>,
    notes: Vec<String>,
    /// A heading, and its rows.
    side_by_side: Option<[[String; 4]; 4]>,
    rows: Vec<Row>,
    folded: Vec<Row>,
    lists: Vec<(&'static str, Vec<String>)>,
}

impl Report {
    fn of(comparison: &Comparison, shows_all: bool) -> Self {
        let names_devices = comparison.spans_devices();
        let row = |change: &Change| row(change, names_devices);
        let (rows, folded): (Vec<_>, Vec<_>) =
            comparison.rows().partition(|it| shows_all || it.matters());
        let setup = comparison.setup.iter().map(|change| {
            let [old, new] = [&change.old, &change.new].map(|it| it.as_deref().unwrap_or("none"));
            format!("The {} changed: {old} → {new}", change.what)
        });
        let findings =
            [("gained", &comparison.findings_gained), ("lost", &comparison.findings_lost)];
        let findings = findings.into_iter().flat_map(|(how, findings)| {
            let line =
                move |it: &FindingChange| format!("Finding {how}, {}: {}", it.rule, it.message);
            findings.iter().map(line)
        });
        let label = |item: &ComparedItem| item.label(names_devices);
        let unpaired = |it: &UnpairedItem| {
            let cost = it.cost_text().map(|cost| format!(": {cost}"));
            label(&it.item) + &cost.unwrap_or_default()
        };
        let mut lists: Vec<(_, Vec<_>)> = vec![
            ("Failed in the new run", comparison.failed.iter().map(label).collect()),
            ("Appeared", comparison.appeared.iter().map(unpaired).collect()),
            ("Vanished", comparison.vanished.iter().map(unpaired).collect()),
            (
                "Not compared, for want of a reliable figure",
                comparison.not_compared.iter().map(label).collect(),
            ),
        ];
        lists.retain(|(_, items)| !items.is_empty());
        Self {
            headline: comparison.headline(),
            overall: comparison.overall.iter().map(row).collect(),
            findings: findings.collect(),
            notes: setup.chain(comparison.caveats()).chain(comparison.sensitivity()).collect(),
            side_by_side: comparison.side_by_side.as_ref().map(|it| it.rows(names_devices)),
            rows: rows.into_iter().map(row).collect(),
            folded: folded.into_iter().map(row).collect(),
            lists,
        }
    }

    fn folded_text(&self) -> String {
        format!(
            "{} with no clear change, or a negligible one",
            units::plural(self.folded.len() as u64, "row", "rows")
        )
    }
}

fn row(change: &Change, names_devices: bool) -> Row {
    let is_negligible = change.is_clear() && change.negligible;
    let counts = change.count_change().filter(|_| change.is_clear()).map(|it| format!(" ({it})"));
    [
        change.item.label(names_devices),
        change.metric_text().to_owned(),
        change.text(change.old),
        change.text(change.new),
        change.ratio_text(),
        change.range_text(),
        change.verdict_text()
            + &counts.unwrap_or_default()
            + if is_negligible { ", negligible" } else { "" },
    ]
}

pub fn write_text(out: &mut dyn Write, comparison: &Comparison, shows_all: bool) -> io::Result<()> {
    let report = Report::of(comparison, shows_all);
    let lines = |lines: &[String]| lines.iter().map(|it| text::line(it) + "\n").collect::<String>();
    let table = |rows: &[Row]| -> io::Result<String> {
        let (mut table, mut written) = (TextTable::new(COLUMNS), Vec::new());
        rows.iter().for_each(|row| table.push(row.clone()));
        table.write(&mut written)?;
        Ok(String::from_utf8_lossy(&written).into_owned())
    };
    let folded =
        (!report.folded.is_empty()).then(|| format!("{}; --all lists them.", report.folded_text()));
    let mut paragraphs = vec![
        lines(report.headline.as_slice()),
        table(&report.overall)? + &lines(&report.findings),
        lines(&report.notes),
        report.side_by_side.as_ref().map_or(Ok(String::new()), text_side_by_side)?,
        table(&report.rows)? + &lines(folded.as_slice()),
    ];
    for (title, items) in &report.lists {
        let items: Vec<_> = items.iter().map(|item| format!("  {item}")).collect();
        paragraphs.push(format!("{title}:\n{}", lines(&items)));
    }
    paragraphs.push(comparison.conclusion() + "\n");
    write_paragraphs(out, paragraphs)
}

/// GitHub's flavour.
pub fn write_markdown(
    out: &mut dyn Write,
    comparison: &Comparison,
    gate: &GateOutcome,
    shows_all: bool,
) -> io::Result<()> {
    let report = Report::of(comparison, shows_all);
    let titled = |title: &str, items: &[String]| match items {
        [] => String::new(),
        _ => format!("**{title}**\n\n{}", bullets(items)),
    };
    let mut paragraphs = vec![
        format!(
            "**{}**\n",
            report.headline.as_deref().map_or_else(|| comparison.conclusion(), escape)
        ),
        markdown_table(&report.overall),
        bullets(&[&report.findings[..], &report.notes].concat()),
        titled("The gate tripped", &gate.regressions),
        titled("The gate cannot judge", gate.cannot_judge.as_slice()),
        bullets(&gate.outweighed),
        report.side_by_side.as_ref().map(markdown_side_by_side).unwrap_or_default(),
        markdown_table(&report.rows),
    ];
    paragraphs.extend(report.lists.iter().map(|(title, items)| titled(title, items)));
    if !report.folded.is_empty() {
        let (summary, table) = (report.folded_text(), markdown_table(&report.folded));
        paragraphs.push(format!("<details><summary>{summary}</summary>\n\n{table}\n</details>\n"));
    }
    write_paragraphs(out, paragraphs)
}

fn text_side_by_side([heading, rows @ ..]: &[[String; 4]; 4]) -> io::Result<String> {
    let heading = heading.each_ref().map(|title| text::line(title));
    let mut columns = heading.each_ref().map(|title| (title.as_str(), Align::Right));
    columns[0].1 = Align::Left;
    let (mut table, mut written) = (TextTable::new(columns), Vec::new());
    rows.iter().for_each(|row| table.push(row.clone()));
    table.write(&mut written)?;
    Ok(format!("{SIDE_BY_SIDE}:\n{}", String::from_utf8_lossy(&written)))
}

fn markdown_side_by_side(rows: &[[String; 4]; 4]) -> String {
    let [heading, rows @ ..] = rows
        .each_ref()
        .map(|row| format!("| {} |\n", row.each_ref().map(|it| escape(it)).join(" | ")));
    format!("{SIDE_BY_SIDE}:\n\n{heading}|---|--:|--:|--:|\n{}", rows.concat())
}

fn write_paragraphs(out: &mut dyn Write, mut paragraphs: Vec<String>) -> io::Result<()> {
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    out.write_all(paragraphs.join("\n").as_bytes())
}

fn bullets(items: &[String]) -> String {
    items.iter().map(|item| format!("- {}\n", escape(item))).collect()
}

fn markdown_table(rows: &[Row]) -> String {
    let line = |[label, metric, figures @ ..]: &Row| {
        let name = escape(format!("{label} {metric}").trim_end());
        format!("| {name} | {} |\n", figures.each_ref().map(|it| escape(it)).join(" | "))
    };
    let header = "| | Old | New | Ratio | Range | Verdict |\n|---|--:|--:|--:|--:|---|\n";
    match rows {
        [] => String::new(),
        _ => header.to_owned() + &rows.iter().map(line).collect::<String>(),
    }
}

/// Names come from programs, and `~` would strike text through. A comment after `@` and `#` keeps
/// GitHub from making a mention or an issue's link of them.
fn escape(words: &str) -> String {
    let escaped = |symbol| match symbol {
        '@' | '#' => format!("\\{symbol}<!-- -->"),
        _ if "\\`*_[]<>|~&$".contains(symbol) => format!("\\{symbol}"),
        _ => symbol.to_string(),
    };
    text::line(words).chars().map(escaped).collect()
}
