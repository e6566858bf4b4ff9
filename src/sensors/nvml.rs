//! NVIDIA's cards, through the management library that comes with their driver.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::gpm::GpmSampler;
use crate::model::{DeviceUser, PcieLink, Reading};

pub const LIBRARY: &str = "libnvidia-ml.so.1";

/// How far back to ask for process samples, since NVML takes them only occasionally.
const LOAD_WINDOW: Duration = Duration::from_secs(1);

/// The library is never unloaded: initialising it is slow, and it leaves threads running.
pub fn open(library: &Path) -> Result<&'static Nvml, String> {
    match Nvml::builder().lib_path(library.as_os_str()).init() {
        Ok(nvml) => Ok(Box::leak(Box::new(nvml))),
        Err(NvmlError::LibloadingError(_)) => Err(format!("{LIBRARY} could not be loaded")),
        Err(error) => Err(format!("NVML did not start: {error}")),
    }
}

pub fn handle(
    nvml: &'static Nvml,
    uuid: Option<&str>,
    pci: Option<&str>,
) -> Option<Device<'static>> {
    let by_uuid = |hex: &str| {
        let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| hex.get(range));
        let uuid = parts.into_iter().collect::<Option<Vec<_>>>()?.join("-");
        ["GPU", "MIG"].iter().find_map(|kind| nvml.device_by_uuid(format!("{kind}-{uuid}")).ok())
    };
    uuid.and_then(by_uuid).or_else(|| nvml.device_by_pci_bus_id(pci?).ok())
}

pub struct NvmlCard {
    device: Device<'static>,
    pcie: Option<PcieLink>,
    gpm: Option<GpmSampler>,
}

impl NvmlCard {
    pub fn find(nvml: &'static Nvml, uuid: Option<&str>, pci: Option<&str>) -> Option<Self> {
        let device = handle(nvml, uuid, pci)?;
        let link = device.max_pcie_link_gen().ok().zip(device.max_pcie_link_width().ok());
        let pcie = link.map(|(generation, lanes)| PcieLink { generation, lanes });
        Some(Self { device, pcie, gpm: handle(nvml, uuid, pci).and_then(GpmSampler::on_card) })
    }

    pub fn read(&mut self) -> Reading {
        let device = &self.device;
        let memory = device.memory_info().ok();
        let watts = |milliwatts: u32| f64::from(milliwatts) / 1000.0;
        Reading {
            source: "nvml".to_owned(),
            load_fraction: device.utilization_rates().ok().and_then(|rates| fraction(rates.gpu)),
            memory_used_bytes: memory.as_ref().map(|memory| memory.used),
            memory_total_bytes: memory.as_ref().map(|memory| memory.total),
            temperature_celsius: device.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
            power_watts: device.power_usage().ok().map(watts),
            power_limit_watts: device.enforced_power_limit().ok().map(watts),
            core_clock_mhz: device.clock_info(Clock::SM).ok(),
            memory_clock_mhz: device.clock_info(Clock::Memory).ok(),
            pcie: self.pcie,
            utilization: self.gpm.as_mut().and_then(GpmSampler::lap),
            users: self.users(),
            ..Reading::default()
        }
    }

    fn users(&self) -> Vec<DeviceUser> {
        let lists =
            [self.device.running_compute_processes(), self.device.running_graphics_processes()];
        // A process that both computes and draws is on both lists, with all its memory on each.
        let processes = lists.into_iter().flatten().flatten();
        let memory: BTreeMap<_, _> =
            processes.map(|process| (process.pid, process.used_gpu_memory)).collect();
        if memory.is_empty() {
            return Vec::new();
        }
        let since = (SystemTime::now() - LOAD_WINDOW).duration_since(SystemTime::UNIX_EPOCH);
        let since = since.unwrap_or_default().as_micros() as u64;
        let samples = match self.device.process_utilization_stats(since) {
            // Only processes that did something have samples.
            Err(NvmlError::NotFound) => Some(Vec::new()),
            samples => samples.ok(),
        };
        let user = |(pid, memory)| DeviceUser {
            pid,
            memory_bytes: match memory {
                UsedGpuMemory::Used(bytes) => Some(bytes),
                UsedGpuMemory::Unavailable => None,
            },
            load_fraction: samples.as_ref().and_then(|samples| {
                let own = samples.iter().filter(|sample| sample.pid == pid);
                fraction(own.max_by_key(|sample| sample.timestamp).map_or(0, |it| it.sm_util))
            }),
            ..DeviceUser::default()
        };
        memory.into_iter().map(user).collect()
    }
}

fn fraction(percent: u32) -> Option<f64> {
    (percent <= 100).then(|| f64::from(percent) / 100.0)
}
