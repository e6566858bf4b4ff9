//! Reports each site once under `leak` and `growth`, and what is merely held as one finding.

use std::cmp::Reverse;

use super::event_leaks;
use super::growth::{self, GrowingSite};
use super::memory_leaks::{self, Leak};
use super::object_leaks;
use super::{Rule, TracedProcess};
use crate::model::Finding;
use crate::units;

const HELD_SITES_NAMED: usize = 5;
const HELD_ADVICE: &str = "The exit frees this. Release it if the code may run more than once in a \
                           process, as in a library or a service.";

/// `admit` sees each site's finding on its own, since an excuse is for one rule at one site.
pub fn find(
    traced: &TracedProcess,
    mut admit: impl FnMut(Finding) -> Option<Finding>,
) -> Vec<Finding> {
    let all = [memory_leaks::find(traced), object_leaks::leaks(traced), event_leaks::leaks(traced)];
    let admitted = |leak: Leak| Some(Leak { finding: admit(leak.finding)?, ..leak });
    let mut leaks = Vec::from_iter(all.into_iter().flatten().filter_map(admitted));
    let mut findings = Vec::new();
    for GrowingSite { finding, evidence } in growth::find(traced) {
        let Some(growth) = admit(finding) else { continue };
        let is_here = |leak: &&mut Leak| leak.finding.place == growth.place;
        let Some(Leak { finding: leak, held }) = leaks.iter_mut().find(is_here) else {
            findings.push(growth);
            continue;
        };
        *held = None;
        leak.message += &format!(" {evidence}");
        leak.also.push(growth.rule);
        leak.bytes = leak.bytes.max(growth.bytes);
    }
    let (held, leaks): (Vec<_>, Vec<_>) = leaks.into_iter().partition(|leak| leak.held.is_some());
    findings.extend(leaks.into_iter().map(|leak| leak.finding));
    findings.extend(held_until_exit(traced, held));
    findings
}

/// It points to the site that holds the most.
fn held_until_exit(traced: &TracedProcess, mut held: Vec<Leak>) -> Option<Finding> {
    held.sort_by_key(|leak| Reverse(leak.finding.bytes));
    let Finding { message, place, stack, .. } = held.first()?.finding.clone();
    let message = match held.len() {
        1 => message,
        count => {
            let named = held.iter().take(HELD_SITES_NAMED).filter_map(|leak| leak.held.clone());
            let more = (count > HELD_SITES_NAMED).then(|| {
                let more = (count - HELD_SITES_NAMED) as u64;
                format!("those from {}", units::plural(more, "more place", "more places"))
            });
            let list = Vec::from_iter(named.chain(more)).join("; ");
            format!("These were held until the exit, and never released: {list}.")
        }
    };
    let bytes = held.iter().filter_map(|leak| leak.finding.bytes).reduce(u64::saturating_add);
    let finding = traced.finding(Rule::Leak, message, HELD_ADVICE);
    Some(Finding { place, stack, bytes, is_minor: true, ..finding })
}
