//! NVIDIA's GPU Performance Monitoring, on Hopper and later. It sees all work on the card, or on
//! one of its MIG instances.

use std::path::Path;
use std::time::{Duration, Instant};

use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::gpm::{GpmSample, gpm_metrics_get};

use super::nvml_library;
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
    /// The id of the card's GPU instance, if the device is one.
    instance: Option<u32>,
    last: Option<(GpmSample<'static>, Instant)>,
}

impl GpmSampler {
    /// NVML requires two samples to be further apart than this.
    pub const MIN_INTERVAL: Duration = Duration::from_millis(100);

    /// Starts the first interval. `None` unless the device is an NVIDIA card with GPM.
    pub fn start(device: &Device) -> Option<Self> {
        let nvml = nvml_library::open(Path::new(nvml_library::LIBRARY)).ok()?;
        Self::on_card(nvml_library::handle(
            nvml,
            device.uuid.as_deref(),
            device.pci_address.as_deref(),
        )?)
    }

    /// `None` for a card that MIG has divided, whose figures would include other instances' work.
    pub(super) fn on_card(device: nvml_wrapper::Device<'static>) -> Option<Self> {
        let (card, instance) = match device.mig_parent_device() {
            Ok(card) => (card, Some(instance_id(&device)?)),
            Err(_) if device.mig_mode().is_ok_and(|mode| mode.current != 0) => return None,
            Err(_) => (device, None),
        };
        card.gpm_support().ok()?.then(|| Self { last: sample(&card, instance), card, instance })
    }

    /// The theoretical bandwidth, of which the DRAM figure is a share. NVML does not give an instance's.
    pub fn dram_bytes_per_second(&self) -> Option<f64> {
        if self.instance.is_some() {
            return None;
        }
        let megahertz = self.card.max_clock_info(Clock::Memory).ok()?;
        let bits = self.card.memory_bus_width().ok()?;
        // Two transfers a cycle.
        Some(f64::from(megahertz) * 2e6 * f64::from(bits) / 8.0).filter(|&rate| rate > 0.0)
    }

    /// Ends the interval and starts the next. `None` if it was no longer than
    /// [`Self::MIN_INTERVAL`], or if the card gave no figure.
    pub fn lap(&mut self) -> Option<Utilization> {
        let (first, started) =
            std::mem::replace(&mut self.last, sample(&self.card, self.instance))?;
        let (last, _) =
            self.last.as_ref().filter(|sample| sample.1 - started > Self::MIN_INTERVAL)?;
        let results = gpm_metrics_get(self.card.nvml(), &first, last, &METRICS).ok()?;
        let fraction = |metric| {
            let percent = results.iter().flatten().find(|result| result.metric_id == metric)?.value;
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

fn sample(
    card: &nvml_wrapper::Device<'static>,
    instance: Option<u32>,
) -> Option<(GpmSample<'static>, Instant)> {
    let sample = instance.map_or_else(|| card.gpm_sample(), |id| card.gpm_mig_sample(id));
    Some((sample.ok()?, Instant::now()))
}

/// nvml-wrapper has no method for this call.
fn instance_id(device: &nvml_wrapper::Device) -> Option<u32> {
    let (ask, mut id) = (device.nvml().lib().nvmlDeviceGetGpuInstanceId.as_ref().ok()?, 0);
    // SAFETY: the handle is this library's, and the pointer is to a local.
    (unsafe { ask(device.handle(), &mut id) } == 0).then_some(id)
}
