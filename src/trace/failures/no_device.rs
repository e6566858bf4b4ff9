//! Why a platform gave a process no device, from that process's own environment.

use std::env;

use super::fact_list::Facts;
use crate::model::text;
use crate::units;
use crate::wire::{DEVICE_VARIABLES, Fact, FailureEvidence};

const KINDS: [(u64, &str); 4] =
    [(1 << 1, "CPU"), (1 << 2, "GPU"), (1 << 3, "accelerator"), (1 << 4, "custom")];

/// Empty if the platform is not known.
pub fn explain(evidence: &FailureEvidence) -> String {
    let (facts, platform) = (Facts(&evidence.facts), text::name(&evidence.given_text));
    let Some(count) = facts.one(Fact::PlatformDevices) else { return String::new() };
    let state = if count == 0 {
        format!("platform `{platform}` has no devices in this process")
    } else {
        let asked = facts.one(Fact::DeviceType).unwrap_or(0);
        let kinds = KINDS.iter().filter(|(bit, _)| asked & bit != 0).map(|&(_, kind)| kind);
        let kinds = Some(Vec::from_iter(kinds).join(" or ")).filter(|kinds| !kinds.is_empty());
        let devices = units::plural(count, "device", "devices");
        format!(
            "platform `{platform}` has {devices}, and none of type {}",
            kinds.as_deref().unwrap_or("default")
        )
    };
    let environment = String::from_utf8_lossy(&evidence.environment);
    let relevant =
        DEVICE_VARIABLES.iter().filter(|variable| platform.starts_with(variable.platform));
    let clues = relevant.filter_map(|variable| {
        let name = variable.name;
        let value =
            environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
        match (value, env::var(name)) {
            (Some(value), _) => Some(format!("{name} is `{value}` in its environment")),
            (None, Ok(own)) => Some(format!(
                "{name} is not in its environment, though cltop was started with `{own}`"
            )),
            (None, Err(_)) if variable.is_needed => {
                Some(format!("{name}, which enables them, is not in its environment"))
            }
            (None, Err(_)) => None,
        }
    });
    Vec::from_iter([state].into_iter().chain(clues)).join("; ")
}
