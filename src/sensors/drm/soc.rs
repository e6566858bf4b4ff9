//! The GPU of a system on a chip, which has no PCI address: Mali, Adreno and VideoCore.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::clients::{ClientsOf, DrmClients, ENGINES};
use crate::model::Reading;
use crate::sensors::kernel_files::{number, numbered, text};
use crate::sensors::process_scan::ProcessScan;

struct KernelDriver {
    /// In `/sys/bus/platform/drivers`.
    directory: &'static str,
    /// As fdinfo's `drm-driver`.
    name: &'static str,
    /// How OpenCL's names for its GPUs begin.
    devices: &'static [&'static str],
    /// The bit of its `profiling` file without which it times no job.
    timing_bit: Option<u32>,
}

#[rustfmt::skip]
const DRIVERS: [KernelDriver; 4] = [
    KernelDriver { directory: "panfrost", name: "panfrost", devices: &["Mali"], timing_bit: Some(1) },
    KernelDriver { directory: "panthor", name: "panthor", devices: &["Mali"], timing_bit: Some(2) },
    KernelDriver { directory: "adreno", name: "msm", devices: &["FD", "Adreno", "QUALCOMM Adreno"], timing_bit: None },
    KernelDriver { directory: "v3d", name: "v3d", devices: &["V3D"], timing_bit: None },
];

pub struct SocGpu {
    directory: PathBuf,
    timing_bit: Option<u32>,
    clock_file: Option<PathBuf>,
    temperature_files: Vec<PathBuf>,
    clients: DrmClients,
    /// By V3D queue: its clock and its busy time at the last reading, in nanoseconds.
    queues: BTreeMap<String, (u64, u64)>,
}

impl SocGpu {
    /// `None` unless the kernel has exactly one GPU of the family that OpenCL's name is from.
    pub fn find(root: &Path, device_name: &str) -> Option<Self> {
        let is_of_family = |driver: &&KernelDriver| {
            driver.devices.iter().any(|prefix| device_name.starts_with(prefix))
        };
        let bound = |driver: &'static KernelDriver| {
            let links = entries(&root.join("sys/bus/platform/drivers").join(driver.directory));
            links.filter(|link| link.join("driver").exists()).map(move |link| (driver, link))
        };
        let found: Vec<_> = DRIVERS.iter().filter(is_of_family).flat_map(bound).collect();
        let [(driver, directory)] = found.try_into().ok()?;
        let zones = numbered(root.join("sys/class/thermal"), "thermal_zone").into_iter();
        let is_gpu =
            |zone: &PathBuf| text(zone.join("type")).is_some_and(|kind| kind.starts_with("gpu"));
        Some(Self {
            timing_bit: driver.timing_bit,
            clock_file: entries(&directory.join("devfreq"))
                .next()
                .map(|entry| entry.join("cur_freq")),
            temperature_files: zones
                .map(|it| it.1)
                .filter(is_gpu)
                .map(|zone| zone.join("temp"))
                .collect(),
            clients: DrmClients::new(ClientsOf::Driver(driver.name), false),
            queues: BTreeMap::new(),
            directory,
        })
    }

    /// These GPUs sleep between any two jobs, and none of these files wakes them.
    pub fn read(&mut self, process_scan: &ProcessScan, now: Instant) -> Reading {
        let (clients_load, users) = self.clients.read(process_scan, now);
        let millidegrees = self.temperature_files.iter().filter_map(number::<i32>).max();
        let hertz = self.clock_file.as_ref().and_then(number::<u64>);
        let mut reading = Reading {
            source: "drm".to_owned(),
            load_fraction: self.v3d_load().or(clients_load),
            temperature_celsius: millidegrees.map(|millidegrees| f64::from(millidegrees) / 1e3),
            core_clock_mhz: hertz.map(|hertz| (hertz as f64 / 1e6).round() as u32),
            users,
            ..Reading::default()
        };
        let profiling = self.directory.join("profiling");
        // Without the file, the kernel has a switch that only root can read, and counters that
        // stand still while it is off.
        if let Some(bit) = self.timing_bit
            && number::<u32>(&profiling).map_or(clients_load == Some(0.0), |flags| flags & bit == 0)
        {
            reading.load_fraction = None;
            reading.users.iter_mut().for_each(|user| user.load_fraction = None);
            reading.note = (profiling.exists())
                .then(|| format!("no load until root writes {bit} to {}", profiling.display()));
        }
        reading
    }

    /// The busiest queue in `gpu_stats`, which counts other users' work too.
    fn v3d_load(&mut self) -> Option<f64> {
        let table = text(self.directory.join("gpu_stats"))?;
        let load = |line: &str| {
            let [queue, clock, _jobs, busy] =
                line.split('\t').collect::<Vec<_>>().try_into().ok()?;
            let now: (u64, u64) = (clock.parse().ok()?, busy.parse().ok()?);
            let then = self.queues.insert(queue.to_owned(), now)?;
            let span = now.0.checked_sub(then.0).filter(|&span| span > 0)?;
            let load = now.1.checked_sub(then.1)? as f64 / span as f64;
            ENGINES.contains(&queue).then_some(load.min(1.0))
        };
        table.lines().filter_map(load).reduce(f64::max)
    }
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::sensors::fixture::FakeRoot;

    /// Two readings a second apart, in which one engine of process 7 is busy for a quarter.
    fn read(root: &FakeRoot, device_name: &str, driver: &str, engine: &str) -> Reading {
        let mut gpu = SocGpu::find(&root.path(""), device_name).unwrap();
        let (mut process_scan, start) = (ProcessScan::new(root.path("proc")), Instant::now());
        process_scan.find_drm_files();
        let [_, reading] = [0, 1].map(|second| {
            let fdinfo = format!(
                "drm-driver:\t{driver}\ndrm-client-id:\t14\ndrm-engine-{engine}:\t{} ns\n\
                 drm-cycles-{engine}:\t99\ndrm-total-memory:\t290 MiB\ndrm-resident-memory:\t2048 KiB\n",
                second * 250_000_000
            );
            root.drm_file(7, 3, &fdinfo);
            // The display controller is another DRM device.
            root.drm_file(8, 3, &fdinfo.replace(driver, "rockchip").replace("14", "15"));
            let now = start + Duration::from_secs(second);
            process_scan.update(now);
            gpu.read(&process_scan, now)
        });
        reading
    }

    fn bind(root: &FakeRoot, driver: &str, device: &str, files: &str) -> String {
        let directory = format!("sys/bus/platform/drivers/{driver}");
        root.write_all(&directory, &format!("uevent=\nmodule/refcnt=1\n{device}/driver/uevent="));
        root.write_all(&format!("{directory}/{device}"), files);
        format!("{directory}/{device}")
    }

    #[test]
    fn each_driver_gives_load_clock_temperature_and_processes() {
        for (device_name, directory, driver, engine) in [
            ("Mali-G52 r1 (Panfrost)", "panfrost", "panfrost", "vertex-tiler"),
            ("Mali-G610 (Panfrost)", "panthor", "panthor", "panthor"),
            ("FD650", "adreno", "msm", "gpu"),
            ("V3D 7.1.7", "v3d", "v3d", "csd"),
        ] {
            let root = FakeRoot::new();
            bind(&root, directory, "fb0.gpu", "profiling=3\ndevfreq/fb0.gpu/cur_freq=799999987");
            let zones = "thermal_zone0/type=cpu-thermal\nthermal_zone0/temp=70000
                thermal_zone1/type=gpu-thermal\nthermal_zone1/temp=48500";
            root.write_all("sys/class/thermal", zones);
            let it = read(&root, device_name, driver, engine);
            let figures = (it.load_fraction, it.core_clock_mhz, it.temperature_celsius);
            assert_eq!(figures, (Some(0.25), Some(800), Some(48.5)), "{driver}");
            let users: Vec<_> = it.users.iter().map(|user| (user.pid, user.memory_bytes)).collect();
            assert_eq!(users, [(7, Some(2 << 20))], "{driver}");
        }
    }

    #[test]
    fn mali_has_no_load_while_it_times_no_jobs() {
        let root = FakeRoot::new();
        // Cycles are counted, and times are not.
        bind(&root, "panthor", "fb0.gpu", "profiling=1");
        let reading = read(&root, "Mali-G610 (Panfrost)", "panthor", "panthor");
        assert_eq!((reading.load_fraction, reading.users[0].load_fraction), (None, None));
        assert!(reading.note.unwrap().contains("writes 2 to "));
    }

    #[test]
    fn v3d_counts_work_that_no_visible_process_did() {
        let root = FakeRoot::new();
        let file = bind(&root, "v3d", "1002000000.v3d", "") + "/gpu_stats";
        let mut gpu = SocGpu::find(&root.path(""), "V3D 7.1.7").unwrap();
        let loads = [(1000, 100), (2000, 700), (2000, 700), (3000, 0)].map(|(clock, busy)| {
            let rows = format!("csd\t{clock}\t9\t{busy}\ncpu\t{clock}\t9\t{clock}\n");
            root.write(&file, &format!("queue\ttimestamp\tjobs\truntime\n{rows}"));
            gpu.v3d_load()
        });
        assert_eq!(loads, [None, Some(0.6), None, None]);
    }

    #[test]
    fn another_family_or_a_second_gpu_gets_no_sensors() {
        let root = FakeRoot::new();
        bind(&root, "panfrost", "a.gpu", "");
        assert!(SocGpu::find(&root.path(""), "FD650").is_none());
        bind(&root, "panthor", "b.gpu", "");
        assert!(SocGpu::find(&root.path(""), "Mali-G52").is_none());
    }
}
