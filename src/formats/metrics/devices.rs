//! The metrics of devices, their sensors and their benchmarks.

use super::exposition::Exposition;
use crate::model::clock::SECOND;
use crate::model::{Benchmark, Reading, Snapshot, Unit, WorkerState};

type Sensor = (&'static str, &'static str, fn(&Reading) -> Option<f64>);

const SENSORS: [Sensor; 14] = [
    ("device_load_ratio", "The share of the time that the device was busy.", |reading| {
        reading.load_fraction
    }),
    ("device_memory_used_bytes", "Memory in use, by any program.", |reading| {
        Some(reading.memory_used_bytes? as f64)
    }),
    (
        "device_memory_size_bytes",
        "The memory that the device's sensor reports in all.",
        |reading| Some(reading.memory_total_bytes? as f64),
    ),
    ("device_temperature_celsius", "The device's temperature.", |reading| {
        reading.temperature_celsius
    }),
    ("device_power_watts", "The power that the device draws.", |reading| reading.power_watts),
    ("device_power_limit_watts", "The power that the device may draw.", |reading| {
        reading.power_limit_watts
    }),
    ("device_core_clock_hertz", "The clock of the device's cores.", |reading| {
        Some(f64::from(reading.core_clock_mhz?) * 1e6)
    }),
    ("device_memory_clock_hertz", "The clock of the device's memory.", |reading| {
        Some(f64::from(reading.memory_clock_mhz?) * 1e6)
    }),
    ("device_dram_bandwidth_ratio", "The share of the memory's bandwidth in use.", |reading| {
        reading.utilization?.dram_bandwidth_fraction
    }),
    ("device_compute_units_ratio", "The share of the compute units that are busy.", |reading| {
        reading.utilization?.compute_units_fraction
    }),
    ("device_occupancy_ratio", "Active warps, as a share of the most that fit.", |reading| {
        reading.utilization?.occupancy_fraction
    }),
    ("device_fp32_ratio", "The share of the time spent on FP32 arithmetic.", |reading| {
        reading.utilization?.fp32_fraction
    }),
    ("device_fp64_ratio", "The share of the time spent on FP64 arithmetic.", |reading| {
        reading.utilization?.fp64_fraction
    }),
    ("device_integer_ratio", "The share of the time spent on integer arithmetic.", |reading| {
        reading.utilization?.integer_fraction
    }),
];

pub fn add(exposition: &Exposition, snapshot: &Snapshot) -> prometheus::Result<()> {
    // A duplicate's series would make sums count its card twice.
    let devices = || snapshot.devices.iter().filter(|device| device.duplicate_of.is_none());
    let info = devices().map(|device| {
        let (name, platform, driver) =
            (&device.name, &device.platform_name, &device.driver_version);
        let kind = device.kind.label().to_lowercase();
        ([device.id.to_string(), name.clone(), kind, platform.clone(), driver.clone()], Some(1.0))
    });
    exposition.gauge(
        "device_info",
        "An OpenCL device.",
        ["device", "name", "type", "platform", "driver"],
        info,
    )?;
    exposition.gauge(
        "problems",
        "Drivers that failed, and faults of the installation.",
        [],
        [([], Some(snapshot.problems.len() as f64))],
    )?;
    for (name, help, read) in SENSORS {
        let rows = devices().filter_map(|device| {
            Some(([device.id.to_string()], read(&snapshot.sensors(Some(device.id))?.latest)))
        });
        exposition.gauge(name, help, ["device"], rows)?;
    }
    let sampling = snapshot.workers.iter().filter(|worker| worker.state == WorkerState::Sampling);
    let round_trips = sampling.map(|worker| {
        ([worker.device.to_string()], worker.round_trip_ns.latest().map(|ns| ns / SECOND as f64))
    });
    exposition.gauge(
        "device_round_trip_seconds",
        "The latest round trip of an empty kernel.",
        ["device"],
        round_trips,
    )?;
    benchmarks(exposition, &snapshot.benchmarks)
}

fn benchmarks(exposition: &Exposition, results: &[Benchmark]) -> prometheus::Result<()> {
    const TIME: &str = "benchmark_seconds";
    const BANDWIDTH: &str = "benchmark_bytes_per_second";
    const RATE: &str = "benchmark_operations_per_second";
    for metric in [TIME, BANDWIDTH, RATE] {
        let rows = results.iter().filter_map(|result| {
            let (name, scale) = match result.unit {
                Unit::Nanoseconds => (TIME, 1e-9),
                Unit::GigabytesPerSecond => (BANDWIDTH, 1e9),
                Unit::Gflops | Unit::Gops => (RATE, 1e9),
                Unit::PerSecond => (RATE, 1.0),
            };
            let size = result.size_bytes.map(|size| size.to_string()).unwrap_or_default();
            let labels = [result.device.to_string(), result.name.clone(), size];
            (name == metric)
                .then(|| (labels, result.reliable_median().map(|figure| figure * scale)))
        });
        exposition.gauge(
            metric,
            "A benchmark's median.",
            ["device", "benchmark", "size_bytes"],
            rows,
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::formats::metrics::Metrics;
    use crate::model::{Device, DeviceId, Reading, Sensors, Snapshot, Utilization};

    #[test]
    fn only_the_known_parts_of_the_utilization_have_series() {
        let parts = Utilization { occupancy_fraction: Some(0.51), ..Utilization::default() };
        let latest = Reading { utilization: Some(parts), ..Reading::default() };
        let snapshot = Snapshot {
            devices: vec![Device::default()],
            sensors: vec![Sensors {
                device: Some(DeviceId::default()),
                latest,
                ..Sensors::default()
            }],
            ..Snapshot::default()
        };
        let page = Metrics::new().unwrap().render(&snapshot).unwrap();
        let ratios: Vec<_> = page.lines().filter(|line| line.contains("_ratio{")).collect();
        assert_eq!(ratios, [r#"cltop_device_occupancy_ratio{device="0:0"} 0.51"#]);
    }
}
