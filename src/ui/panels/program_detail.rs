//! One process: its memory, objects, host time, errors and ending.

use nix::sys::signal::Signal;

use super::common::elapsed;
use super::{objects, owners};
use crate::analysis::suspect_command;
use crate::analysis::wall_time;
use crate::model::{Ending, Process, Snapshot};
use crate::ui::page::ScreenPage;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_page;
use crate::ui::widgets::text_view::TextContent;
use crate::units;

pub fn open(process: &Process) -> Box<dyn ScreenPage> {
    let (id, title) = (process.id, format!("Program {}", owners::label(process)));
    text_page::open(StyleRole::Border, title, move |content, snapshot| match snapshot.process(id) {
        Some(process) => {
            write_lifecycle(content, snapshot, process);
            content.heading("Unfinished commands, the oldest first");
            let lines = |work| suspect_command::lines(snapshot, process, work, None);
            content.text(
                StyleRole::Text,
                &process.unfinished.as_ref().map(lines).unwrap_or_default().join("\n"),
            );
            write_errors_and_gaps(content, process);
            content.heading("Where the time went");
            for (name, time) in
                wall_time::of(snapshot, process).iter().flat_map(|time| time.parts())
            {
                content.field(name, units::estimate(units::duration(time), true));
            }
            write_usage(content, process);
            objects::write(content, snapshot, process);
        }
        None => content.text(StyleRole::Dim, "This process is no longer listed."),
    })
}

pub fn state(process: &Process) -> (StyleRole, String) {
    match process.ending {
        None if process.attached => (StyleRole::Good, "attached".to_owned()),
        None => (StyleRole::Good, "running".to_owned()),
        Some(Ending::Detached) => (StyleRole::Dim, "detached".to_owned()),
        Some(Ending::Exited { status: None | Some(0) }) => (StyleRole::Dim, "exited".to_owned()),
        Some(Ending::Exited { status: Some(status) }) => {
            (StyleRole::Error, format!("exit {status}"))
        }
        Some(Ending::Killed { signal }) => {
            let name = Signal::try_from(signal).map(|signal| signal.to_string());
            (StyleRole::Error, name.unwrap_or_else(|_| format!("signal {signal}")))
        }
        Some(Ending::Vanished) => (StyleRole::Warning, "vanished".to_owned()),
    }
}

pub fn run_time(snapshot: &Snapshot, process: &Process) -> String {
    match process.ended_ns {
        Some(ended) => units::duration(ended.saturating_sub(process.started_ns)),
        None => elapsed(process.started_ns, snapshot.now_ns),
    }
}

fn write_lifecycle(content: &mut TextContent, snapshot: &Snapshot, process: &Process) {
    content.field("Command", shell_words::join(&process.command));
    process.host.iter().for_each(|host| content.field("Host", host));
    process.rank.iter().for_each(|rank| content.field("Rank", rank.to_string()));
    let (role, state) = state(process);
    let state = match process.ending {
        Some(Ending::Killed { .. }) => format!("killed by {state}"),
        Some(Ending::Vanished) => {
            format!("{state}: _exit, exec, or a signal that cltop did not see")
        }
        _ => state,
    };
    content.styled_field(role, "State", state);
    if let Some(text) = suspect_command::idle_crash_text(process) {
        content.styled_field(StyleRole::Error, "Crash", text);
    }
    if !process.last_calls.is_empty() {
        content.styled_field(StyleRole::Error, "It ended in", process.last_calls.join(", "));
    }
    for call in &process.blocked_calls {
        content.styled_field(StyleRole::Warning, "Blocked in", call.text(snapshot, process));
    }
    if !process.has_window() && process.has_launched_nothing(snapshot) {
        content.styled_field(StyleRole::Warning, "Kernels", "it has launched no kernel");
    }
    content.field("Run time", run_time(snapshot, process));
    content.field(
        "Device busy",
        units::or_unknown(process.device_busy_fraction, |busy| {
            let share = units::estimate(units::percent(busy), snapshot.is_sampled(process.id));
            format!("{share} of the time from its first command to its last")
        }),
    );
    if let Some(doubt) = process.busy_doubt() {
        content.styled_field(StyleRole::Warning, "Caution", doubt.explanation());
    }
    process.timing_text().into_iter().for_each(|text| content.field("Timed", text));
}

fn write_errors_and_gaps(content: &mut TextContent, process: &Process) {
    content.heading("Failed calls");
    for failed in process.failures() {
        let times = units::plural(failed.count, "time", "times");
        content.styled_field(StyleRole::Error, &failed.call, format!("{}, {times}", failed.error));
    }
    content.heading("Not seen");
    process
        .untraced
        .iter()
        .for_each(|what| content.styled_field(StyleRole::Warning, "Not traced", what));
    if process.dropped_records > 0 {
        content.styled_field(
            StyleRole::Warning,
            "Lost records",
            units::grouped(process.dropped_records),
        );
    }
    if process.attached {
        let text = "partial: only objects that were created or used since cltop attached";
        content.styled_field(StyleRole::Warning, "Memory", text);
    }
    if process.memory_incomplete {
        content.styled_field(
            StyleRole::Warning,
            "Memory",
            "incomplete: a release may have been lost",
        );
    }
}

fn write_usage(content: &mut TextContent, process: &Process) {
    content.heading("Requested memory");
    let [live, created] = [process.live_buffers, process.buffers_created].map(units::grouped);
    content.field("Buffers", format!("{live} live, {created} created"));
    let usage = |live, peak| format!("{} live, peak {}", units::bytes(live), units::bytes(peak));
    content.field("In all", usage(process.live_bytes, process.peak_bytes));
    for (device, memory) in &process.memory {
        content.field(format!("On {device}"), usage(memory.live_bytes, memory.peak_bytes));
    }
    if let Some(text) = process.sensed_peak_text() {
        content.heading("Memory on the device");
        content.field("Held", text);
    }
    content.heading("Host time in OpenCL calls, over all threads");
    if let Some(time) = process.host_time {
        let waits = units::plural(time.waits, "wait", "waits");
        content.field("Waiting", format!("{} in {waits}", units::duration(time.waiting_ns)));
        content.field("Enqueueing", units::duration(time.enqueueing_ns));
        content.heading("Build time");
        content.field("In all", process.build_time().text());
    }
}
