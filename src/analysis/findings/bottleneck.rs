//! `launch-bound`, `transfer-bound` and `host-bound`: why the device is idle.
//!
//! A cause must take half of the working time. Only the first that clearly does is reported, or
//! else those that come near it.

use super::margin::Margin;
use super::phrases::{about, calls_and_device, times};
use super::{Rule, TracedProcess};
use crate::analysis::agreement;
use crate::analysis::wall_time::{self, WallTime};
use crate::model::clock::{MICROSECOND, MILLISECOND};
use crate::model::{Finding, Nanos, Transfer, TransferKind};
use crate::units;

/// Less than this is not worth fixing, and may be one scheduling delay.
const MIN_TIME: Nanos = 50 * MILLISECOND;
const MIN_HOST_TIME: Nanos = 200 * MILLISECOND;
/// Launching does no harm while the device stays busy. It must leave this share of the time idle.
const MIN_IDLE_SHARE: f64 = 0.1;
/// The most that a wait costs, and that a driver works on commands for each unit of time that it
/// took to enqueue them. Longer waits are for something else: another program's kernels, or long
/// launches that the sample missed.
const MAX_WAIT_OVERHEAD: Nanos = MILLISECOND;
const MAX_OVERHEAD_PER_ENQUEUEING: u64 = 5;
/// No small transfer costs this much, nor each part of a large one.
const MAX_TRANSFER_OVERHEAD: Nanos = 250 * MICROSECOND;
/// With fewer commands, a pause is a one-off.
const MIN_COMMANDS: u64 = 10;
const MIN_SHARE_IN_STEPS: f64 = 0.9;
/// Less than this between commands may be the cost of issuing them, which needs other advice.
const MIN_HOST_WORK: Nanos = 50 * MICROSECOND;

pub fn find(traced: &TracedProcess) -> Vec<Finding> {
    let Some(time) = &traced.time else { return Vec::new() };
    let causes = [launch_bound, transfer_bound, host_bound].map(|rule| rule(traced, time));
    let causes = Vec::from_iter(causes.into_iter().flatten());
    let clear = causes.iter().find(|finding| !finding.is_borderline).cloned();
    // Waiting for a core looks like overhead or the host's work, and alone makes a cause borderline.
    match (clear, traced.load_of_others()) {
        (None, None) => causes,
        (None, Some(_)) => Vec::new(),
        (Some(mut finding), load) => {
            let sentence = |share| {
                format!(
                    " Other programs took {share} of the host's cores, which adds to this time."
                )
            };
            finding.message.extend(load.map(sentence));
            vec![finding]
        }
    }
}

fn dominance(time: &WallTime, part: Nanos, least: Nanos) -> Margin {
    Margin::of(part, least.max(time.working() / 2))
}

fn share_of(time: &WallTime, part: Nanos) -> String {
    format!("{} of the working time", wall_time::share(part, time.working()))
}

fn commands(traced: &TracedProcess) -> u64 {
    traced.transfers.iter().map(|row| row.count).fold(traced.launches(), u64::saturating_add)
}

/// The host spends most of its time launching, and the device runs out of work meanwhile.
fn launch_bound(traced: &TracedProcess, time: &WallTime) -> Option<Finding> {
    let (overhead, launches) = (time.launch_overhead, traced.launches());
    let launching = overhead.saturating_add(time.launching_meanwhile);
    let calls = traced.process.host_time?;
    let at_reset = traced.process.evidence.reset.unwrap_or_default().host_time;
    let waits = calls.waits.saturating_sub(at_reset.waits);
    let enqueueing = calls.enqueueing_ns.saturating_sub(at_reset.enqueueing_ns);
    let least = MIN_TIME.max((time.working() as f64 * MIN_IDLE_SHARE) as Nanos);
    let most = (waits.saturating_mul(MAX_WAIT_OVERHEAD))
        .saturating_add(enqueueing.saturating_mul(MAX_OVERHEAD_PER_ENQUEUEING));
    let margin = dominance(time, launching, MIN_TIME)
        .and(Margin::of(overhead, least))
        .and(Margin::of(most, overhead));

    let kernel = traced.kernels.iter().max_by_key(|kernel| kernel.launches)?;
    let in_rows = traced.kernels.iter().filter_map(|row| row.total_ns).fold(0, u64::saturating_add);
    let (subject, row_each) = match kernel.launches >= launches - launches / 10 {
        true => (
            format!("`{}` ran {}", kernel.label(), times(kernel.launches)),
            kernel.total_ns?.checked_div(kernel.launches)?,
        ),
        false => (
            format!("{} kernels ran {}", traced.kernels.len(), times(launches)),
            in_rows.checked_div(launches)?,
        ),
    };
    let each = (row_each as f64 * time.kernels as f64 / in_rows.max(1) as f64) as Nanos;
    let in_table = agreement::differ(each, row_each).then(|| {
        let reason = agreement::why_rows_exceed(traced.process, in_rows, time.kernels);
        format!(" The table of kernels shows {} a launch, since {reason}.", about(row_each))
    });
    let is_batched = waits < launches / 10;
    let round_trip = traced.baseline(kernel.device, "launch.empty.round_trip", 0);
    let measured = round_trip.filter(|_| !is_batched).map(|round_trip| {
        format!(
            " A launch and a wait cost {} on this device.",
            units::duration(round_trip as Nanos)
        )
    });
    let message = format!(
        "{subject} for {} each{}. Launching took {}, and left the device idle for {} each \
         time.{}{}",
        about(each),
        if waits >= launches / 10 * 9 { ", with a wait after each" } else { "" },
        share_of(time, launching),
        about(overhead / launches),
        measured.unwrap_or_default(),
        in_table.unwrap_or_default()
    );
    let advice = match is_batched {
        false => "Batch the launches: wait once for many of them, and give each more work.",
        true => {
            "Give each launch more work: more work-items, a loop in the kernel, or fused kernels."
        }
    };
    let finding = traced.finding(Rule::LaunchBound, message, advice);
    margin.judge(Finding { place: Some(kernel.label()), time_ns: Some(overhead), ..finding })
}

fn transfer_bound(traced: &TracedProcess, time: &WallTime) -> Option<Finding> {
    let at_most = |row: &&Transfer| {
        row.total_ns.unwrap_or(0) as f64 + wall_time::weight(row) * MAX_TRANSFER_OVERHEAD as f64
    };
    let spent = time.transfers.min(traced.transfers.iter().map(at_most).sum::<f64>() as Nanos);
    let weights: f64 = traced.transfers.iter().map(|row| wall_time::weight(row)).sum();
    let cost = |row: &&&Transfer| {
        let overhead = time.transfer_overhead as f64 * wall_time::weight(row) / weights;
        row.total_ns.unwrap_or(0).saturating_add(overhead as Nanos)
    };
    let most = traced.transfers.iter().max_by_key(cost)?;
    let at_creation = traced.process.evidence.overheads.creation_copies_ns;
    let is_at_creation =
        most.kind == TransferKind::Write && Some(at_creation.saturating_mul(2)) > most.total_ns;
    let kind = most.kind.name();
    let message = format!(
        "Transfers took {}, {}.{} {} The largest part is {} of {} in all{}.",
        about(spent),
        share_of(time, spent),
        transfer_rows(traced, spent).unwrap_or_default(),
        kernel_time(traced, time),
        units::plural(most.count, kind, &plural_of(kind)),
        units::bytes(most.bytes),
        if is_at_creation {
            ", mostly made by creating buffers with CL_MEM_COPY_HOST_PTR"
        } else {
            ""
        }
    );
    let advice = match most.kind {
        _ if is_at_creation => {
            "Create the buffers once, and keep the data on the device between launches."
        }
        TransferKind::Copy | TransferKind::Fill => {
            "Swap buffers instead of copying them, and clear only what is read."
        }
        _ => "Keep the data on the device between launches, and move only what has changed.",
    };
    let finding = traced.finding(Rule::TransferBound, message, advice);
    let finding = Finding { place: Some(plural_of(kind)), time_ns: Some(spent), ..finding };
    dominance(time, spent, MIN_TIME).judge(finding)
}

/// Why the table of transfers has another time than `spent`.
fn transfer_rows(traced: &TracedProcess, spent: Nanos) -> Option<String> {
    let rows = traced.transfers.iter().filter_map(|row| row.total_ns).fold(0, u64::saturating_add);
    agreement::differ(spent, rows).then(|| match rows < spent {
        true => calls_and_device(rows),
        false => format!(" The table of transfers shows {}, since they overlap.", about(rows)),
    })
}

fn kernel_time(traced: &TracedProcess, time: &WallTime) -> String {
    match traced.launches() {
        0 => "No kernel ran.".to_owned(),
        _ => format!("Kernels took {}.", about(time.kernels)),
    }
}

fn plural_of(kind: &str) -> String {
    kind.strip_suffix('y').map_or_else(|| format!("{kind}s"), |stem| format!("{stem}ies"))
}

fn host_bound(traced: &TracedProcess, time: &WallTime) -> Option<Finding> {
    let (between, commands) = (time.host_between(), commands(traced));
    let share = share_of(time, between);
    if commands < MIN_COMMANDS {
        return None;
    }
    let message = format!(
        "The device had nothing to do for {}, {share}, while the host was busy or asleep between \
         its {} launches and transfers. {}",
        about(between),
        units::grouped(commands),
        kernel_time(traced, time)
    );
    let advice = match between / commands < MIN_HOST_WORK {
        true => {
            "The gaps are short, so they may be the cost of issuing commands: a binding's own \
             code, setting arguments, or polling. Use fewer, larger commands."
        }
        false => {
            "Profile the host's code, and enqueue the next work before doing it, so that the \
                  two overlap."
        }
    };
    let finding = traced.finding(Rule::HostBound, message, advice);
    let place = Some(traced.process.name().to_owned());
    let margin = dominance(time, between, MIN_HOST_TIME);
    let margin = idle_in_steps(traced, commands).map_or(margin, |idle| margin.and(idle));
    margin.judge(Finding { place, time_ns: Some(between), ..finding })
}

/// Whether the device is idle for half of the steps, if those hold nearly all commands. Start-up
/// and the slowest step are left out, since one pause says nothing about the loop.
fn idle_in_steps(traced: &TracedProcess, commands: u64) -> Option<Margin> {
    let (mut covered, mut total, mut idle) = (0.0, 0, 0);
    for found in &traced.process.loops {
        let slowest = found.slowest.first().map_or(0, |step| step.duration_ns);
        let usual = found.total_ns.saturating_sub(slowest.saturating_sub(found.step_ns));
        // The first and the last step are not measured.
        covered += found.commands_per_step() * found.steps.saturating_add(2) as f64;
        total = usual.saturating_add(total);
        idle = usual.saturating_sub(found.device_ns).saturating_add(idle);
    }
    (covered >= commands as f64 * MIN_SHARE_IN_STEPS).then(|| Margin::of(idle, total / 2))
}
