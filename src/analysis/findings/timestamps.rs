//! `bad-timestamps`: a driver whose event times cannot be trusted.

use std::collections::BTreeMap;

use super::{Rule, Subject};
use crate::model::{DeviceId, Finding};
use crate::units;

/// Good drivers get a timestamp wrong now and then, as when the wall clock is set.
const LEAST_REJECTED_SHARE: f64 = 0.05;
const FEWEST_REJECTED: u64 = 3;

pub fn find(subject: &Subject) -> Vec<Finding> {
    // A kernel's launch with one bad interval is both rejected and timed.
    let kernels = subject.kernels.iter().map(|row| {
        let sampled = row.timed.saturating_add(row.rejected).min(row.launches);
        (row.device, row.rejected, sampled.max(row.rejected))
    });
    let transfers = subject.transfers.iter();
    let transfers =
        transfers.map(|it| (it.device, it.rejected, it.timed.saturating_add(it.rejected)));
    let mut devices: BTreeMap<DeviceId, [u64; 2]> = BTreeMap::new();
    for (device, rejected, sampled) in kernels.chain(transfers) {
        let [all_rejected, all_sampled] = devices.entry(device).or_default();
        *all_rejected = all_rejected.saturating_add(rejected);
        *all_sampled = all_sampled.saturating_add(sampled);
    }
    let judge = |(device, [rejected, sampled]): (DeviceId, [u64; 2])| {
        let is_often = rejected as f64 >= sampled as f64 * LEAST_REJECTED_SHARE;
        if !is_often || rejected < FEWEST_REJECTED.min(sampled).max(1) {
            return None;
        }
        let name = subject.snapshot.device(device).map(|device| format!(" ({})", device.name));
        let message = format!(
            "Device {device}{} gave event times that make no sense for {}. They are left out.",
            name.unwrap_or_default(),
            units::plural(rejected, "command", "commands"),
        );
        let advice = "Do not trust event profiling on this driver: time with the host's clock, or update it.";
        let place = Some(format!("device {device}"));
        Some(Finding { place, ..subject.finding(Rule::BadTimestamps, message, advice) })
    };
    devices.into_iter().filter_map(judge).collect()
}
