use std::process::Command;

use super::*;
use crate::model::{OpenClUse, PcieLink, Utilization};
use crate::sensors::GpmSampler;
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
    compiler.args(["-shared", "-fPIC", source, "-o"]).arg(root.path(nvml_library::LIBRARY));
    assert!(compiler.status().unwrap().success());
    root
}

fn read<const N: usize>(root: &FakeRoot, devices: [Device; N]) -> [Reading; N] {
    let mut reader = SensorReader::new(root.path(""), root.path(nvml_library::LIBRARY));
    reader.watch(WatchedDevice::all(&devices));
    let has_nvidia = devices.iter().any(|device| device.vendor == Vendor::Nvidia);
    assert_eq!(reader.nvml.is_some(), has_nvidia);
    std::thread::sleep(reader.ready_at().saturating_duration_since(Instant::now()));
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
        note: None,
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
        utilization: Some(Utilization {
            dram_bandwidth_fraction: Some(0.64),
            compute_units_fraction: Some(1.0),
            occupancy_fraction: Some(0.51),
            fp32_fraction: Some(0.17),
            fp64_fraction: Some(0.0),
            integer_fraction: None,
        }),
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
    assert_eq!(by_address.utilization, None);
    assert_eq!(by_uuid.memory_total_bytes, Some(80 << 30));
    assert_eq!(unknown.unavailable.unwrap(), "NVML knows no card with its UUID or PCI address");
}

#[test]
fn only_devices_of_one_platform_at_one_address_get_no_sensors() {
    let root = FakeRoot::new();
    root.card("0000:03:00.0", "gpu_busy_percent=30");
    root.card("0000:04:00.0", "gpu_busy_percent=40");
    let amd = |platform, address| gpu(platform, Vendor::Amd, Some(address), None);
    let original = amd(0, "0000:03:00.0");
    let repeat = Device { duplicate_of: Some(original.id), ..amd(1, "0000:03:00.0") };
    let other_driver = amd(2, "0000:03:00.0");
    let clashing = amd(3, "0000:04:00.0");
    let twin = Device { id: "3:1".parse().unwrap(), ..clashing.clone() };
    let readings =
        read(&root, [original, repeat, other_driver, clashing, twin, amd(4, "0000:04:00.0")]);
    let loads = readings.map(|reading| reading.load_fraction);
    assert_eq!(loads, [Some(0.3), Some(0.3), Some(0.3), None, None, Some(0.4)]);
}

#[test]
fn a_pid_from_outside_a_container_does_not_take_a_local_name() {
    let root = with_nvml();
    for (pid, name, file) in [(7, "sim", "/dev/nvidiactl"), (8, "editor", "/usr/lib/libc.so.6")] {
        root.process(pid, name, 1, 0);
        root.write(&format!("proc/{pid}/maps"), &format!("7f00-7f10 rw-s 0 00:05 9 {file}\n"));
    }
    let [Reading { users, .. }] = read(&root, [gpu(0, Vendor::Nvidia, None, Some(UUID))]);
    assert_eq!((users[0].name.as_deref(), users[0].opencl), (Some("sim"), Some(OpenClUse::Absent)));
    assert_eq!((users[2].pid, &users[2].name, users[2].opencl), (8, &None, None));
}

#[test]
fn gpm_gives_nothing_for_too_short_an_interval() {
    let root = with_nvml();
    let nvml = nvml_library::open(&root.path(nvml_library::LIBRARY)).unwrap();
    let started = Instant::now();
    let mut sampler =
        GpmSampler::on_card(nvml_library::handle(nvml, Some(UUID), None).unwrap()).unwrap();
    assert!(sampler.lap().is_none() || started.elapsed() > GpmSampler::MIN_INTERVAL);
    std::thread::sleep(GpmSampler::MIN_INTERVAL);
    assert_eq!(sampler.lap().unwrap().occupancy_fraction, Some(0.51));
}

#[test]
fn gpm_samples_a_mig_instance_and_not_its_card() {
    let root = with_nvml();
    let nvml = nvml_library::open(&root.path(nvml_library::LIBRARY)).unwrap();
    let instance = nvml_library::handle(nvml, Some(&"1".repeat(32)), None).unwrap();
    let mut sampler = GpmSampler::on_card(instance).unwrap();
    std::thread::sleep(GpmSampler::MIN_INTERVAL);
    assert_eq!(sampler.lap().unwrap().occupancy_fraction, Some(0.25));
}

#[test]
fn a_gpu_without_an_address_is_found_by_its_family() {
    let root = FakeRoot::new();
    let files = "driver/uevent=\ndevfreq/3d00000.gpu/cur_freq=587000000";
    root.write_all("sys/bus/platform/drivers/adreno/3d00000.gpu", files);
    let [reading] =
        read(&root, [Device { name: "FD650".into(), ..gpu(0, Vendor::Qualcomm, None, None) }]);
    assert_eq!(reading.core_clock_mhz, Some(587));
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
