//! `bad-timestamps`: a driver whose event times cannot be trusted.

use std::collections::BTreeMap;

use super::{Rule, TracedProcess};
use crate::model::{DeviceId, Finding};
use crate::units;

/// Good drivers get a timestamp wrong now and then, as when the wall clock is set.
const MIN_REJECTED_SHARE: f64 = 0.05;
const MIN_REJECTED: u64 = 3;

pub fn find(traced: &TracedProcess) -> Vec<Finding> {
    // A kernel's launch with one bad interval is both rejected and timed.
    let kernels = traced.kernels.iter().map(|row| {
        let sampled = row.timed.saturating_add(row.rejected).min(row.launches);
        (row.device, row.rejected, sampled.max(row.rejected))
    });
    let transfers = traced.transfers.iter();
    let transfers =
        transfers.map(|row| (row.device, row.rejected, row.timed.saturating_add(row.rejected)));
    let mut devices: BTreeMap<DeviceId, [u64; 2]> = BTreeMap::new();
    for (device, rejected, sampled) in kernels.chain(transfers) {
        let [all_rejected, all_sampled] = devices.entry(device).or_default();
        *all_rejected = all_rejected.saturating_add(rejected);
        *all_sampled = all_sampled.saturating_add(sampled);
    }
    let to_finding = |(device, [rejected, sampled]): (DeviceId, [u64; 2])| {
        let is_often = rejected as f64 >= sampled as f64 * MIN_REJECTED_SHARE;
        if !is_often || rejected < MIN_REJECTED.min(sampled).max(1) {
            return None;
        }
        let name = traced.snapshot.device(device).map(|device| format!(" ({})", device.name));
        let message = format!(
            "Device {device}{} gave event times that make no sense for {}. They are left out.",
            name.unwrap_or_default(),
            units::plural(rejected, "command", "commands"),
        );
        let advice = "Do not trust event profiling on this driver: time with the host's clock, or update it.";
        let place = Some(format!("device {device}"));
        Some(Finding { place, ..traced.finding(Rule::BadTimestamps, message, advice) })
    };
    devices.into_iter().filter_map(to_finding).collect()
}
