//! `unused-buffer` and `regrow`: memory that is allocated or copied for nothing.

use super::words::{buffers, times, were};
use super::{Rule, Subject};
use crate::analysis::sites::Site;
use crate::model::{AllocationStats, Finding, Regrowth};
use crate::units;

/// Smaller buffers are placeholders, and cost nothing.
const LEAST_UNUSED_BYTES: u64 = 64 << 10;
const FEWEST_REGROWTHS: u64 = 6;
/// Growing by half or more each time copies at most twice the final size, which is the fix.
const LEAST_COPIED_PER_FINAL_BYTE: u64 = 3;

pub fn find(subject: &Subject) -> impl Iterator<Item = Finding> {
    subject.sites.iter().flat_map(|site| [unused(subject, site), regrow(subject, site)]).flatten()
}

fn unused(subject: &Subject, site: &Site) -> Option<Finding> {
    let mut unused = site.account.unused_released;
    if subject.has_exited() {
        unused.add(site.account.unused_live);
    }
    if unused.bytes < LEAST_UNUSED_BYTES || !subject.is_fully_seen() {
        return None;
    }
    let message = format!(
        "{} from {} {} never given to a kernel, read, written or mapped.",
        buffers(unused),
        site.name(),
        were(unused.count)
    );
    let advice = "Remove the allocation, or make it only when it is needed.";
    let weight = |it: &AllocationStats| it.unused_released.bytes.max(it.unused_live.bytes);
    let finding = subject.finding_at(site, weight, Rule::UnusedBuffer, message, advice);
    Some(Finding { bytes: Some(unused.bytes), ..finding })
}

fn regrow(subject: &Subject, site: &Site) -> Option<Finding> {
    let Regrowth { first_bytes, last_bytes, copies } = site.account.regrowth?;
    if copies.count < FEWEST_REGROWTHS || copies.bytes / LEAST_COPIED_PER_FINAL_BYTE < last_bytes {
        return None;
    }
    let message = format!(
        "An array from {} grew {}, from {} to {}, by allocate, copy and release, which copied {}.",
        site.name(),
        times(copies.count),
        units::bytes(first_bytes),
        units::bytes(last_bytes),
        units::bytes(copies.bytes)
    );
    let advice = "Allocate the final size at once, or double the capacity when it runs out.";
    let weight = |it: &AllocationStats| it.regrowth.map_or(0, |it| it.copies.bytes);
    let finding = subject.finding_at(site, weight, Rule::Regrow, message, advice);
    Some(Finding { bytes: Some(copies.bytes), ..finding })
}
