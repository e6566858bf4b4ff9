//! Measures a device's event cost after the program has ended, if its busy share needs it.

use std::time::{Duration, Instant};

use crate::analysis::busy;
use crate::cli::collector::Collector;
use crate::formats::baseline;
use crate::model::{
    Benchmark, BusyDoubt, Device, DeviceId, DeviceType, EVENT_COST, Event, Process, Snapshot,
    WorkerState,
};
use crate::protocol::Plan;

/// A shorter run is not worth the delay.
const MIN_LAUNCHES: u64 = 1_000;
/// It usually takes a fraction of this, nearly all to create a context.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Call it once every event of the program has been applied. A failure leaves the share
/// uncorrected, which the summary says.
pub fn measure_if_needed(
    collector: &mut Collector,
    mut receive: impl FnMut(Duration) -> Option<Vec<Event>>,
) {
    let device = in_need(collector.snapshot()).cloned();
    let Some(device) = device.filter(baseline::claim_first_measurement) else { return };
    collector.start_plan(device.id, Plan::only(EVENT_COST));
    let deadline = Instant::now() + TIMEOUT;
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        // The worker's other events would put its process and kernels in the program's snapshot.
        for event in receive(left).into_iter().flatten() {
            match event {
                Event::Measured(result) => {
                    let _ = baseline::store(&device, std::slice::from_ref(&result));
                    let result = Benchmark { cached: true, ..result };
                    return collector.store.apply([Event::Measured(result)]);
                }
                Event::Worker {
                    state: WorkerState::Failed { .. } | WorkerState::Sampling, ..
                } => return,
                _ => {}
            }
        }
    }
}

/// The device with the most launches that lack their correction, unless it should be left alone.
fn in_need(snapshot: &Snapshot) -> Option<&Device> {
    // A job's other ranks may still be using the device.
    let needs_it = |process: &&Process| {
        process.rank.is_none() && process.busy_doubt() == Some(BusyDoubt::Uncorrected)
    };
    let processes: Vec<_> = snapshot.processes.iter().filter(needs_it).map(|it| it.id).collect();
    let launches = |device: DeviceId| {
        let kernels = snapshot.kernels.iter().filter(|kernel| kernel.device == device);
        let own = kernels.filter(|kernel| processes.contains(&kernel.process));
        own.map(|kernel| kernel.launches).fold(0, u64::saturating_add)
    };
    let is_measured =
        |id| snapshot.benchmarks.iter().any(|row| row.device == id && row.name == EVENT_COST);
    (snapshot.devices.iter())
        .filter(|device| device.kind != DeviceType::Cpu && !is_measured(device.id))
        .max_by_key(|device| launches(device.id))
        .filter(|device| launches(device.id) >= MIN_LAUNCHES && !snapshot.is_measuring(None))
        .filter(|device| !busy::has_other_users(snapshot, device.id))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::clock::SECOND;
    use crate::model::{DeviceTime, Kernel, Reading, Sensors};

    fn is_needed(change: fn(&mut Snapshot)) -> bool {
        let mut process = Process { device_busy_fraction: Some(0.5), ..Process::default() };
        (process.first_command_ns, process.last_command_ns) = (Some(0), Some(SECOND));
        let (union_ns, uncorrected_launches) = (SECOND / 2, 100_000);
        process.evidence.device_time =
            Some(DeviceTime { union_ns, uncorrected_launches, ..DeviceTime::default() });
        let mut snapshot = Snapshot {
            devices: vec![Device { kind: DeviceType::Gpu, ..Device::default() }],
            kernels: vec![Kernel { launches: uncorrected_launches, ..Kernel::default() }],
            processes: vec![process],
            ..Snapshot::default()
        };
        change(&mut snapshot);
        in_need(&snapshot).is_some()
    }

    #[test]
    fn only_a_lone_program_of_many_short_launches_has_its_device_measured() {
        assert!(is_needed(|_| ()));
        assert!(!is_needed(|snapshot| snapshot.processes[0].rank = Some(0)));
        assert!(!is_needed(|snapshot| snapshot.processes[0].last_command_ns = Some(100 * SECOND)));
        assert!(!is_needed(|snapshot| snapshot.kernels[0].launches = MIN_LAUNCHES - 1));
        assert!(!is_needed(|snapshot| {
            let latest = Reading { load_fraction: Some(1.0), ..Reading::default() };
            let device = Some(DeviceId::default());
            snapshot.sensors.push(Sensors { device, latest, ..Sensors::default() });
        }));
    }
}
