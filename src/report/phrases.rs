//! Phrases about a process that its report shares with the screen's alerts and borders.

use crate::analysis::suspect_command::blocked_call_text;
use crate::model::{BuildTime, BusyDoubt, Nanos, Process, Snapshot, TimingMethod};
use crate::units;

impl Process {
    /// Its longest blocked call, and how many others there are.
    pub fn blocked_text(&self, snapshot: &Snapshot) -> Option<String> {
        let text = blocked_call_text(self.blocked_calls.first()?, snapshot, self);
        Some(match self.blocked_calls.len() as u64 - 1 {
            0 => text,
            more => format!("{text}, and {}", units::plural(more, "other call", "other calls")),
        })
    }

    /// What its statistics cover, unless that is the whole run.
    pub fn window_text(&self, now: Nanos) -> Option<String> {
        let from = self.reset_after()?;
        Some(match self.measured_until(now).saturating_sub(self.measured_from()) {
            0 => "it did not run in the window that the figures cover".to_owned(),
            length => format!(
                "the figures cover only {}, from {} to {} after its first OpenCL call",
                units::duration(length),
                units::duration(from),
                units::duration(from.saturating_add(length)),
            ),
        })
    }
}

/// How its commands are timed, as a phrase.
pub fn timing(process: &Process) -> Option<String> {
    let phrases = process.timing_methods.iter().map(|method| match method {
        TimingMethod::Own => "by its queue's own profiling",
        TimingMethod::Switched => "by switching profiling on for each timed command",
        TimingMethod::TwinQueue => "on a twin queue that has profiling",
        TimingMethod::Forced => "by forcing profiling on its queue",
        TimingMethod::Unavailable => "not at all where a queue cannot be given profiling",
    });
    Some(Vec::from_iter(phrases).join("; ")).filter(|text| !text.is_empty())
}

/// `1.20 s`, or `~1.50 s, with ~300 ms at first launches`.
pub fn build_time(time: BuildTime) -> String {
    let total = units::duration(time.total_ns());
    match time.first_launches_ns {
        0 => total,
        _ if time.calls_ns == 0 => format!("~{total}, all at first launches"),
        part => format!("~{total}, with ~{} at first launches", units::duration(part)),
    }
}

/// `62%`, `~62%`, or `~50 to 70%` where it is not known to a few points.
pub fn busy_share(snapshot: &Snapshot, process: &Process) -> Option<String> {
    let share = units::percent(process.device_busy_fraction?);
    Some(match process.wide_busy_range() {
        Some([least, most]) => format!("~{:.0} to {:.0}%", least * 100.0, most * 100.0),
        None => units::estimate(share, snapshot.is_sampled(process.id)),
    })
}

pub fn doubt_tag(doubt: BusyDoubt) -> String {
    match doubt {
        BusyDoubt::Uncorrected => "uncorrected".to_owned(),
        BusyDoubt::SensorDisagrees { load } => format!("sensor says {}", units::percent(load)),
    }
}

pub fn doubt(doubt: BusyDoubt) -> String {
    match doubt {
        BusyDoubt::Uncorrected => {
            "the busy share includes the cost of timing, so it may be too high. Run `cltop \
                              bench --quick` once on the idle device."
                .to_owned()
        }
        BusyDoubt::SensorDisagrees { load } => format!(
            "the device's sensor says {} busy. It counts other programs too, and may not count \
             transfers.",
            units::percent(load)
        ),
    }
}
