//! The host, which is also what every CPU device runs on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::cpu_temperature::CpuTemperature;
use super::kernel_files;
use super::process_scan::ProcessScan;
use crate::model::{DeviceUser, Host, OpenClUse, Reading, text};
use crate::procfs::{ProcDir, Stat};

/// The clock is a mean over this many cores at most, as each costs a file read.
const CLOCK_SAMPLES: usize = 8;

pub fn host() -> Host {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(memory.with_cpu(CpuRefreshKind::nothing())).ok();
    let clean = |name: &str| Some(text::name(name.as_bytes())).filter(|name| !name.is_empty());
    Host {
        name: System::host_name().ok().as_deref().and_then(clean),
        os: System::long_os_version().ok().as_deref().and_then(clean),
        kernel: System::kernel_version().ok().as_deref().and_then(clean),
        cpu: system.as_ref().and_then(|system| clean(system.cpus().first()?.brand())),
        memory_bytes: system.map(|system| system.total_memory()).filter(|&bytes| bytes > 0),
        cpu_use: None,
    }
}

pub struct HostSensors {
    system: Option<System>,
    temperature: CpuTemperature,
    clock_files: Vec<PathBuf>,
    own_directory: ProcDir,
    own_time: OwnCpuTime,
    /// By pid: the last status of each process that has an OpenCL driver mapped.
    users: BTreeMap<u32, Stat>,
    pub read_at: Instant,
}

impl HostSensors {
    pub fn new(root: &Path, process_scan: &ProcessScan) -> Self {
        let cores = kernel_files::numbered(root.join("sys/devices/system/cpu"), "cpu");
        let sampled = cores.iter().step_by(cores.len().div_ceil(CLOCK_SAMPLES).max(1));
        let files = sampled.map(|(_, core)| core.join("cpufreq/scaling_cur_freq"));
        let own_directory = ProcDir(root.join("proc/self"));
        let usage = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_usage());
        Self {
            temperature: CpuTemperature::find(root),
            clock_files: files.filter(|file| file.exists()).collect(),
            system: System::new_with_specifics(usage).ok(),
            own_time: OwnCpuTime::read(&own_directory, process_scan),
            own_directory,
            users: BTreeMap::new(),
            read_at: Instant::now(),
        }
    }

    /// Loads are those since the last reading, and fractions of all cores together.
    pub fn read(&mut self, process_scan: &ProcessScan) -> Reading {
        let mut reading = Reading {
            source: "host".to_owned(),
            temperature_celsius: self.temperature.read(),
            core_clock_mhz: self.clock(),
            ..Reading::default()
        };
        let Some(system) = &mut self.system else { return reading };
        system.refresh_cpu_usage();
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        if system.total_memory() > 0 {
            reading.memory_used_bytes = Some(system.used_memory());
            reading.memory_total_bytes = Some(system.total_memory());
        }
        let core_seconds = (self.read_at - before).as_secs_f64() * system.cpus().len() as f64;
        let load = f64::from(system.global_cpu_usage()) / 100.0;
        if core_seconds > 0.0 && load.is_finite() {
            let load = load.clamp(0.0, 1.0);
            let own_time = OwnCpuTime::read(&self.own_directory, process_scan);
            let own_seconds = own_time.since(&self.own_time);
            self.own_time = own_time;
            reading.load_fraction = Some(load);
            reading.own_load_fraction =
                own_seconds.map(|own| (own / core_seconds).clamp(0.0, load));
            reading.users = self.read_users(process_scan, core_seconds);
        }
        reading
    }

    fn read_users(&mut self, process_scan: &ProcessScan, core_seconds: f64) -> Vec<DeviceUser> {
        let before = std::mem::take(&mut self.users);
        let mut users = Vec::new();
        for (&pid, process) in &process_scan.processes {
            if process
                .libraries
                .as_ref()
                .is_none_or(|libraries| libraries.opencl != OpenClUse::Driver)
            {
                continue;
            }
            // A process without memory is a zombie.
            if let Some(stat) = process.directory.stat().filter(|stat| stat.resident_bytes > 0) {
                let used = before.get(&pid).map(|then| stat.cpu_seconds - then.cpu_seconds);
                let load = used.map(|seconds| (seconds / core_seconds).clamp(0.0, 1.0));
                self.users.insert(pid, stat);
                users.push(DeviceUser {
                    pid,
                    memory_bytes: Some(stat.resident_bytes),
                    load_fraction: load,
                    ..DeviceUser::default()
                });
            }
        }
        users
    }

    fn clock(&self) -> Option<u32> {
        let kilohertz: Vec<u64> =
            self.clock_files.iter().filter_map(kernel_files::number).collect();
        let mean = kilohertz.iter().sum::<u64>().checked_div(kilohertz.len() as u64)?;
        (mean / 1000).try_into().ok()
    }
}

/// The CPU time of cltop and its workers, including those that have exited.
struct OwnCpuTime {
    seconds: Option<f64>,
    /// Children that are not workers: traced programs.
    traced_children: Vec<u32>,
}

impl OwnCpuTime {
    fn read(own_directory: &ProcDir, process_scan: &ProcessScan) -> Self {
        let with_children = |directory: &ProcDir| {
            directory.stat().map(|stat| stat.cpu_seconds + stat.children_cpu_seconds)
        };
        let workers = process_scan.processes.values().filter(|process| process.is_worker);
        let workers: f64 = workers.filter_map(|worker| with_children(&worker.directory)).sum();
        let traced_children = process_scan
            .processes
            .iter()
            .filter(|(_, process)| process.is_child && !process.is_worker);
        Self {
            seconds: with_children(own_directory).map(|own| own + workers),
            traced_children: traced_children.map(|(&pid, _)| pid).collect(),
        }
    }

    /// Unknown just after a traced child has ended, since the kernel then adds its time to cltop's.
    fn since(&self, before: &Self) -> Option<f64> {
        let none_ended =
            before.traced_children.iter().all(|pid| self.traced_children.contains(pid));
        none_ended.then_some(self.seconds? - before.seconds?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sensors::fixture::FakeRoot;

    #[test]
    fn own_time_covers_workers_and_not_traced_programs() {
        let (root, own) = (FakeRoot::new(), std::process::id());
        let mut process_scan = ProcessScan::new(root.path("proc"));
        let mut own_time = |ticks: u64| {
            root.process("self", "cltop", 1, ticks);
            root.process(8, "exe", own, 2 * ticks);
            root.write("proc/8/cmdline", "cltop\0worker\0");
            root.process(9, "exe", 1, 4 * ticks);
            root.write("proc/9/cmdline", "cltop\0worker\0");
            process_scan.update(Instant::now());
            OwnCpuTime::read(&ProcDir(root.path("proc/self")), &process_scan)
        };
        root.process(7, "sim", own, 0);
        let first = own_time(0);
        root.process(7, "sim", own, 800);
        let second = own_time(100);
        assert_eq!(second.since(&first), Some(3.0));
        std::fs::remove_dir_all(root.path("proc/7")).unwrap();
        assert_eq!(own_time(200).since(&second), None);
    }

    #[test]
    fn users_are_the_processes_that_map_the_driver() {
        let root = FakeRoot::new();
        root.process(7, "sim", 1, 0);
        root.write("proc/7/maps", "7f00-7f10 r-xp 0 08:01 5 /usr/lib/libpocl.so.2\n");
        root.process(8, "editor", 1, 0);
        root.write("sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", "2000000\n");
        root.write("sys/devices/system/cpu/cpu1/cpufreq/scaling_cur_freq", "3000000\n");
        let mut process_scan = ProcessScan::new(root.path("proc"));
        process_scan.update(Instant::now());
        let mut host = HostSensors::new(&root.path(""), &process_scan);
        let loads = [(); 2].map(|()| {
            let Reading { core_clock_mhz, users, .. } = host.read(&process_scan);
            assert_eq!(core_clock_mhz, Some(2500));
            users.iter().map(|user| (user.pid, user.load_fraction)).collect::<Vec<_>>()
        });
        assert_eq!(loads, [[(7, None)], [(7, Some(0.0))]]);
    }
}
