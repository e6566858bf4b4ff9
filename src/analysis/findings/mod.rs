//! Computes the findings of a snapshot. docs/findings.md gives each rule's thresholds and blind
//! spots.
//!
//! A false alarm costs more than silence, so a rule says nothing where a gap in its evidence could
//! cause one. `rule.rs` lists those gaps.

mod bottleneck;
mod calls;
mod gaps;
mod growth;
mod leaks;
mod misuse;
mod not_finite;
mod objects;
mod phrases;
mod rebuilds;
#[cfg(test)]
mod recorded_tests;
mod rule;
#[cfg(test)]
mod tests;
mod timestamps;
mod traced_process;
mod trailing;
mod transfers;
mod unfinished;
mod waste;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::{Finding, NOT_ATTACHED, Snapshot};
use gaps::Gap;
pub use gaps::undecided;
pub use not_finite::describe as describe_not_finite;
pub use rule::Rule;
use traced_process::TracedProcess;

/// The limit is for each rule, so that one rule's findings never hide another's from a gate.
const MAX_FINDINGS_PER_RULE: usize = 20;
const MISUSES: [Rule; 3] = [Rule::UseAfterRelease, Rule::MappedInUse, Rule::Fork];
const BAD_CALLS: [Rule; 3] = [Rule::ApiError, Rule::ZeroSize, Rule::UnbuiltProgram];
const NOT_LISTED: &str = "more of this rule are not listed.";

/// The findings of all traced processes, the most at stake first.
pub fn find(snapshot: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::from_iter(not_attached(snapshot));
    findings.extend(of_evicted_processes(snapshot));
    for traced in TracedProcess::all(snapshot) {
        let first = findings.len();
        findings.extend(not_finite::find(&traced));
        findings.extend(bottleneck::find(&traced));
        findings.extend(transfers::pageable(&traced));
        findings.extend(leaks::find(&traced));
        findings.extend(objects::find(&traced));
        findings.extend(growth::find(&traced));
        findings.extend(misuse::find(&traced));
        findings.extend(waste::find(&traced));
        findings.extend(transfers::tiny(&traced));
        findings.extend(trailing::find(&traced));
        findings.extend(calls::find(&traced));
        findings.extend(unfinished::find(&traced));
        findings.extend(timestamps::find(&traced));
        let silenced = silenced_rules(&traced);
        findings.extract_if(first.., |it| silenced.contains(&it.rule.as_str())).for_each(drop);
    }
    findings.sort_by_key(|finding| Reverse(priority(finding)));
    limit_per_rule(findings)
}

/// A crash or a hang comes first, then what may cause one, then bad calls: a program that gives up
/// at an error leaves leaks and unused buffers behind. `host-bound` names no cause, and another
/// finding often is its cause, so it comes last.
pub fn priority(finding: &Finding) -> u64 {
    match finding.rule == Rule::HostBound.name() {
        true => 0,
        _ if MISUSES.iter().any(|rule| finding.rule == rule.name()) => u64::MAX - 1,
        _ if [Rule::Crash, Rule::Hang].iter().any(|rule| finding.rule == rule.name()) => u64::MAX,
        _ if finding.rule == Rule::NotFinite.name() => u64::MAX - 1,
        _ if BAD_CALLS.iter().any(|rule| finding.rule == rule.name()) => u64::MAX - 2,
        false => finding.at_stake().unwrap_or(0).min(u64::MAX - 4) + 1,
    }
}

fn silenced_rules(traced: &TracedProcess) -> Vec<&'static str> {
    let gaps = Gap::of(traced);
    let is_silenced = |rule: &Rule| gaps.iter().any(|&(gap, _)| rule.is_silenced_by(gap));
    Rule::ALL.into_iter().filter(is_silenced).map(Rule::name).collect()
}

/// The last finding that is kept of a rule says how many were left out.
fn limit_per_rule(findings: Vec<Finding>) -> Vec<Finding> {
    let mut left: FxHashMap<String, usize> = FxHashMap::default();
    findings.iter().for_each(|finding| *left.entry(finding.rule.clone()).or_default() += 1);
    let mut seen: FxHashMap<String, usize> = FxHashMap::default();
    let keep = |mut finding: Finding| {
        let position = seen.entry(finding.rule.clone()).or_default();
        *position += 1;
        let more = left[&finding.rule] - *position;
        if *position == MAX_FINDINGS_PER_RULE && more > 0 && !finding.message.ends_with(NOT_LISTED)
        {
            finding.message += &format!(" {more} {NOT_LISTED}");
        }
        (*position <= MAX_FINDINGS_PER_RULE).then_some(finding)
    };
    findings.into_iter().filter_map(keep).collect()
}

/// The store folds the oldest of thousands of processes into one row. Their findings are kept.
fn of_evicted_processes(snapshot: &Snapshot) -> impl Iterator<Item = Finding> {
    let is_evicted = |it: &&Finding| it.pid.is_some() && snapshot.process(it.process).is_none();
    snapshot.findings.iter().filter(is_evicted).cloned()
}

/// Only `trace` knows the reason, and reports it as a problem.
fn not_attached(snapshot: &Snapshot) -> impl Iterator<Item = Finding> {
    let problems = snapshot.problems.iter().filter(|problem| problem.source == NOT_ATTACHED);
    problems.map(|problem| Finding {
        rule: Rule::NotAttached.name().to_owned(),
        message: format!("{NOT_ATTACHED}: {}", problem.message),
        advice: problem.fix.clone(),
        ..Finding::default()
    })
}
