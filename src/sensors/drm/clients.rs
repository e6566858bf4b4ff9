//! A card's users, from `/proc/PID/fdinfo`: see the kernel's "DRM client usage stats".

use std::collections::BTreeMap;
use std::time::Instant;

use crate::model::DeviceUser;
use crate::sensors::kernel_files;
use crate::sensors::process_scan::ProcessScan;

/// The engines that run kernels or draw. Video and copying are left out.
#[rustfmt::skip]
pub const ENGINES: [&str; 10] = [
    "gfx", "compute",           // amdgpu; i915 has the second too
    "render",                   // i915 and V3D
    "rcs", "ccs",               // xe
    "vertex-tiler", "fragment", // Panfrost
    "panthor",
    "gpu",                      // MSM
    "csd",                      // V3D
];

/// Which device's clients are meant.
pub enum ClientsOf {
    PciAddress(String),
    /// For a device without an address, which is its driver's only one.
    Driver(&'static str),
}

type PerEngine<T> = [Option<T>; ENGINES.len()];

#[derive(Debug, Clone, Copy, PartialEq)]
struct EngineCounter {
    /// Nanoseconds, or cycles if there is a `clock`.
    busy: u64,
    clock: Option<u64>,
    /// How many engines share the counter.
    capacity: u64,
}

#[derive(Debug, PartialEq)]
struct DrmClient {
    id: u64,
    memory_bytes: Option<u64>,
    engines: PerEngine<EngineCounter>,
}

impl DrmClient {
    /// `None` unless it is a client of that device.
    fn parse(fdinfo: &str, device: &ClientsOf, counts_gtt: bool) -> Option<Self> {
        let pairs = fdinfo.lines().filter_map(|line| line.strip_prefix("drm-")?.split_once(':'));
        let values: BTreeMap<&str, &str> = pairs.map(|(key, value)| (key, value.trim())).collect();
        match device {
            ClientsOf::PciAddress(address) => {
                values.get("pdev").filter(|&value| value == address)?
            }
            ClientsOf::Driver(name) => values.get("driver").filter(|&value| value == name)?,
        };
        let amount = |key: &str| values.get(key).copied().and_then(amount);
        let engine = |name| {
            let clock = amount(&format!("total-cycles-{name}"));
            let counter = if clock.is_some() { "cycles" } else { "engine" };
            let capacity = amount(&format!("engine-capacity-{name}")).unwrap_or(1).max(1);
            Some(EngineCounter { busy: amount(&format!("{counter}-{name}"))?, clock, capacity })
        };
        Some(Self {
            id: amount("client-id")?,
            memory_bytes: memory_bytes(&values, counts_gtt),
            engines: ENGINES.map(engine),
        })
    }
}

fn amount(value: &str) -> Option<u64> {
    let (number, unit) = value.split_once(' ').unwrap_or((value, ""));
    let scale = match unit {
        "" | "ns" => 1,
        "KiB" => 1 << 10,
        "MiB" => 1 << 20,
        _ => return None,
    };
    number.parse::<u64>().ok()?.checked_mul(scale)
}

/// What is resident in the card's own memory, or in the host's if the card has none.
fn memory_bytes(values: &BTreeMap<&str, &str>, counts_gtt: bool) -> Option<u64> {
    let total = |prefix: &str| {
        let regions = values.iter().filter(|(key, _)| key.starts_with(prefix));
        regions.filter_map(|(_, value)| amount(value)).reduce(u64::saturating_add)
    };
    // `memory-` is amdgpu's older name for `resident-`; newer kernels print both.
    let own = ["resident-vram", "resident-local", "memory-vram"].into_iter().find_map(total);
    let gtt = ["resident-gtt", "memory-gtt"].into_iter().find_map(total).filter(|_| counts_gtt);
    own.map(|own| own.saturating_add(gtt.unwrap_or(0))).or_else(|| total("resident-"))
}

pub struct DrmClients {
    device: ClientsOf,
    /// Whether a client's memory includes its GTT, as on an APU.
    counts_gtt: bool,
    /// By client id, at the last reading.
    engines: BTreeMap<u64, PerEngine<EngineCounter>>,
    read_at: Option<Instant>,
}

impl DrmClients {
    pub fn new(device: ClientsOf, counts_gtt: bool) -> Self {
        Self { device, counts_gtt, engines: BTreeMap::new(), read_at: None }
    }

    /// The load of the busiest engine, and the processes.
    pub fn read(
        &mut self,
        process_scan: &ProcessScan,
        now: Instant,
    ) -> (Option<f64>, Vec<DeviceUser>) {
        let before = std::mem::take(&mut self.engines);
        let elapsed = self.read_at.replace(now).map_or(0, |then| (now - then).as_nanos() as u64);
        let mut card_loads = PerEngine::default();
        let mut users = Vec::new();
        for (&pid, process) in &process_scan.processes {
            let mut user = None;
            let mut loads = PerEngine::default();
            let files = process.drm_files.iter().filter_map(kernel_files::text);
            for mut client in
                files.filter_map(|file| DrmClient::parse(&file, &self.device, self.counts_gtt))
            {
                // A descriptor that was duplicated or inherited is the same client.
                if self.engines.contains_key(&client.id) {
                    continue;
                }
                let then = before.get(&client.id).copied().unwrap_or_default();
                for (index, engine) in client.engines.iter_mut().enumerate() {
                    let pair = engine.as_mut().zip(then[index]);
                    if let Some(load) = pair.and_then(|(now, then)| load_since(now, then, elapsed))
                    {
                        *loads[index].get_or_insert(0.0) += load;
                        *card_loads[index].get_or_insert(0.0) += load;
                    }
                }
                self.engines.insert(client.id, client.engines);
                let user = user.get_or_insert(DeviceUser { pid, ..DeviceUser::default() });
                let amounts = [user.memory_bytes, client.memory_bytes].into_iter().flatten();
                user.memory_bytes = amounts.reduce(u64::saturating_add);
            }
            users.extend(user.map(|user| DeviceUser { load_fraction: busiest(loads), ..user }));
        }
        (busiest(card_loads), users)
    }
}

/// The engine's load since `then`. The kernel lets a counter step back for a while, and asks
/// readers to keep the larger value.
fn load_since(now: &mut EngineCounter, then: EngineCounter, elapsed_ns: u64) -> Option<f64> {
    now.busy = now.busy.max(then.busy);
    let span = match now.clock.zip(then.clock) {
        Some((now, then)) => now.saturating_sub(then),
        None => elapsed_ns,
    };
    (span > 0).then(|| (now.busy - then.busy) as f64 / span as f64 / now.capacity as f64)
}

fn busiest(loads: PerEngine<f64>) -> Option<f64> {
    loads.into_iter().flatten().reduce(f64::max).map(|load| load.min(1.0))
}
