//! The ways in which a process's evidence can be incomplete.

use super::{Rule, TracedProcess, timestamps};
use crate::model::{NO_CALL_SEEN, NOT_ATTACHED, NOT_TRACED, OUTLIVED_THE_RUN, Problem, Snapshot};
use crate::units;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// Records were dropped. The counts of commands, memory and failed calls stay exact.
    LostRecords,
    /// The program uses a feature whose commands or memory cltop does not see.
    Untraced,
    /// A device's timestamps are invalid, or no launch of some kernel was timed.
    NoTimes,
    /// The sample may have missed long commands.
    DoubtfulSample,
    /// `--check` ran its commands one at a time, and took time of its own.
    Serialized,
    /// The outputs of some launches were not inspected.
    Uninspected,
}

impl Gap {
    const ALL: [Self; 6] = [
        Self::LostRecords,
        Self::Untraced,
        Self::NoTimes,
        Self::DoubtfulSample,
        Self::Serialized,
        Self::Uninspected,
    ];

    /// The process's gaps, each with a phrase that follows its name.
    pub(super) fn of(traced: &TracedProcess) -> Vec<(Self, String)> {
        Self::ALL.into_iter().filter_map(|gap| Some((gap, gap.describe(traced)?))).collect()
    }

    fn describe(self, traced: &TracedProcess) -> Option<String> {
        let process = traced.process;
        match self {
            Self::LostRecords => (process.dropped_records > 0).then(|| {
                format!("lost {}", units::plural(process.dropped_records, "record", "records"))
            }),
            Self::Untraced => (!process.untraced.is_empty())
                .then(|| format!("uses what is not traced: {}", process.untraced.join("; "))),
            Self::NoTimes if !timestamps::find(traced).is_empty() => {
                Some("got invalid timestamps from its driver".to_owned())
            }
            Self::NoTimes => (traced.kernels.iter())
                .find(|kernel| kernel.launches > 0 && kernel.total_ns.is_none())
                .map(|kernel| format!("has no time for `{}`", kernel.label())),
            Self::Serialized => {
                process.evidence.check.as_ref().map(|_| "was slowed by --check".to_owned())
            }
            Self::Uninspected => match &process.evidence.check {
                None => (traced.launches() > 0).then(|| "was not run with --check".to_owned()),
                Some(check) => check.missed().next().map(|(count, reason)| {
                    format!("had {} skipped: {reason}", units::plural(count, "launch", "launches"))
                }),
            },
            Self::DoubtfulSample => (process.sampling_warning())
                .map(|_| "has sampled times that are in doubt; use --exact".to_owned()),
        }
    }
}

/// Those of `rules` whose silence proves nothing, each with the first reason.
pub fn undecided(snapshot: &Snapshot, rules: &[Rule]) -> Vec<(Rule, String)> {
    let gaps: Vec<_> = TracedProcess::all(snapshot)
        .flat_map(|traced| Gap::of(&traced).into_iter().map(move |gap| (traced.process, gap)))
        .collect();
    let missed = snapshot.problems.iter().find(|problem| is_missed_process(problem));
    let reason = |rule: Rule| {
        if let Some(problem) = missed.filter(|_| rule != Rule::NotAttached) {
            return Some((rule, problem.message.trim_end_matches('.').to_owned()));
        }
        let (process, (_, phrase)) = gaps.iter().find(|(_, (gap, _))| rule.may_miss_with(*gap))?;
        Some((rule, format!("{} {phrase}", process.label())))
    };
    Rule::ALL.into_iter().filter(|rule| rules.contains(rule)).filter_map(reason).collect()
}

/// Whether the tracer was kept out of a process that may have used OpenCL.
fn is_missed_process(Problem { source, message, .. }: &Problem) -> bool {
    [NOT_ATTACHED, NOT_TRACED].contains(&source.as_str())
        && ![NO_CALL_SEEN, OUTLIVED_THE_RUN].iter().any(|harmless| message.ends_with(harmless))
}
