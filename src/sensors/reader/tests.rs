use std::process::Command;

use super::*;
use crate::model::PcieLink;
use crate::sensors::fixture::FakeRoot;

const UUID: &str = "00112233445566778899aabbccddeeff";

fn gpu(platform: u32, vendor: Vendor, address: Option<&str>, uuid: Option<&str>) -> Device {
    Device {
        id: DeviceId { platform, device: 0 },
        kind: DeviceType::Gpu,
        vendor,
        pci_address: address.map(str::to_owned),
        uuid: uuid.map(str::to_owned),
        ..Device::default()
    }
}

fn with_nvml() -> FakeRoot {
    let root = FakeRoot::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sensors/nvml.c");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", source, "-o"]).arg(root.path(nvml::LIBRARY));
    assert!(compiler.status().unwrap().success());
    root
}

fn read<const N: usize>(root: &FakeRoot, devices: [Device; N]) -> [Reading; N] {
    let mut reader = SensorReader::new(root.path(""), root.path(nvml::LIBRARY));
    reader.watch(WatchedDevice::all(&devices));
    let has_nvidia = devices.iter().any(|device| device.vendor == Vendor::Nvidia);
    assert_eq!(reader.nvml.is_some(), has_nvidia);
    let events = reader.read();
    assert_eq!(events.len(), N + 1);
    devices.map(|Device { id, .. }| {
        let reading = events.iter().find_map(|event| match event {
            Event::Sensed { device, reading, .. } if *device == Some(id) => Some(reading.clone()),
            _ => None,
        });
        reading.unwrap()
    })
}

#[test]
fn nvml_gives_the_card_and_each_user_once() {
    let root = with_nvml();
    root.process(7, "sim", 1, 0);
    let user = |pid, name: Option<&str>, memory_bytes, load| DeviceUser {
        pid,
        name: name.map(str::to_owned),
        memory_bytes,
        load_fraction: Some(load),
        ..DeviceUser::default()
    };
    let expected = Reading {
        source: "nvml".into(),
        unavailable: None,
        load_fraction: Some(0.75),
        own_load_fraction: Some(0.25),
        memory_used_bytes: Some(9 << 30),
        memory_total_bytes: Some(80 << 30),
        temperature_celsius: Some(61.0),
        power_watts: Some(312.5),
        power_limit_watts: Some(700.0),
        core_clock_mhz: Some(1980),
        memory_clock_mhz: Some(2619),
        pcie: Some(PcieLink { generation: 5, lanes: 16 }),
        utilization: None,
        users: vec![
            user(7, Some("sim"), Some(8 << 30), 0.5),
            user(std::process::id(), Some("cltop"), Some(1 << 30), 0.25),
            user(8, None, None, 0.0),
        ],
    };
    assert_eq!(read(&root, [gpu(0, Vendor::Nvidia, None, Some(UUID))]), [expected]);
}

#[test]
fn cards_are_matched_by_identity_and_never_by_order() {
    let [by_address, by_uuid, unknown] = read(
        &with_nvml(),
        [
            gpu(0, Vendor::Nvidia, Some("0000:17:00.0"), None),
            gpu(1, Vendor::Nvidia, None, Some(UUID)),
            gpu(2, Vendor::Nvidia, Some("0000:99:00.0"), Some("short")),
        ],
    );
    assert_eq!(by_address.memory_total_bytes, Some(10 << 30));
    assert_eq!((by_address.load_fraction, by_address.users[0].load_fraction), (None, None));
    assert_eq!(by_uuid.memory_total_bytes, Some(80 << 30));
    assert_eq!(unknown.unavailable.unwrap(), "NVML knows no card with its UUID or PCI address");
}

#[test]
fn duplicates_share_sensors_and_distinct_devices_at_one_address_get_none() {
    let root = FakeRoot::new();
    root.card("0000:03:00.0", "gpu_busy_percent=30");
    root.card("0000:04:00.0", "gpu_busy_percent=40");
    let amd = |platform, address| gpu(platform, Vendor::Amd, Some(address), None);
    let original = amd(0, "0000:03:00.0");
    let repeat = Device { duplicate_of: Some(original.id), ..amd(1, "0000:03:00.0") };
    let readings = read(&root, [original, repeat, amd(2, "0000:04:00.0"), amd(3, "0000:04:00.0")]);
    assert_eq!(readings.map(|reading| reading.load_fraction), [Some(0.3), Some(0.3), None, None]);
}

#[test]
fn a_device_without_sensors_says_why() {
    let devices = [
        gpu(0, Vendor::Nvidia, None, Some(UUID)),
        gpu(1, Vendor::Arm, None, None),
        gpu(2, Vendor::Intel, Some("0000:00:02.0"), None),
    ];
    let reasons = [
        "libnvidia-ml.so.1 could not be loaded",
        "its driver gives no PCI address",
        "the kernel has no DRM device at its PCI address",
    ];
    let expected =
        reasons.map(|why| Reading { unavailable: Some(why.into()), ..Reading::default() });
    assert_eq!(read(&FakeRoot::new(), devices), expected);
}
