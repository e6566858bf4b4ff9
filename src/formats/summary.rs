//! What traced programs did, as text, with the costliest first.

use std::cmp::Reverse;
use std::io::{self, Write};

use nix::sys::signal::Signal;

use super::table::{Align, TextTable};
use super::{findings, steps};
use crate::analysis::agreement;
use crate::analysis::suspect_command;
use crate::analysis::wall_time::{self, WallTime};
use crate::model::{
    BuildTime, BusyDoubt, Ending, Kernel, NOT_ATTACHED, Nanos, Process, Role, Snapshot, Transfer,
    text,
};
use crate::units::{self, duration, estimate, grouped, or_unknown, plural};

/// A saved snapshot has the rest.
const PROCESSES_SHOWN: usize = 8;
const ROWS_SHOWN: usize = 20;

/// The programs, the findings, and then the problems.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    write_programs(out, snapshot)?;
    findings::write(out, snapshot)?;
    // `NOT_ATTACHED` is already among the findings.
    for problem in snapshot.problems.iter().filter(|problem| problem.source != NOT_ATTACHED) {
        line(out, &format!("cltop: {}: {}", problem.source, problem.message))?;
        problem.fix.iter().try_for_each(|fix| line(out, &format!("  {fix}")))?;
    }
    Ok(())
}

pub fn write_programs(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let traced = snapshot.processes.iter().filter(|process| process.role == Role::Traced);
    let mut processes: Vec<_> = traced.collect();
    if processes.is_empty() {
        return Ok(());
    }
    processes.sort_by_key(|process| {
        let has_died = !matches!(
            process.ending,
            None | Some(Ending::Detached | Ending::Exited { status: Some(0) })
        );
        Reverse((has_died, lifetime(snapshot, process)))
    });
    for process in processes.iter().take(PROCESSES_SHOWN) {
        describe(out, snapshot, process)?;
    }
    remainder(out, processes.len(), PROCESSES_SHOWN, "processes")?;
    kernels(out, snapshot)?;
    transfers(out, snapshot)?;
    if snapshot.dropped_records > 0 {
        let records = plural(snapshot.dropped_records, "record was", "records were");
        writeln!(out, "\n{records} lost, so details are missing.")?;
    }
    Ok(())
}

fn line(out: &mut dyn Write, words: &str) -> io::Result<()> {
    writeln!(out, "{}", text::line(words))
}

fn remainder(out: &mut dyn Write, all: usize, shown: usize, what: &str) -> io::Result<()> {
    match all.saturating_sub(shown) {
        0 => Ok(()),
        more => writeln!(out, "… and {} more {what}", grouped(more as u64)),
    }
}

fn lifetime(snapshot: &Snapshot, process: &Process) -> Nanos {
    process.ended_ns.unwrap_or(snapshot.now_ns).saturating_sub(process.started_ns)
}

pub fn ending_text(process: &Process) -> String {
    match process.ending {
        None => "is running".to_owned(),
        Some(Ending::Exited { status: None }) => "exited".to_owned(),
        Some(Ending::Exited { status: Some(status) }) => format!("exited with status {status}"),
        Some(Ending::Killed { signal }) => match Signal::try_from(signal) {
            Ok(signal) => format!("was killed by {signal}"),
            Err(_) => format!("was killed by signal {signal}"),
        },
        Some(Ending::Detached) => "was left running".to_owned(),
        Some(Ending::Vanished) => "ended by a signal, _exit or exec".to_owned(),
    }
}

fn describe(out: &mut dyn Write, snapshot: &Snapshot, process: &Process) -> io::Result<()> {
    let (name, ending_text, time) =
        (process.label(), ending_text(process), duration(lifetime(snapshot, process)));
    writeln!(out)?;
    let start = if process.attached { "cltop attached" } else { "its first OpenCL call" };
    line(out, &format!("{name} {ending_text}, {time} after {start}"))?;

    let busy = process.device_busy_fraction.map(|fraction| {
        let share = estimate(units::percent(fraction), snapshot.is_sampled(process.id));
        format!("busy {share} of the time from the first command to the last")
    });
    let host = process.host_time.map(|host| {
        format!(
            "{} in {}, {} enqueueing",
            duration(host.waiting_ns),
            plural(host.waits, "wait", "waits"),
            duration(host.enqueueing_ns),
        )
    });
    let builds = Some(process.build_time()).filter(|time| time.total_ns() > 0);
    let memory = (process.buffers_created > 0 || process.peak_bytes > 0).then(|| {
        format!(
            "{} requested at the peak, {} {}{}",
            units::bytes(process.peak_bytes),
            plural(process.buffers_created, "buffer", "buffers"),
            if process.attached {
                "seen (partial: only those used since attaching)"
            } else {
                "created"
            },
            if process.memory_incomplete { " (the list of buffers is incomplete)" } else { "" },
        )
    });
    let failures = process.failures().map(|failed| {
        format!("{} with {} ({}×)", failed.call, failed.error, grouped(failed.count))
    });
    let has_no_launch = !process.has_window() && process.has_launched_nothing(snapshot);
    let split = wall_time::of(snapshot, process);
    let facts = [
        ("Kernels", has_no_launch.then(|| "it launched no kernel".to_owned())),
        ("Window", process.window_text(snapshot.now_ns)),
        ("Crash", suspect_command::idle_crash_text(process).map(str::to_owned)),
        ("Last call", list(process.last_calls.iter().cloned())),
        ("Blocked", process.blocked_text(snapshot)),
        ("Unfinished", process.unfinished.as_ref().and_then(suspect_command::names)),
        ("Device", busy),
        ("Caution", process.busy_doubt().map(BusyDoubt::explanation)),
        ("Loader", list(process.loaders.iter().cloned())),
        ("Driver", list(process.drivers.iter().cloned())),
        ("Timed", process.timing_text()),
        ("Sampling", process.sampling_warning()),
        ("Host", host),
        ("Builds", builds.map(BuildTime::text)),
        ("Wall time", split.and_then(shares)),
        ("", split.and_then(|time| agreement::kernel_note(snapshot, process, &time))),
        ("Start-up", steps::start_up(process)),
        ("Steps", process.main_loop().map(steps::headline)),
        ("", steps::second_loop(process)),
        ("No steps", steps::missing(snapshot, process)),
        ("Memory", memory),
        ("On device", process.sensed_peak_text()),
        ("Unreleased", unreleased(process).filter(|_| !process.attached)),
        ("Failed", list(failures)),
        ("Not traced", list(process.untraced.iter().cloned())),
    ];
    for (label, fact) in facts {
        fact.iter().try_for_each(|fact| line(out, &format!("  {label:<10}  {fact}")))?;
    }
    Ok(())
}

fn shares(time: WallTime) -> Option<String> {
    let parts = time.parts().into_iter().filter(|&(_, part)| part > 0);
    let share = |part| wall_time::share(part, time.total());
    list(parts.map(|(name, part)| format!("{name} {}", share(part))))
}

fn list(items: impl Iterator<Item = String>) -> Option<String> {
    items.reduce(|list, item| format!("{list}, {item}"))
}

fn unreleased(process: &Process) -> Option<String> {
    let live = process.live_objects.unwrap_or_default();
    let buffers = (process.live_buffers > 0).then(|| {
        let count = plural(process.live_buffers, "buffer", "buffers");
        format!("{count} ({})", units::bytes(process.live_bytes))
    });
    let others = [
        (live.events, "event", "events"),
        (live.kernels, "kernel", "kernels"),
        (live.programs, "program", "programs"),
        (live.queues, "queue", "queues"),
        (live.contexts, "context", "contexts"),
    ];
    let others = others.into_iter().filter(|&(count, ..)| count > 0);
    list(buffers.into_iter().chain(others.map(|(count, one, many)| plural(count, one, many))))
}

/// The rows of traced programs, with those of one key merged.
fn merged<T: Clone, K: Ord>(
    rows: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
    merge: impl Fn(&mut T, &T),
) -> Vec<T> {
    let mut merged = std::collections::BTreeMap::new();
    for row in rows {
        merged.entry(key(&row)).and_modify(|all| merge(all, &row)).or_insert(row);
    }
    merged.into_values().collect()
}

fn kernels(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let workers = workers(snapshot);
    let rows = snapshot.kernels.iter().filter(|row| !workers.contains(&row.process)).cloned();
    let mut rows = merged(rows, |row| (row.device, row.id()), Kernel::merge);
    rows.retain(|row| row.launches > 0);
    rows.sort_by_key(|row| Reverse((row.steady_total_ns(), row.launches)));
    let all_ns: f64 = rows.iter().filter_map(|row| row.total_ns).map(|ns| ns as f64).sum();
    let mut table =
        table(["KERNEL", "DEVICE", "LAUNCHES", "TIMED", "TOTAL", "SHARE", "P50", "P99"]);
    for row in rows.iter().take(ROWS_SHOWN) {
        let time = |ns| estimate(or_unknown(ns, duration), row.is_estimated());
        let share = row.total_ns.filter(|_| all_ns > 0.0).map(|ns| ns as f64 / all_ns);
        table.push([
            row.label(),
            row.device.to_string(),
            grouped(row.launches),
            grouped(row.timed),
            time(row.total_ns),
            or_unknown(share, units::percent),
            time(row.p50_ns),
            time(row.p99_ns),
        ]);
    }
    write_table(out, &table, rows.len(), "kernels")?;
    variants(out, &rows)?;
    for note in rows.iter().take(ROWS_SHOWN).filter_map(steps::first_launch) {
        line(out, &note)?;
    }
    match rows.iter().map(|row| row.rejected).fold(0, u64::saturating_add) {
        0 => Ok(()),
        count => writeln!(
            out,
            "{} timestamps that made no sense.",
            plural(count, "launch had", "launches had")
        ),
    }
}

/// Says which is which, for the variants among the rows shown and the first of each of their names.
fn variants(out: &mut dyn Write, rows: &[Kernel]) -> io::Result<()> {
    let mut listed =
        Vec::from_iter(rows.iter().take(ROWS_SHOWN).filter(|row| !row.variant.is_first()));
    let Some(example) = listed.first() else { return Ok(()) };
    let note = "shares its name with an earlier kernel, and has another source or other options";
    line(out, &format!("{} {note}.", example.label()))?;
    let names = Vec::from_iter(listed.iter().map(|&row| &row.name));
    listed.extend(rows.iter().filter(|row| row.variant.is_first() && names.contains(&&row.name)));
    listed.sort_by_key(|&row| (&row.name, row.variant.0));
    listed.dedup_by_key(|row| row.id());
    for row in listed {
        let code = row.code.map(|code| format!("code {}", code.short()));
        let site = row.main_site().map(|site| format!("launched at {site}"));
        let facts = Vec::from_iter(code.into_iter().chain(site));
        if !facts.is_empty() {
            line(out, &format!("  {}: {}", row.label(), facts.join(", ")))?;
        }
    }
    Ok(())
}

fn transfers(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    let workers = workers(snapshot);
    let rows = snapshot.transfers.iter().filter(|row| !workers.contains(&row.process)).cloned();
    let mut rows = merged(rows, |row| (row.device, row.kind), Transfer::merge);
    rows.retain(|row| row.count > 0);
    rows.sort_by_key(|row| Reverse((row.total_ns, row.bytes)));
    let mut table = table(["TRANSFER", "DEVICE", "COUNT", "TIMED", "TOTAL", "BYTES", "BANDWIDTH"]);
    for row in rows.iter().take(ROWS_SHOWN) {
        let bandwidth = row.bandwidth().map(|gigabytes| gigabytes * 1e9);
        table.push([
            row.kind.name().to_owned(),
            row.device.to_string(),
            grouped(row.count),
            grouped(row.timed),
            estimate(or_unknown(row.total_ns, duration), row.is_estimated()),
            units::bytes(row.bytes),
            estimate(or_unknown(bandwidth, units::bandwidth), row.is_estimated()),
        ]);
    }
    write_table(out, &table, rows.len(), "rows")
}

fn workers(snapshot: &Snapshot) -> Vec<crate::model::ProcessId> {
    snapshot.processes.iter().filter(|it| it.role == Role::Worker).map(|it| it.id).collect()
}

fn table<const COLUMNS: usize>(titles: [&str; COLUMNS]) -> TextTable<COLUMNS> {
    TextTable::new(std::array::from_fn(|at| {
        (titles[at], if at < 2 { Align::Left } else { Align::Right })
    }))
}

fn write_table<const COLUMNS: usize>(
    out: &mut dyn Write,
    table: &TextTable<COLUMNS>,
    rows: usize,
    what: &str,
) -> io::Result<()> {
    if rows > 0 {
        writeln!(out)?;
    }
    table.write(out)?;
    remainder(out, rows, ROWS_SHOWN, what)
}
