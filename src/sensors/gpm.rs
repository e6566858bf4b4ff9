//! NVIDIA's GPU Performance Monitoring, on Hopper and later. It sees all work on the card.

use std::path::Path;
use std::time::{Duration, Instant};

use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};

use super::nvml;
use crate::model::{Device, Utilization};

const METRICS: [GpmMetricId; 6] = [
    GpmMetricId::DramBwUtil,
    GpmMetricId::SmUtil,
    GpmMetricId::SmOccupancy,
    GpmMetricId::Fp32Util,
    GpmMetricId::Fp64Util,
    GpmMetricId::IntegerUtil,
];

/// Measures a card's utilization over consecutive intervals, like a stopwatch.
pub struct GpmSampler {
    card: nvml_wrapper::Device<'static>,
    last: Option<(GpmSample<'static>, Instant)>,
}

impl GpmSampler {
    /// NVML requires two samples to be further apart than this.
    pub const MIN_INTERVAL: Duration = Duration::from_millis(100);

    /// Starts the first interval. `None` unless the device is an NVIDIA card with GPM.
    pub fn start(device: &Device) -> Option<Self> {
        let nvml = nvml::open(Path::new(nvml::LIBRARY)).ok()?;
        Self::on_card(nvml::handle(nvml, device.uuid.as_deref(), device.pci_address.as_deref())?)
    }

    pub(super) fn on_card(card: nvml_wrapper::Device<'static>) -> Option<Self> {
        card.gpm_support().ok()?.then(|| Self { last: sample(&card), card })
    }

    /// The theoretical bandwidth, of which the DRAM figure is a share.
    pub fn dram_bytes_per_second(&self) -> Option<f64> {
        let megahertz = self.card.max_clock_info(Clock::Memory).ok()?;
        let bits = self.card.memory_bus_width().ok()?;
        // Two transfers a cycle.
        Some(f64::from(megahertz) * 2e6 * f64::from(bits) / 8.0).filter(|&rate| rate > 0.0)
    }

    /// Ends the interval and starts the next. `None` if it was no longer than
    /// [`Self::MIN_INTERVAL`], or if the card gave no figure.
    pub fn lap(&mut self) -> Option<Utilization> {
        let (first, started) = std::mem::replace(&mut self.last, sample(&self.card))?;
        let (last, _) = self.last.as_ref().filter(|it| it.1 - started > Self::MIN_INTERVAL)?;
        let results = gpm_metrics_get(self.card.nvml(), &first, last, &METRICS).ok()?;
        let fraction = |metric| {
            let percent = results.iter().flatten().find(|it| it.metric_id == metric)?.value;
            (percent.is_finite() && percent >= 0.0).then(|| percent.min(100.0) / 100.0)
        };
        let [dram_bandwidth, compute_units, occupancy, fp32, fp64, integer] = METRICS.map(fraction);
        let utilization = Utilization {
            dram_bandwidth_fraction: dram_bandwidth,
            compute_units_fraction: compute_units,
            occupancy_fraction: occupancy,
            fp32_fraction: fp32,
            fp64_fraction: fp64,
            integer_fraction: integer,
        };
        (utilization != Utilization::default()).then_some(utilization)
    }
}

fn sample(card: &nvml_wrapper::Device<'static>) -> Option<(GpmSample<'static>, Instant)> {
    Some((card.gpm_sample().ok()?, Instant::now()))
}
