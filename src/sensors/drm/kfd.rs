//! Users of AMD's compute driver, `/dev/kfd`. ROCm's work bypasses the DRM clients' counters.

use std::path::{Path, PathBuf};

use crate::model::DeviceUser;
use crate::opencl::properties::KfdTopology;
use crate::sensors::kernel_files::{number, numbered};

pub struct Kfd {
    processes: PathBuf,
    gpu_id: u64,
}

impl Kfd {
    pub fn find(root: &Path, pci_address: &str) -> Option<Self> {
        let gpu_id = KfdTopology::read(root).at(pci_address)?.gpu_id;
        Some(Self { processes: root.join("sys/class/kfd/kfd/proc"), gpu_id })
    }

    /// Returns whether there are any.
    pub fn add_users(&self, users: &mut Vec<DeviceUser>) -> bool {
        let mut has_users = false;
        for (pid, directory) in numbered(&self.processes, "") {
            // Each process has such a file for every card, whether it uses that card or not.
            let bytes = number::<u64>(directory.join(format!("vram_{}", self.gpu_id)));
            let Some(bytes @ 1..) = bytes else { continue };
            // Its DRM client may count the same memory, and does not see its load.
            let counted = users.iter().find(|user| user.pid == pid).and_then(|it| it.memory_bytes);
            users.retain(|user| user.pid != pid);
            let memory_bytes = counted.max(Some(bytes));
            users.push(DeviceUser { pid, memory_bytes, ..DeviceUser::default() });
            has_users = true;
        }
        has_users
    }
}
