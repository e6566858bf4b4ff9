//! The GPUs of AMD's compute driver, whose list has the PCI domains that ROCm's answers lack.

use std::fs;
use std::path::Path;

use super::structures::pci_address;

pub struct KfdGpu {
    /// Domain, bus, device and function.
    pci: [u64; 4],
    /// Names the GPU in KFD's other files.
    pub gpu_id: u64,
}

/// In the kernel's order, which ROCm keeps.
pub struct KfdTopology(Vec<KfdGpu>);

impl KfdTopology {
    /// `root` is where `sys` is. A GPU that a container may not use cannot be read, and ROCm skips
    /// it too.
    pub fn read(root: &Path) -> Self {
        let nodes = root.join("sys/class/kfd/kfd/topology/nodes");
        let nodes =
            (0..).map(|index| nodes.join(index.to_string())).take_while(|node| node.exists());
        Self(nodes.filter_map(|node| gpu(&node)).collect())
    }

    pub fn at(&self, address: &str) -> Option<&KfdGpu> {
        self.0.iter().find(|gpu| pci_address(gpu.pci).as_deref() == Some(address))
    }

    /// The whole address of the card at this bus, device and function. Where several domains have
    /// one there, `gpu_index` decides.
    pub fn complete(&self, location: [u64; 3], gpu_index: Option<u32>) -> Option<String> {
        let [bus, device, function] = location;
        let is_there = |gpu: &&KfdGpu| gpu.pci[1..] == location;
        pci_address(match self.0.iter().filter(is_there).collect::<Vec<_>>()[..] {
            [] => [0, bus, device, function],
            [only] => only.pci,
            _ => self.0.get(gpu_index? as usize).filter(is_there)?.pci,
        })
    }
}

fn gpu(node: &Path) -> Option<KfdGpu> {
    // A processor's node has the id 0.
    let gpu_id = fs::read_to_string(node.join("gpu_id")).ok()?.trim().parse().ok();
    let gpu_id = gpu_id.filter(|&id| id != 0)?;
    let properties = fs::read_to_string(node.join("properties")).ok()?;
    let property = |name| -> Option<u64> {
        let mut pairs = properties.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|&(key, _)| key == name)?.1.parse().ok()
    };
    let (domain, location) = (property("domain").unwrap_or(0), property("location_id")?);
    Some(KfdGpu { pci: [domain, location >> 8, location >> 3 & 0x1f, location & 7], gpu_id })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_domain_comes_from_the_only_card_at_that_place_or_else_from_the_index() {
        let root = tempfile::tempdir().unwrap();
        let nodes = [(0, 0, 0), (11, 0, 0x100), (22, 1, 0x100), (33, 2, 0xc108)];
        for (index, (gpu_id, domain, location)) in nodes.into_iter().enumerate() {
            let node = root.path().join(format!("sys/class/kfd/kfd/topology/nodes/{index}"));
            fs::create_dir_all(&node).unwrap();
            fs::write(node.join("gpu_id"), format!("{gpu_id}\n")).unwrap();
            let properties = format!("simd_count 4\nlocation_id {location}\ndomain {domain}\n");
            fs::write(node.join("properties"), properties).unwrap();
        }
        let topology = KfdTopology::read(root.path());
        assert_eq!(topology.complete([0xc1, 1, 0], None).unwrap(), "0002:c1:01.0");
        assert_eq!(topology.complete([1, 0, 0], Some(1)).unwrap(), "0001:01:00.0");
        assert_eq!([None, Some(2)].map(|index| topology.complete([1, 0, 0], index)), [None, None]);
        assert_eq!(topology.complete([9, 0, 0], Some(0)).unwrap(), "0000:09:00.0");
    }
}
