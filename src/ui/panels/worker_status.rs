//! What a device's worker is doing, in a sentence.

use crate::model::{DeviceId, Snapshot, WorkerState};
use crate::ui::styles::StyleRole;

pub fn describe(snapshot: &Snapshot, device: DeviceId) -> (StyleRole, String) {
    match snapshot.worker(device).map(|worker| &worker.state) {
        None | Some(WorkerState::Off) => (StyleRole::Dim, "No benchmark is running.".into()),
        Some(WorkerState::HeldBack { reason }) => {
            (StyleRole::Warning, format!("Held back: {reason}."))
        }
        Some(WorkerState::Measuring { benchmark, done, total }) => {
            (StyleRole::Text, format!("Measuring {benchmark} ({done}/{total})."))
        }
        Some(WorkerState::Queued) => (StyleRole::Text, "Waiting for its turn.".into()),
        Some(WorkerState::Sampling) => {
            (StyleRole::Good, "Times the empty kernel every second.".into())
        }
        Some(WorkerState::Failed { message }) => (StyleRole::Error, format!("Failed: {message}")),
    }
}
