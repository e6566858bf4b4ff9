//! Pairs the devices of the old run with those of the new.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::{Device, Snapshot};

/// A difference in what the two runs ran on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct SetupChange {
    /// `device`, `driver` or `host`.
    pub what: &'static str,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Default)]
pub struct DevicePairing {
    renamed: BTreeMap<String, String>,
    pub setup: Vec<SetupChange>,
}

impl DevicePairing {
    pub fn new_name(&self, old_name: &str) -> String {
        self.renamed.get(old_name).map_or(old_name, String::as_str).to_owned()
    }

    fn note(&mut self, what: &'static str, old: Option<&String>, new: Option<&String>) {
        if old != new {
            self.setup.push(SetupChange { what, old: old.cloned(), new: new.cloned() });
        }
    }
}

/// Devices pair by name. Those left pair with one of their own type, or else with any.
pub fn pair(old: &Snapshot, new: &Snapshot) -> DevicePairing {
    let mut pairing = DevicePairing::default();
    let (mut old_left, mut new_left) = (in_use(old), in_use(new));
    let tests: [fn(&Device, &Device) -> bool; 3] =
        [|a, b| a.name == b.name, |a, b| a.kind == b.kind, |_, _| true];
    for is_counterpart in tests {
        old_left.retain(|old| {
            let Some(at) = new_left.iter().position(|new| is_counterpart(old, new)) else {
                return true;
            };
            let new = new_left.remove(at);
            pairing.renamed.insert(old.name.clone(), new.name.clone());
            pairing.note("device", Some(&old.name), Some(&new.name));
            pairing.note("driver", Some(&driver(old)), Some(&driver(new)));
            false
        });
    }
    old_left.iter().for_each(|device| pairing.note("device", Some(&device.name), None));
    new_left.iter().for_each(|device| pairing.note("device", None, Some(&device.name)));
    pairing.note("host", old.host.name.as_ref(), new.host.name.as_ref());
    pairing
}

fn driver(device: &Device) -> String {
    format!("{} {}", device.platform_name, device.driver_version)
}

/// One device of each name that has commands or results.
fn in_use(snapshot: &Snapshot) -> Vec<&Device> {
    let used: BTreeSet<_> = (snapshot.kernels.iter().map(|row| row.device))
        .chain(snapshot.transfers.iter().map(|row| row.device))
        .chain(snapshot.benchmarks.iter().map(|row| row.device))
        .collect();
    let mut names = BTreeSet::new();
    snapshot
        .devices
        .iter()
        .filter(|device| used.contains(&device.id) && names.insert(&device.name))
        .collect()
}
