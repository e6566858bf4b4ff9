//! The sensors of a device or the host, as meters and charts.

use crate::model::{DeviceId, Reading, TimeSeries};
use crate::ui::prelude::*;
use crate::ui::widgets::history::HistoryChart;

pub fn celsius(degrees: f64) -> String {
    format!("{degrees:.0}°C")
}

pub fn watts(watts: f64) -> String {
    format!("{watts:.0} W")
}

pub fn megahertz(megahertz: f64) -> String {
    format!("{megahertz:.0} MHz")
}

pub fn bytes_f64(bytes: f64) -> String {
    units::bytes(bytes as u64)
}

/// `9.10/140 GiB`, with the unit once where both have the same.
pub fn used_of_total(used: Option<u64>, total: Option<u64>) -> String {
    let [used, total] = [used, total].map(|bytes| units::or_unknown(bytes, units::bytes));
    match (used.split_once(' '), total.split_once(' ')) {
        (Some((number, unit)), Some((_, same))) if unit == same => format!("{number}/{total}"),
        (None, None) => total,
        _ => format!("{used}/{total}"),
    }
}

pub fn memory_fraction(reading: &Reading) -> Option<f64> {
    let total = reading.memory_total_bytes.filter(|&total| total > 0)?;
    Some(reading.memory_used_bytes? as f64 / total as f64)
}

/// The host's load and memory, as a border caption. Empty if the only device is the host itself.
pub fn host_line(styles: &Styles, snapshot: &Snapshot) -> Line<'static> {
    let is_host =
        |id| snapshot.sensors(Some(id)).is_some_and(|sensors| sensors.latest.source == "host");
    let sensors = match &snapshot.devices[..] {
        [only] if is_host(only.id) => None,
        _ => snapshot.sensors(None),
    };
    let Some(sensors) = sensors else { return Line::default() };
    let reading = &sensors.latest;
    let memory = used_of_total(reading.memory_used_bytes, reading.memory_total_bytes);
    let mut line = Line::from(styles.span(StyleRole::Dim, "host  cpu "));
    line.extend(bars::percent_meter(styles, reading.load_fraction, 14));
    line.push_span(styles.span(StyleRole::Dim, "  memory "));
    line.extend(bars::meter(styles, GradientRole::Memory, memory_fraction(reading), 8));
    line.push_span(format!(" {memory}"));
    line
}

/// Every sensor's history, with its title.
pub fn charts(
    snapshot: &Snapshot,
    device: Option<DeviceId>,
) -> [(&'static str, HistoryChart<'_>); 7] {
    let sensors = snapshot.sensors(device);
    let reading = sensors.map(|sensors| &sensors.latest);
    let memory = reading.and_then(|reading| reading.memory_total_bytes).map(|total| total as f64);
    let power = reading.and_then(|reading| reading.power_limit_watts);
    let clock = device.and_then(|id| snapshot.device(id)?.max_clock_mhz).map(f64::from);
    let chart = |series, limit, gradient, format| HistoryChart { series, limit, gradient, format };
    [
        (
            "Load",
            chart(sensors.map(|s| &s.load_fraction), Some(1.0), GradientRole::Load, units::percent),
        ),
        (
            "Memory",
            chart(sensors.map(|s| &s.memory_used_bytes), memory, GradientRole::Memory, bytes_f64),
        ),
        (
            "DRAM bandwidth",
            chart(
                sensors.map(|s| &s.dram_bandwidth_fraction),
                Some(1.0),
                GradientRole::Load,
                units::percent,
            ),
        ),
        (
            "Temperature",
            chart(
                sensors.map(|s| &s.temperature_celsius),
                Some(100.0),
                GradientRole::Temperature,
                celsius,
            ),
        ),
        ("Power", chart(sensors.map(|s| &s.power_watts), power, GradientRole::Power, watts)),
        (
            "Clock",
            chart(sensors.map(|s| &s.core_clock_mhz), clock, GradientRole::Latency, megahertz),
        ),
        (
            "Occupancy",
            chart(
                sensors.map(|s| &s.occupancy_fraction),
                Some(1.0),
                GradientRole::Load,
                units::percent,
            ),
        ),
    ]
}

pub fn has_readings(chart: &HistoryChart) -> bool {
    chart.series.and_then(TimeSeries::latest).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_unit_is_written_once() {
        assert_eq!(used_of_total(Some(9 << 30), Some(140 << 30)), "9/140 GiB");
        assert_eq!(used_of_total(Some(5 << 20), Some(8 << 30)), "5 MiB/8 GiB");
        assert_eq!(
            [used_of_total(None, Some(8 << 30)), used_of_total(None, None)],
            ["–/8 GiB", "–"]
        );
    }
}
