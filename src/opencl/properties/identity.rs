//! From a driver's answers to the model's platforms and devices.

use std::path::Path;

use cl3::ext::*;

use super::kfd::KfdTopology;
use super::set::PropertySet;
use super::{format, structures};
use crate::model::{Device, DeviceId, DeviceType, Platform, Vendor};
use crate::wire::amd_gpu_index;

const CL_DEVICE_PCI_DOMAIN_ID_NV: u32 = 0x400a;

fn name_or(name: String, stand_in: &str) -> String {
    if name.is_empty() { stand_in.to_owned() } else { name }
}

pub fn describe_platform(index: u32, properties: &PropertySet, device_count: u32) -> Platform {
    Platform {
        index,
        name: name_or(properties.text(CL_PLATFORM_NAME), "(unnamed platform)"),
        vendor: properties.text(CL_PLATFORM_VENDOR),
        version: properties.text(CL_PLATFORM_VERSION),
        device_count,
    }
}

pub fn describe_device(id: DeviceId, properties: &PropertySet, platform: &PropertySet) -> Device {
    let small = |code| properties.number(code).and_then(|number| number.try_into().ok());
    let (major, minor) = properties.version();
    let name = name_or(properties.text(CL_DEVICE_NAME), "(unnamed device)");
    let board_name = properties.text(CL_DEVICE_BOARD_NAME_AMD);
    Device {
        id,
        board_name: (!name.contains(&board_name)).then_some(board_name),
        name,
        kind: kind(properties.number(CL_DEVICE_TYPE).unwrap_or(0)),
        vendor: vendor(&properties.text(CL_DEVICE_VENDOR), properties.number(CL_DEVICE_VENDOR_ID)),
        platform_name: describe_platform(id.platform, platform, 0).name,
        driver_version: properties.text(CL_DRIVER_VERSION),
        opencl_version: match properties.bytes(CL_DEVICE_VERSION) {
            [] => String::new(),
            _ => format!("{major}.{minor}"),
        },
        global_memory_bytes: properties.number(CL_DEVICE_GLOBAL_MEM_SIZE),
        max_allocation_bytes: properties.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        compute_units: small(CL_DEVICE_MAX_COMPUTE_UNITS),
        // Drivers that do not know the clock say 0.
        max_clock_mhz: small(CL_DEVICE_MAX_CLOCK_FREQUENCY).filter(|&mhz| mhz > 0),
        pci_address: pci_address(properties, id.device),
        uuid: uuid(properties.bytes(CL_DEVICE_UUID_KHR)),
        duplicate_of: None,
        quirks: Vec::new(),
        properties: properties.properties().chain(platform.properties()).collect(),
    }
}

pub fn uuid(bytes: &[u8]) -> Option<String> {
    (bytes.len() == 16 && bytes.iter().any(|&byte| byte != 0)).then(|| format::hex_digits(bytes))
}

/// A simulator that claims to be every kind of device is none of them.
pub fn kind(bits: u64) -> DeviceType {
    match bits & !CL_DEVICE_TYPE_DEFAULT {
        CL_DEVICE_TYPE_GPU => DeviceType::Gpu,
        CL_DEVICE_TYPE_CPU => DeviceType::Cpu,
        CL_DEVICE_TYPE_ACCELERATOR => DeviceType::Accelerator,
        _ => DeviceType::Other,
    }
}

/// The name comes first, since PoCL gives Intel's id for AMD's processors too.
fn vendor(name: &str, id: Option<u64>) -> Vendor {
    const KNOWN: [(Vendor, u64, &[&str]); 5] = [
        (Vendor::Nvidia, 0x10de, &["nvidia"]),
        (Vendor::Amd, 0x1002, &["amd", "authenticamd", "advanced"]),
        (Vendor::Intel, 0x8086, &["intel", "genuineintel"]),
        (Vendor::Arm, 0x13b5, &["arm"]),
        (Vendor::Qualcomm, 0x5143, &["qualcomm"]),
    ];
    let first_word = name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or("").to_lowercase();
    let by_name = KNOWN.iter().find(|(_, _, words)| words.contains(&first_word.as_str()));
    let by_id = KNOWN.iter().find(|&&(_, known, _)| Some(known) == id);
    by_name.or(by_id).map_or(Vendor::Other, |&(vendor, ..)| vendor)
}

fn pci_address(properties: &PropertySet, position: u32) -> Option<String> {
    let nvidia = || {
        let (bus, slot) = (
            properties.number(CL_DEVICE_PCI_BUS_ID_NV)?,
            properties.number(CL_DEVICE_PCI_SLOT_ID_NV)?,
        );
        let domain = properties.number(CL_DEVICE_PCI_DOMAIN_ID_NV).unwrap_or(0);
        structures::pci_address([domain, bus, slot >> 3, slot & 7])
    };
    let amd = || {
        let location = structures::amd_location(properties.bytes(CL_DEVICE_TOPOLOGY_AMD))?;
        KfdTopology::read(Path::new("/")).complete(location, amd_gpu_index(position))
    };
    structures::pci_bus_info(properties.bytes(CL_DEVICE_PCI_BUS_INFO_KHR))
        .or_else(nvidia)
        .or_else(amd)
        // That is the host bridge's address, which drivers report when they do not know the device's.
        .filter(|address| address != "0000:00:00.0")
}

/// A duplicate is the same device in the same place on a second copy of the same platform. Two
/// identical cards are on one platform, or differ in their PCI address or UUID.
pub fn mark_duplicates(devices: &mut [Device]) {
    fn identity(device: &Device) -> impl PartialEq {
        let Device { id, name, platform_name, driver_version, pci_address, uuid, .. } = device;
        (id.device, name, platform_name, driver_version, pci_address, uuid)
    }
    for later in 0..devices.len() {
        let same = |earlier: &&Device| identity(earlier) == identity(&devices[later]);
        devices[later].duplicate_of = devices[..later].iter().find(same).map(|first| first.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vendor_is_told_by_name_and_then_by_id() {
        assert_eq!(vendor("AuthenticAMD", Some(0x8086)), Vendor::Amd);
        assert_eq!(vendor("Advanced Micro Devices, Inc.", None), Vendor::Amd);
        assert_eq!(vendor("Intel(R) Corporation", None), Vendor::Intel);
        assert_eq!(vendor("nouveau", Some(0x10de)), Vendor::Nvidia);
        assert_eq!(vendor("Armadillo", Some(7)), Vendor::Other);
    }

    #[test]
    fn the_default_bit_does_not_change_the_type() {
        assert_eq!([5, 2, 0xf].map(kind), [DeviceType::Gpu, DeviceType::Cpu, DeviceType::Other]);
    }

    #[test]
    fn older_nvidia_drivers_give_the_address_in_parts() {
        let properties = PropertySet::for_device(&PropertySet::for_platform()).with(&[
            (CL_DEVICE_PCI_BUS_ID_NV, &0x65_u32.to_ne_bytes()),
            (CL_DEVICE_PCI_SLOT_ID_NV, &0_u32.to_ne_bytes()),
            (CL_DEVICE_PCI_DOMAIN_ID_NV, &1_u32.to_ne_bytes()),
        ]);
        assert_eq!(pci_address(&properties, 0).unwrap(), "0001:65:00.0");
    }

    #[test]
    fn cards_on_two_platforms_differ_by_their_address() {
        let card = |id: &str, address: &str| Device {
            id: id.parse().unwrap(),
            pci_address: Some(address.to_owned()),
            ..Device::default()
        };
        let mut devices = [card("0:0", "a"), card("0:1", "a"), card("1:0", "b"), card("2:0", "a")];
        mark_duplicates(&mut devices);
        assert_eq!(devices.map(|one| one.duplicate_of), [None, None, None, "0:0".parse().ok()]);
    }
}
