//! AMD's and Intel's cards, through the files of their kernel drivers.

mod clients;
mod kfd;
mod pcie;

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::kernel_files::{self, number, numbered};
use super::process_scan::ProcessScan;
use crate::model::{PcieLink, Reading};
use clients::DrmClients;
use kfd::Kfd;

pub struct DrmCard {
    directory: PathBuf,
    /// The `cardN` directory.
    node: Option<PathBuf>,
    hwmon: Option<PathBuf>,
    pcie: Option<PcieLink>,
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
        directory.join("drm").exists().then(|| Self {
            node: first("drm", "card").map(|(_, path)| path),
            hwmon: first("hwmon", "hwmon").map(|(_, path)| path),
            pcie: pcie::link(&directory),
            clients: DrmClients::new(pci_address),
            kfd: Kfd::find(root, pci_address),
            energy: None,
            directory: directory.clone(),
        })
    }

    /// Loads and Intel's power come from counters, so the first reading lacks them.
    pub fn read(&mut self, process_scan: &ProcessScan, now: Instant) -> Reading {
        let mut reading = Reading {
            source: "drm".to_owned(),
            memory_used_bytes: number(self.directory.join("mem_info_vram_used")),
            memory_total_bytes: number(self.directory.join("mem_info_vram_total")),
            pcie: self.pcie,
            ..Reading::default()
        };
        // Reading a sensor or a client's counters can wake a laptop's sleeping card.
        let status = kernel_files::text(self.directory.join("power/runtime_status"));
        if status.is_some_and(|status| status.trim() == "suspended") {
            return Reading { load_fraction: Some(0.0), ..reading };
        }

        let (clients_load, users) = self.clients.read(process_scan, now);
        reading.users = users;
        if let Some(kfd) = &self.kfd {
            kfd.add_users(&mut reading.users);
        }
        let percent = number::<u8>(self.directory.join("gpu_busy_percent")).filter(|&it| it <= 100);
        reading.load_fraction = percent.map(|percent| f64::from(percent) / 100.0).or(clients_load);
        reading.temperature_celsius = self.hwmon(&["temp1_input", "temp2_input"], 1e3);
        reading.power_watts = self
            .hwmon(&["power1_average", "power1_input"], 1e6)
            .or_else(|| self.power_from_energy(now));
        // 0 means that there is no limit.
        let limit = self.hwmon(&["power1_cap", "power1_max", "power2_max"], 1e6);
        reading.power_limit_watts = limit.filter(|&watts| watts > 0.0);
        let megahertz = |file| self.hwmon(&[file], 1e6).map(|megahertz| megahertz as u32);
        reading.core_clock_mhz = megahertz("freq1_input")
            .or_else(|| number(self.node.as_ref()?.join("gt_act_freq_mhz")))
            .or_else(|| number(self.directory.join("tile0/gt0/freq0/act_freq")));
        reading.memory_clock_mhz = megahertz("freq2_input");
        reading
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
