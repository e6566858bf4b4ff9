//! Sweeps as curves, and the few figures that sum each one up.

use crate::model::{Benchmark, DeviceId, Group, Snapshot, Unit};
use crate::units;

/// The rows of one sweep on one device.
#[derive(Debug, Clone)]
pub struct Curve<'a> {
    pub name: &'a str,
    pub unit: Unit,
    /// By rising size, whatever their status.
    pub rows: Vec<&'a Benchmark>,
    /// GB/s of the PCIe link, if the curve's bytes cross one whose speed is known.
    link: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    pub size_bytes: u64,
    /// In the curve's unit.
    pub value: f64,
}

/// Every sweep of a device, in the order in which they were measured.
pub fn all(snapshot: &Snapshot, device: DeviceId) -> Vec<Curve<'_>> {
    let pcie = snapshot.sensors(Some(device)).and_then(|sensors| sensors.latest.pcie);
    let one_way = pcie.and_then(|link| link.gigabytes_per_second());
    let mut curves: Vec<Curve> = Vec::new();
    let in_sweep = |row: &&Benchmark| row.device == device && row.size_bytes.is_some();
    for row in snapshot.benchmarks.iter().filter(in_sweep) {
        match curves.iter_mut().find(|curve| curve.name == row.name) {
            Some(curve) => curve.rows.push(row),
            None => {
                let link = one_way.zip(directions(&row.name)).map(|(speed, ways)| speed * ways);
                curves.push(Curve { name: &row.name, unit: row.unit, rows: vec![row], link });
            }
        }
    }
    curves.iter_mut().for_each(|curve| curve.rows.sort_by_key(|row| row.size_bytes));
    curves
}

/// How many directions of the link a benchmark uses.
fn directions(name: &str) -> Option<f64> {
    match name.strip_prefix("transfer.")?.split('.').next()? {
        "write" | "read" => Some(1.0),
        "duplex" => Some(2.0),
        _ => None,
    }
}

impl Curve<'_> {
    /// The figures that can be relied on, by rising size.
    pub fn points(&self) -> Vec<Point> {
        let point = |row: &&Benchmark| {
            let value = row.reliable_median().filter(|&value| value > 0.0)?;
            Some(Point { size_bytes: row.size_bytes.filter(|&size| size > 0)?, value })
        };
        self.rows.iter().filter_map(point).collect()
    }

    pub fn is_transfer(&self) -> bool {
        self.rows[0].group() == Some(Group::Transfer)
    }

    /// The time that the smallest transfer takes.
    pub fn latency_ns(&self) -> Option<f64> {
        let smallest = *self.points().first().filter(|_| self.is_transfer())?;
        Some(smallest.size_bytes as f64 / smallest.value)
    }

    /// The highest point of a bandwidth curve.
    pub fn peak(&self) -> Option<Point> {
        let highest = self.points().into_iter().max_by(|a, b| a.value.total_cmp(&b.value));
        highest.filter(|_| self.unit == Unit::GigabytesPerSecond)
    }

    /// The largest size's result, if it is far below the peak. The peak then measures a cache.
    pub fn lower_end(&self) -> Option<Point> {
        let peak = self.peak()?;
        self.points().pop().filter(|last| last.value < peak.value * 0.7)
    }

    /// The size at which a transfer first reaches half its peak: Hockney's n½. Between two measured
    /// sizes, the time is taken to grow in a straight line.
    pub fn half_peak_bytes(&self) -> Option<u64> {
        let half = self.peak().filter(|_| self.is_transfer())?.value / 2.0;
        let points = self.points();
        let reached = points.iter().position(|point| point.value >= half)?;
        let [below, above] = [points[reached.checked_sub(1)?], points[reached]];
        // The bytes by which each size falls short of, or beats, half the peak in its own time.
        let lead = |point: Point| point.size_bytes as f64 * (1.0 - half / point.value);
        let along = lead(below) / (lead(below) - lead(above));
        let [from, to] = [below, above].map(|point| point.size_bytes as f64);
        Some((from + along * (to - from)) as u64)
    }

    /// The peak as a fraction of the PCIe link's speed.
    pub fn link_share(&self) -> Option<f64> {
        Some(self.peak()?.value / self.link?)
    }

    /// `peak 47.5 GB/s at 1 GiB, 75% of the PCIe link, half from 730 KiB, latency 15.2 µs`, or for
    /// other sweeps both ends: `1.25 ns at 4 KiB to 98.0 ns at 256 MiB`.
    pub fn summary(&self) -> String {
        let at = |point: &Point| {
            format!("{} at {}", self.unit.text(point.value), units::bytes(point.size_bytes))
        };
        match (&self.points()[..], self.peak()) {
            ([], _) => self.rows[0].result_text(),
            (_, Some(peak)) if self.is_transfer() => {
                let parts = [
                    Some(format!("peak {}", at(&peak))),
                    self.lower_end().map(|last| format!("down to {}", at(&last))),
                    self.link_share()
                        .map(|share| format!("{} of the PCIe link", units::percent(share))),
                    self.half_peak_bytes().map(|size| format!("half from {}", units::bytes(size))),
                    self.latency_ns()
                        .map(|time| format!("latency {}", Unit::Nanoseconds.text(time))),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
            }
            ([only], _) => at(only),
            ([first, .., last], _) => format!("{} to {}", at(first), at(last)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{BenchStatus, PcieLink, Reading, Sensors};

    /// Transfers that take 10 µs and then move 50 GB/s, over a link of 63 GB/s.
    fn ideal(name: &str) -> Snapshot {
        let row = |size: u64| Benchmark {
            name: name.into(),
            size_bytes: Some(size),
            unit: Unit::GigabytesPerSecond,
            median: Some(size as f64 / (10_000.0 + size as f64 / 50.0)),
            ..Benchmark::default()
        };
        let latest =
            Reading { pcie: Some(PcieLink { generation: 5, lanes: 16 }), ..Reading::default() };
        Snapshot {
            benchmarks: (1..=15).rev().map(|power| row(1 << (2 * power))).collect(),
            sensors: vec![Sensors {
                device: Some(DeviceId::default()),
                latest,
                ..Sensors::default()
            }],
            ..Snapshot::default()
        }
    }

    fn summary(snapshot: &Snapshot) -> String {
        all(snapshot, DeviceId::default())[0].summary()
    }

    #[test]
    fn an_ideal_link_gives_back_its_latency_peak_and_half_size() {
        // Half of 50 GB/s is reached at 10 µs × 50 GB/s, which is 488 KiB.
        assert_eq!(
            summary(&ideal("transfer.write.pinned")),
            "peak 50.0 GB/s at 1 GiB, 79% of the PCIe link, half from 488 KiB, latency 10.0 µs"
        );
    }

    #[test]
    fn the_link_counts_twice_for_duplex_and_not_within_the_device() {
        assert!(summary(&ideal("transfer.duplex")).contains("40% of the PCIe link"));
        assert!(!summary(&ideal("transfer.copy")).contains("PCIe"));
    }

    #[test]
    fn rows_that_are_not_ok_give_no_point() {
        let mut snapshot = ideal("transfer.copy");
        snapshot.benchmarks[0].status = BenchStatus::Unreliable;
        assert!(summary(&snapshot).contains("at 256 MiB"));
        for row in &mut snapshot.benchmarks {
            (row.status, row.median) = (BenchStatus::Failed, None);
        }
        assert_eq!(summary(&snapshot), "failed");
    }
}
