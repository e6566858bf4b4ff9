//! The words under a group's tables.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use super::distinct;
use crate::model::{BenchStatus, Benchmark, text};
use crate::units;

/// Each remark once, however many rows carry it.
pub fn write(out: &mut dyn Write, rows: &[&Benchmark]) -> io::Result<()> {
    let mut remarks: Vec<(String, Vec<&Benchmark>)> = Vec::new();
    let mut places = BTreeMap::new();
    for &row in rows {
        for remark in remarks_of(row) {
            let place = *places.entry(remark.clone()).or_insert_with(|| {
                remarks.push((remark, Vec::new()));
                remarks.len() - 1
            });
            remarks[place].1.push(row);
        }
    }
    for (remark, rows) in remarks {
        writeln!(out, "  {}", text::line(&format!("{}: {remark}", subject(&rows))))?;
    }
    Ok(())
}

fn remarks_of(row: &Benchmark) -> Vec<String> {
    let mut remarks: Vec<_> = row.notes().map(str::to_owned).collect();
    // A sweep's rows are not listed one by one, so their status is said here.
    if row.size_bytes.is_some() && row.status != BenchStatus::Ok {
        remarks = vec![format!("{}: {}", row.status.name(), remarks.join("; "))];
    }
    if row.cached {
        let day = row.measured_at.as_deref().and_then(|time| time.split('T').next());
        remarks.push(format!("from an earlier run ({})", day.unwrap_or(units::UNKNOWN)));
    }
    remarks
}

/// `transfer.copy at 4 B to 16 KiB`, or `launch.empty.queued and 2 more`.
fn subject(rows: &[&Benchmark]) -> String {
    let names = distinct(rows.iter().map(|row| row.name.as_str()));
    let sizes: BTreeSet<_> = rows.iter().filter_map(|row| row.size_bytes).collect();
    let sizes: Vec<_> = sizes.into_iter().map(units::bytes).collect();
    match (&names[..], &sizes[..]) {
        ([name], [size]) => format!("{name} at {size}"),
        ([name], [first, .., last]) => format!("{name} at {first} to {last}"),
        ([first, others @ ..], _) if others.len() > 1 => {
            format!("{first} and {} more", others.len())
        }
        _ => names.join(" and "),
    }
}

pub fn explain(out: &mut dyn Write, rows: &[&Benchmark]) -> io::Result<()> {
    let explained = rows.iter().filter_map(|row| Some((row.name.as_str(), row.explanation()?)));
    for alike in distinct(explained).chunk_by(|one, next| one.1 == next.1) {
        let names: Vec<_> = alike.iter().map(|&(name, _)| name).collect();
        writeln!(out, "\n  {}\n    {}", text::line(&names.join(", ")), alike[0].1)?;
    }
    Ok(())
}
