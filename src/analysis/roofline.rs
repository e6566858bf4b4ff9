//! The roofline model (Williams, Waterman and Patterson, 2009): a kernel goes no faster than the
//! device computes, or than memory feeds it.

use crate::model::{Benchmark, DeviceId, Group, Snapshot, Unit};

#[derive(Debug, Clone, PartialEq)]
pub struct Roofline<'a> {
    /// GB/s from global memory: the slope.
    pub bandwidth: f64,
    /// The highest first. There is at least one.
    pub roofs: Vec<Roof<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Roof<'a> {
    /// Such as `fp32`.
    pub name: &'a str,
    /// 10^9 operations a second.
    pub peak: f64,
    pub unit: Unit,
    /// Operations per byte. A kernel with fewer is bound by memory.
    pub ridge: f64,
}

/// `None` until both `memory.global` and a compute benchmark have a figure.
pub fn of(snapshot: &Snapshot, device: DeviceId) -> Option<Roofline<'_>> {
    let figure = |row: &Benchmark| row.reliable_median().filter(|&figure| figure > 0.0);
    let rows = || snapshot.benchmarks.iter().filter(|row| row.device == device);
    let bandwidth = figure(rows().find(|row| row.name == "memory.global")?)?;
    let mut roofs: Vec<_> = rows()
        .filter(|row| row.group() == Some(Group::Compute))
        .filter_map(|row| {
            let (name, peak) = (row.name.split_once('.')?.1, figure(row)?);
            Some(Roof { name, peak, unit: row.unit, ridge: peak / bandwidth })
        })
        .collect();
    roofs.sort_by(|a, b| b.peak.total_cmp(&a.peak));
    (!roofs.is_empty()).then_some(Roofline { bandwidth, roofs })
}

impl Roofline<'_> {
    /// The most that a kernel with this many operations per byte can reach under `roof`.
    pub fn attainable(&self, roof: &Roof, intensity: f64) -> f64 {
        roof.peak.min(self.bandwidth * intensity)
    }

    /// The least and the most operations per byte to draw, so that every ridge has room around it.
    pub fn intensities(&self) -> [f64; 2] {
        let (highest, lowest) = (self.roofs[0], self.roofs[self.roofs.len() - 1]);
        [(lowest.ridge / 16.0).log2().floor().exp2(), (highest.ridge * 8.0).log2().ceil().exp2()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn snapshot(rows: &[(&str, f64)]) -> Snapshot {
        let row = |&(name, median): &(&str, f64)| Benchmark {
            name: name.into(),
            median: Some(median),
            ..Benchmark::default()
        };
        Snapshot { benchmarks: rows.iter().map(row).collect(), ..Snapshot::default() }
    }

    #[test]
    fn the_ridge_is_where_the_slope_meets_the_roof() {
        let snapshot =
            snapshot(&[("compute.fp64", 300.0), ("memory.global", 50.0), ("compute.fp32", 600.0)]);
        let roofline = of(&snapshot, DeviceId::default()).unwrap();
        let fp32 = &roofline.roofs[0];
        assert_eq!((fp32.name, fp32.ridge), ("fp32", 12.0));
        assert_eq!(
            [2.0, 12.0, 99.0].map(|at| roofline.attainable(fp32, at)),
            [100.0, 600.0, 600.0]
        );
        assert_eq!(roofline.intensities(), [0.25, 128.0]);
    }

    #[test]
    fn it_needs_both_memory_and_compute() {
        let no_bandwidth = [("memory.global", 0.0), ("compute.fp32", 1.0)];
        for rows in [&[("memory.global", 50.0)][..], &[("compute.fp32", 600.0)], &no_bandwidth] {
            assert_eq!(of(&snapshot(rows), DeviceId::default()), None);
        }
    }
}
