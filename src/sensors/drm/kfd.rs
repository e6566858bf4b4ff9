//! Users of AMD's compute driver, `/dev/kfd`. ROCm's work bypasses the DRM clients' counters.

use std::path::{Path, PathBuf};

use crate::model::DeviceUser;
use crate::sensors::kernel_files::{number, numbered, text};

pub struct Kfd {
    processes: PathBuf,
    gpu_id: u64,
}

impl Kfd {
    pub fn find(root: &Path, pci_address: &str) -> Option<Self> {
        let kfd = root.join("sys/class/kfd/kfd");
        let nodes = numbered(kfd.join("topology/nodes"), "");
        let (_, node) =
            nodes.iter().find(|(_, node)| address(node).as_deref() == Some(pci_address))?;
        Some(Self { processes: kfd.join("proc"), gpu_id: number(node.join("gpu_id"))? })
    }

    pub fn add_users(&self, users: &mut Vec<DeviceUser>) {
        for (pid, directory) in numbered(&self.processes, "") {
            // Each process has such a file for every card, whether it uses that card or not.
            let bytes = number::<u64>(directory.join(format!("vram_{}", self.gpu_id)));
            let Some(bytes @ 1..) = bytes else { continue };
            // Its DRM client may count the same memory, and does not see its load.
            let counted = users.iter().find(|user| user.pid == pid).and_then(|it| it.memory_bytes);
            users.retain(|user| user.pid != pid);
            let memory_bytes = counted.max(Some(bytes));
            users.push(DeviceUser { pid, memory_bytes, ..DeviceUser::default() });
        }
    }
}

fn address(node: &Path) -> Option<String> {
    let properties = text(node.join("properties"))?;
    let property = |name| -> Option<u32> {
        let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|&(key, _)| key == name)?.1.parse().ok()
    };
    let (domain, location) = (property("domain").unwrap_or(0), property("location_id")?);
    let (bus, device, function) = (location >> 8, location >> 3 & 0x1f, location & 7);
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"))
}
