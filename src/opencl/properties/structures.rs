//! Answers that are structures or bit fields.

use super::format::{Names, bits, hex_digits, list, number, numbers};
use crate::model::text;
use crate::units;

pub const DEVICE_TYPE: Names =
    &[(0, "default"), (1, "CPU"), (2, "GPU"), (3, "accelerator"), (4, "custom")];
pub const FLOATING_POINT: Names = &[
    (0, "denormals"),
    (1, "infinity and NaN"),
    (2, "round to nearest"),
    (3, "round to zero"),
    (4, "round to infinity"),
    (5, "fused multiply-add"),
    (6, "in software"),
    (7, "correctly rounded divide and sqrt"),
];
pub const QUEUE: Names =
    &[(0, "out-of-order"), (1, "profiling"), (2, "on device"), (3, "default on device")];
pub const SVM: Names = &[
    (0, "coarse-grain buffer"),
    (1, "fine-grain buffer"),
    (2, "fine-grain system"),
    (3, "atomics"),
];
pub const ATOMICS: Names = &[
    (0, "relaxed"),
    (1, "acquire/release"),
    (2, "sequentially consistent"),
    (3, "work-item scope"),
    (4, "work-group scope"),
    (5, "device scope"),
    (6, "all-devices scope"),
];
pub const PARTITIONS: Names = &[
    (0x1086, "equally"),
    (0x1087, "by counts"),
    (0x1088, "by affinity domain"),
    (0x4050, "equally"),
    (0x4051, "by counts"),
    (0x4052, "by names"),
    (0x4053, "by affinity domain"),
];
pub const AFFINITY: Names = &[
    (0, "NUMA"),
    (1, "L4 cache"),
    (2, "L3 cache"),
    (3, "L2 cache"),
    (4, "L1 cache"),
    (5, "next partitionable"),
];
pub const FISSION_AFFINITY: Names = &[
    (0x1, "L1 cache"),
    (0x2, "L2 cache"),
    (0x3, "L3 cache"),
    (0x4, "L4 cache"),
    (0x10, "NUMA"),
    (0x100, "next fissionable"),
];
pub const COMMAND_BUFFERS: Names =
    &[(0, "printf"), (1, "device-side enqueue"), (2, "simultaneous use"), (3, "out-of-order")];
pub const MUTABLE_DISPATCH: Names = &[
    (0, "global offset"),
    (1, "global size"),
    (2, "local size"),
    (3, "arguments"),
    (4, "execution info"),
];
pub const HANDLES: Names = &[
    (0x2055, "opaque fd"),
    (0x2056, "opaque Win32"),
    (0x2057, "opaque Win32 KMT"),
    (0x2058, "sync fd"),
    (0x2059, "D3D12 fence"),
    (0x2060, "opaque fd"),
    (0x2061, "opaque Win32"),
    (0x2062, "opaque Win32 KMT"),
    (0x2067, "dma-buf"),
];
pub const SEMAPHORES: Names = &[(1, "binary")];
pub const USM: Names = &[(0, "access"), (1, "atomic"), (2, "concurrent"), (3, "concurrent atomic")];
pub const ARM_SCHEDULING: Names = &[
    (0, "kernel batching"),
    (1, "work-group batch size"),
    (2, "work-group batch size modifier"),
    (3, "deferred flush"),
    (4, "register allocation"),
    (5, "warp throttling"),
    (6, "compute unit batch queue size"),
];

/// As Linux writes it. Numbers that PCI has no room for are no address.
pub fn pci_address([domain, bus, device, function]: [u64; 4]) -> Option<String> {
    (bus < 256 && device < 32 && function < 8)
        .then(|| format!("{domain:04x}:{bus:02x}:{device:02x}.{function}"))
}

/// `cl_device_pci_bus_info_khr`.
pub fn pci_bus_info(bytes: &[u8]) -> Option<String> {
    pci_address(numbers(bytes, 4).collect::<Vec<_>>().try_into().ok()?)
}

/// `cl_device_topology_amd`: a type, 1 for PCIe, and the address in its last three bytes.
pub fn amd_location(bytes: &[u8]) -> Option<[u64; 3]> {
    let &[.., bus, device, function] = <&[u8; 24]>::try_from(bytes).ok()?;
    (number(&bytes[..4]) == Some(1)).then(|| [bus, device, function].map(u64::from))
}

/// As the driver gives it, which is without a domain.
pub fn amd_topology(bytes: &[u8]) -> Option<String> {
    let [bus, device, function] = amd_location(bytes)?;
    pci_address([0, bus, device, function])
}

pub fn uuid(bytes: &[u8]) -> Option<String> {
    let groups = (bytes.len() == 16).then_some([0..4, 4..6, 6..8, 8..10, 10..16])?;
    Some(groups.map(|group| hex_digits(&bytes[group])).join("-"))
}

pub fn luid(bytes: &[u8]) -> Option<String> {
    (bytes.len() == 8).then(|| hex_digits(bytes))
}

/// All free memory and its largest block, in KiB.
pub fn amd_free_memory(bytes: &[u8]) -> Option<String> {
    let mut sizes = numbers(bytes, size_of::<usize>()).map(|kib| kib.saturating_mul(1024));
    let (free, largest) = (sizes.next()?, sizes.next());
    let largest = largest.map(|block| format!(" (largest block {})", units::bytes(block)));
    Some(units::bytes(free) + &largest.unwrap_or_default())
}

/// `cl_device_integer_dot_product_acceleration_properties_khr`.
pub fn accelerated_dot_products(bytes: &[u8]) -> Option<String> {
    const KINDS: [&str; 6] = [
        "signed",
        "unsigned",
        "mixed",
        "saturating signed",
        "saturating unsigned",
        "saturating mixed",
    ];
    let accelerated = numbers(bytes, 4).zip(KINDS).filter(|&(flag, _)| flag != 0);
    Some(list(accelerated.map(|(_, kind)| kind.to_owned()), ", "))
}

/// A list of `cl_queue_family_properties_intel`.
pub fn intel_queue_families(bytes: &[u8]) -> Option<String> {
    let families = bytes.chunks_exact(88).filter_map(|family| {
        let (properties, count) = (number(&family[..8])?, number(&family[16..20])?);
        Some(format!("{count} × {} ({})", text::name(&family[20..84]), bits(properties, QUEUE)))
    });
    Some(list(families, "; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pci_addresses_read_as_linux_writes_them() {
        let info = |fields: [u32; 4]| pci_bus_info(bytemuck::cast_slice(&fields));
        assert_eq!(info([0, 0x65, 0, 1]).unwrap(), "0000:65:00.1");
        assert_eq!(info([u32::MAX; 4]), None);
        let topology = [&1_u32.to_ne_bytes()[..], &[0; 17], &[0xc3, 2, 0]].concat();
        assert_eq!(amd_topology(&topology).unwrap(), "0000:c3:02.0");
        assert_eq!(amd_topology(&[0; 24]), None);
    }

    #[test]
    fn a_uuid_keeps_its_leading_zeros() {
        let bytes: Vec<u8> = (0..16).collect();
        assert_eq!(uuid(&bytes).unwrap(), "00010203-0405-0607-0809-0a0b0c0d0e0f");
    }

    #[test]
    fn amd_counts_free_memory_in_kib() {
        let text = amd_free_memory(bytemuck::cast_slice(&[2048_usize, 1024])).unwrap();
        assert_eq!(text, "2 MiB (largest block 1 MiB)");
    }
}
