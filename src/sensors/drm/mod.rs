//! GPUs other than NVIDIA's, through the files of their kernel drivers.

mod autosuspend;
mod clients;
mod kfd;
mod memory_pool;
mod pcie;
mod soc;

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::kernel_files::{self, number, numbered};
use super::process_scan::ProcessScan;
use crate::model::{PcieLink, Reading};
use autosuspend::Autosuspend;
use clients::{ClientsOf, DrmClients};
use kfd::Kfd;
use memory_pool::MemoryPool;
pub use soc::SocGpu;

/// A GPU with a PCI address.
pub struct DrmCard {
    directory: PathBuf,
    /// The `cardN` directory.
    node: Option<PathBuf>,
    hwmon: Option<PathBuf>,
    pcie: Option<PcieLink>,
    memory_pool: MemoryPool,
    /// The hwmon files that may hold the sustained power limit.
    power_limit_files: &'static [&'static str],
    autosuspend: Option<Autosuspend>,
    clients: DrmClients,
    kfd: Option<Kfd>,
    /// In microjoules, at the last reading.
    energy: Option<(Instant, f64)>,
}

impl DrmCard {
    pub fn find(root: &Path, pci_address: &str) -> Option<Self> {
        // The address comes from a driver, so it is compared and never made into a path.
        let mut devices = root.join("sys/bus/pci/devices").read_dir().ok()?.flatten();
        let directory = devices.find(|entry| entry.file_name() == pci_address)?.path();
        let first = |name, prefix| numbered(directory.join(name), prefix).into_iter().next();
        let [node, hwmon] = [("drm", "card"), ("hwmon", "hwmon")]
            .map(|(name, prefix)| Some(first(name, prefix)?.1));
        let driver = hwmon.as_ref().and_then(|hwmon| kernel_files::text(hwmon.join("name")));
        let is_amdgpu = driver.is_some_and(|name| name.trim() == "amdgpu");
        let memory_pool = MemoryPool::of(&directory, hwmon.as_deref());
        directory.join("drm").exists().then(|| Self {
            autosuspend: is_amdgpu.then(|| Autosuspend::new(&directory, node.clone())),
            node,
            hwmon,
            pcie: pcie::link(&directory),
            memory_pool,
            // On xe, `power1_cap` is the limit for bursts.
            power_limit_files: if is_amdgpu {
                &["power1_cap"]
            } else {
                &["power1_max", "power2_max"]
            },
            clients: DrmClients::new(
                ClientsOf::PciAddress(pci_address.to_owned()),
                memory_pool == MemoryPool::Gtt,
            ),
            kfd: Kfd::find(root, pci_address),
            energy: None,
            directory: directory.clone(),
        })
    }

    /// Loads and Intel's power come from counters, so the first reading lacks them.
    pub fn read(&mut self, process_scan: &ProcessScan, now: Instant) -> Reading {
        let mut reading = Reading {
            source: "drm".to_owned(),
            memory_used_bytes: self.memory_pool.used(&self.directory),
            memory_total_bytes: self.memory_pool.total(&self.directory),
            pcie: self.pcie,
            ..Reading::default()
        };
        // Reading a sensor or a client's counters can wake a laptop's sleeping card.
        let status = kernel_files::text(self.directory.join("power/runtime_status"));
        if status.is_some_and(|status| status.trim() == "suspended") {
            self.autosuspend.iter_mut().for_each(Autosuspend::cancel);
            return Reading {
                load_fraction: Some(0.0),
                note: Some("the card is asleep".to_owned()),
                ..reading
            };
        }

        let (clients_load, users) = self.clients.read(process_scan, now);
        reading.users = users;
        let has_rocm_users = self.kfd.as_ref().is_some_and(|kfd| kfd.add_users(&mut reading.users));
        let is_used = has_rocm_users || clients_load.is_some_and(|load| load > 0.0);
        if !is_used
            && self.autosuspend.as_ref().is_some_and(|autosuspend| autosuspend.is_paused(now))
        {
            let note = "the card was idle, and is left alone so that it can sleep";
            return Reading { note: Some(note.to_owned()), ..reading };
        }
        let percent =
            number::<u8>(self.directory.join("gpu_busy_percent")).filter(|&percent| percent <= 100);
        reading.load_fraction = percent.map(|percent| f64::from(percent) / 100.0).or(clients_load);
        match &mut self.autosuspend {
            Some(autosuspend) if is_used || percent > Some(0) => autosuspend.cancel(),
            Some(autosuspend) => autosuspend.note_idle(now),
            None => {}
        }
        self.read_hwmon(&mut reading, now);
        reading
    }

    fn read_hwmon(&mut self, reading: &mut Reading, now: Instant) {
        reading.temperature_celsius = self.hwmon(&["temp1_input", "temp2_input"], 1e3);
        reading.power_watts = self
            .hwmon(&["power1_average", "power1_input"], 1e6)
            .or_else(|| self.power_from_energy(now));
        // 0 means that there is no limit.
        let limit = self.hwmon(self.power_limit_files, 1e6);
        reading.power_limit_watts = limit.filter(|&watts| watts > 0.0);
        let megahertz = |file| self.hwmon(&[file], 1e6).map(|megahertz| megahertz as u32);
        reading.core_clock_mhz = megahertz("freq1_input")
            .or_else(|| number(self.node.as_ref()?.join("gt_act_freq_mhz")))
            .or_else(|| number(self.directory.join("tile0/gt0/freq0/act_freq")));
        reading.memory_clock_mhz = megahertz("freq2_input");
    }

    /// The first of the files that gives a number, divided by `per_unit`.
    fn hwmon(&self, files: &[&str], per_unit: f64) -> Option<f64> {
        let directory = self.hwmon.as_ref()?;
        let value = files.iter().find_map(|file| number::<i64>(directory.join(file)))?;
        Some(value as f64 / per_unit)
    }

    fn power_from_energy(&mut self, now: Instant) -> Option<f64> {
        let microjoules = self.hwmon(&["energy1_input", "energy2_input"], 1.0)?;
        let (then, before) = self.energy.replace((now, microjoules))?;
        let watts = (microjoules - before) / 1e6 / (now - then).as_secs_f64();
        (watts.is_finite() && watts >= 0.0).then_some(watts)
    }
}

#[cfg(test)]
mod tests;
