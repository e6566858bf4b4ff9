//! A whole snapshot as text to paste into a bug.

use std::io::{self, Write};

use super::table::{Align, TextTable};
use super::{bench_report, summary};
use crate::model::{Rank, Snapshot, text};
use crate::units;

/// A large job is summarized by its slowest few ranks and its fastest.
const SLOWEST_RANKS_SHOWN: usize = 8;

pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let host = &snapshot.host;
    let memory = host.memory_bytes.map(units::bytes);
    let facts = [&host.name, &host.os, &host.kernel, &host.cpu, &memory];
    let facts: Vec<&str> = facts.into_iter().flatten().map(String::as_str).collect();
    let taken = snapshot.taken_at.as_deref().unwrap_or(units::UNKNOWN);
    writeln!(out, "{}", text::line(&format!("cltop {}, {taken}", snapshot.cltop_version)))?;
    writeln!(out, "Host: {}\n", text::line(&facts.join(", ")))?;
    devices(out, snapshot)?;
    for problem in &snapshot.problems {
        writeln!(
            out,
            "{}",
            text::line(&format!("Problem: {}: {}", problem.source, problem.message))
        )?;
    }
    ranks(out, &snapshot.ranks)?;
    summary::write_programs(out, snapshot)?;
    super::steps::write(out, snapshot)?;
    super::findings::write(out, snapshot)?;
    // A traced run carries the device's cached baseline, which is not worth printing by itself.
    if snapshot.measured().next().is_none() {
        return Ok(());
    }
    writeln!(out)?;
    bench_report::write(out, snapshot, bench_report::ReportOptions::default())
}

fn devices(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let titles = ["ID", "DEVICE", "MEMORY", "PLATFORM", "DRIVER", "VERSION"];
    let mut table = TextTable::new(titles.map(|title| (title, Align::Left)));
    for device in &snapshot.devices {
        table.push([
            device.id.to_string(),
            device.name.clone(),
            units::or_unknown(device.global_memory_bytes, units::bytes),
            device.platform_name.clone(),
            device.driver_version.clone(),
            device.opencl_version.clone(),
        ]);
    }
    table.write(out)
}

fn ranks(out: &mut dyn Write, ranks: &[Rank]) -> io::Result<()> {
    let Some(verdict) = Rank::slowest_of(ranks) else { return Ok(()) };
    writeln!(out, "\n{}", text::line(&verdict))?;
    let mut table = TextTable::new([
        ("RANK", Align::Left),
        ("DEVICE TIME", Align::Right),
        ("WALL TIME", Align::Right),
        ("LAUNCHES", Align::Right),
        ("PEAK", Align::Right),
    ]);
    let (slowest, rest) = ranks.split_at(ranks.len().min(SLOWEST_RANKS_SHOWN));
    for rank in slowest.iter().chain(rest.last()) {
        table.push([
            rank.name(),
            rank.device_time_text(),
            units::or_unknown(rank.wall_ns, units::duration),
            units::grouped(rank.launches),
            units::bytes(rank.peak_bytes),
        ]);
    }
    table.write(out)?;
    match rest.len() {
        0 | 1 => Ok(()),
        unlisted => {
            writeln!(out, "The last row is the fastest; {} more lie between.", unlisted - 1)
        }
    }
}
