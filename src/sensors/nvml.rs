//! NVIDIA's cards, through the management library that comes with their driver.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::gpm::GpmSampler;
use super::nvml_library::handle;
use crate::model::{DeviceUser, PcieLink, Reading};

/// How far back to ask for process samples, since NVML takes them only occasionally.
const LOAD_WINDOW: Duration = Duration::from_secs(1);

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
