use std::time::Duration;

use super::*;
use crate::model::DeviceUser;
use crate::sensors::fixture::FakeRoot;

const ADDRESS: &str = "0000:03:00.0";
const MIB: u64 = 1 << 20;

/// Reads the card once a second, in made-up time.
fn reader(root: &FakeRoot) -> impl FnMut() -> Reading + use<> {
    let mut card = DrmCard::find(&root.path(""), ADDRESS).unwrap();
    let mut process_scan = ProcessScan::new(root.path("proc"));
    process_scan.find_drm_files();
    let mut now = Instant::now();
    move || {
        now += Duration::from_secs(1);
        process_scan.update(now);
        card.read(&process_scan, now)
    }
}

fn client(id: u32, keys: &str) -> String {
    format!("drm-pdev:\t{ADDRESS}\ndrm-client-id:\t{id}\n{keys}\n")
}

fn user(pid: u32, mebibytes: u64, load_fraction: Option<f64>) -> DeviceUser {
    DeviceUser { pid, memory_bytes: Some(mebibytes * MIB), load_fraction, ..DeviceUser::default() }
}

#[test]
fn amdgpu_gives_everything_in_its_own_units() {
    let root = FakeRoot::new();
    let files = "gpu_busy_percent=74
        mem_info_vram_used=4294967296
        mem_info_vram_total=8589934592
        hwmon/hwmon4/name=amdgpu
        hwmon/hwmon4/temp1_input=61500
        hwmon/hwmon4/temp2_input=80000
        hwmon/hwmon4/power1_average=142000000
        hwmon/hwmon4/power1_cap=203000000
        hwmon/hwmon4/freq1_input=2450000000
        hwmon/hwmon4/freq2_input=1000000000";
    let directory = root.card(ADDRESS, files);
    let expected = Reading {
        source: "drm".into(),
        load_fraction: Some(0.74),
        memory_used_bytes: Some(4 << 30),
        memory_total_bytes: Some(8 << 30),
        temperature_celsius: Some(61.5),
        power_watts: Some(142.0),
        power_limit_watts: Some(203.0),
        core_clock_mhz: Some(2450),
        memory_clock_mhz: Some(1000),
        ..Reading::default()
    };
    let mut read = reader(&root);
    assert_eq!(read(), expected);

    root.write_all(&directory, "power/runtime_status=suspended");
    let asleep = read();
    assert_eq!((asleep.load_fraction, asleep.temperature_celsius), (Some(0.0), None));
}

#[test]
fn missing_and_garbled_sensors_are_unknown() {
    let root = FakeRoot::new();
    root.card(
        ADDRESS,
        "gpu_busy_percent=255\nhwmon/hwmon0/temp1_input=\nhwmon/hwmon0/power1_max=0",
    );
    assert_eq!(reader(&root)(), Reading { source: "drm".into(), ..Reading::default() });
}

#[test]
fn i915_load_and_power_come_from_counters_and_a_client_counts_once() {
    let root = FakeRoot::new();
    let directory = root.card(ADDRESS, "drm/card1/gt_act_freq_mhz=1300");
    let mut read = None;
    let mut read_at = |milliseconds: u64, joules: u64| {
        let keys = format!(
            "drm-engine-render:\t{milliseconds}000000 ns\ndrm-engine-video:\t{milliseconds}0000000 ns\n\
             drm-total-system0:\t90 MiB\ndrm-resident-system0:\t2048 KiB"
        );
        for (pid, descriptor, id) in [(7, 3, 1), (7, 4, 1), (8, 3, 1), (9, 3, 2)] {
            root.drm_file(pid, descriptor, &client(id, &keys));
        }
        root.drm_file(10, 3, &client(3, &keys).replace(ADDRESS, "0000:04:00.0"));
        root.write_all(&directory, &format!("hwmon/hwmon2/energy1_input={joules}000000"));
        read.get_or_insert_with(|| reader(&root))()
    };
    let first = read_at(1000, 500);
    assert_eq!((first.load_fraction, first.power_watts), (None, None));
    let second = read_at(1250, 535);
    assert_eq!((second.load_fraction, second.power_watts), (Some(0.5), Some(35.0)));
    assert_eq!(second.core_clock_mhz, Some(1300));
    assert_eq!(second.users, [user(7, 2, Some(0.25)), user(9, 2, Some(0.25))]);

    let stepped_back = read_at(1100, 1);
    assert_eq!((stepped_back.load_fraction, stepped_back.power_watts), (Some(0.0), None));
    assert_eq!(read_at(1375, 2).load_fraction, Some(0.25));
}

#[test]
fn xe_counts_cycles_over_several_engines() {
    let root = FakeRoot::new();
    root.card(ADDRESS, "tile0/gt0/freq0/act_freq=2850\nhwmon/hwmon1/temp2_input=55000");
    let mut read = reader(&root);
    let [_, reading] = [(100, 5000), (3100, 6000)].map(|(busy, clock)| {
        let keys = format!(
            "drm-resident-gtt:\t7 MiB\ndrm-resident-vram0:\t16 MiB\ndrm-cycles-ccs:\t{busy}\n\
             drm-total-cycles-ccs:\t{clock}\ndrm-engine-capacity-ccs:\t4"
        );
        root.drm_file(7, 3, &client(1, &keys));
        read()
    });
    assert_eq!(reading.users, [user(7, 16, Some(0.75))]);
    assert_eq!((reading.core_clock_mhz, reading.temperature_celsius), (Some(2850), Some(55.0)));
}

#[test]
fn rocm_users_are_found_on_their_own_card_only() {
    let root = FakeRoot::new();
    root.card(ADDRESS, "");
    let kfd = "sys/class/kfd/kfd";
    for (node, location, gpu_id) in [(0, 0, 0), (1, 0x400, 111), (2, 0x300, 222)] {
        let node = format!("{kfd}/topology/nodes/{node}");
        root.write(&format!("{node}/properties"), &format!("location_id {location}\ndomain 0\n"));
        root.write_all(&node, &format!("gpu_id={gpu_id}"));
    }
    root.write_all(kfd, "proc/7/vram_222=8388608\nproc/8/vram_222=0\nproc/8/vram_111=4096");
    root.drm_file(7, 3, &client(1, "drm-memory-vram:\t1024 KiB\ndrm-engine-compute:\t0 ns"));
    root.drm_file(9, 3, &client(2, "drm-memory-vram:\t3072 KiB\ndrm-resident-vram:\t3 MiB"));
    let mut read = reader(&root);
    read();
    assert_eq!(read().users, [user(9, 3, None), user(7, 8, None)]);
}

#[test]
fn the_link_is_the_slowest_outside_the_card() {
    let root = FakeRoot::new();
    let port =
        |speed, lanes| format!("vendor=0x8086\nmax_link_speed={speed}\nmax_link_width={lanes}");
    let card = root.card(&format!("0000:00:01.0/0000:01:00.0/0000:02:01.0/{ADDRESS}"), "");
    let ports = [("2.5 GT/s PCIe", 1), ("2.5 GT/s PCIe", 1), ("16.0 GT/s PCIe", 8), ("8 GT/s", 16)];
    for (directory, (speed, lanes)) in Path::new(&card).ancestors().zip(ports) {
        root.write_all(directory.to_str().unwrap(), &port(speed, lanes));
    }
    assert_eq!(reader(&root)().pcie, Some(PcieLink { generation: 3, lanes: 8 }));

    let integrated = root.card("0000:00:02.0", &port("8 GT/s", 16));
    assert_eq!(pcie::link(&root.path(&integrated)), None);
}

#[test]
fn any_counters_give_a_load_between_0_and_1() {
    let root = FakeRoot::new();
    root.card(ADDRESS, "");
    let mut read = reader(&root);
    let mut random = fastrand::Rng::with_seed(1);
    let keys =
        ["engine-gfx", "engine-capacity-gfx", "cycles-gfx", "total-cycles-gfx", "resident-a"];
    let mut loads = 0;
    for _ in 0..300 {
        let lines = keys.map(|key| {
            let value = random.u64(..).checked_shr(random.u32(..70)).unwrap_or(0);
            format!("drm-{key}: {value}{}", ["", "", " ns", " MiB", " x", ":"][random.usize(..6)])
        });
        root.drm_file(7, 3, &client(1, &lines.join("\n")));
        if let Some(load) = read().load_fraction {
            assert!((0.0..=1.0).contains(&load), "{load}");
            loads += 1;
        }
    }
    assert!(loads > 50, "{loads}");
}

#[test]
fn xe_gives_its_sustained_power_limit_and_not_the_burst_one() {
    for (sustained, expected) in [("190000000", Some(190.0)), ("0", None)] {
        let root = FakeRoot::new();
        let hwmon = root.card(ADDRESS, "") + "/hwmon/hwmon1";
        root.write_all(&hwmon, &format!("name=xe\npower1_cap=380000000\npower1_max={sustained}"));
        assert_eq!(reader(&root)().power_limit_watts, expected);
    }
}

#[test]
fn an_apu_shows_gtt_unless_its_carve_out_is_larger() {
    let memory = |carve_out: u64, label: &str| {
        let root = FakeRoot::new();
        let files = format!(
            "mem_info_vram_total={}\nmem_info_vram_used={}\nhwmon/hwmon0/in1_label={label}
            mem_info_gtt_total={}\nmem_info_gtt_used={}",
            carve_out * MIB,
            carve_out.min(500) * MIB,
            8192 * MIB,
            70 * MIB
        );
        root.card(ADDRESS, &files);
        let pools = "drm-memory-vram:\t1 MiB\ndrm-memory-gtt:\t64 MiB\ndrm-memory-cpu:\t9 MiB";
        root.drm_file(7, 3, &client(1, pools));
        let it = reader(&root)();
        [it.memory_used_bytes, it.memory_total_bytes, it.users[0].memory_bytes]
            .map(|bytes| bytes.unwrap() / MIB)
    };
    assert_eq!(memory(512, "vddnb"), [70, 8192, 65]);
    assert_eq!(memory(0, ""), [70, 8192, 65]);
    assert_eq!(memory(16384, "vddnb"), [500, 16384, 1]);
    // A small discrete card.
    assert_eq!(memory(4096, "vddboard"), [500, 4096, 1]);
}

const IDLE_LAPTOP_CARD: &str = "gpu_busy_percent=0
    hwmon/hwmon0/name=amdgpu
    hwmon/hwmon0/temp1_input=40000
    drm/card1/card1-HDMI-A-1/enabled=disabled
    power/control=auto
    power/autosuspend_delay_ms=5000";

/// One letter a second: `r` where the card's sensors were read.
fn reads(read: &mut impl FnMut() -> Reading, seconds: usize) -> String {
    (0..seconds).map(|_| if read().temperature_celsius.is_some() { 'r' } else { '.' }).collect()
}

#[test]
fn an_idle_amd_card_is_left_alone_for_longer_than_it_takes_to_fall_asleep() {
    let root = FakeRoot::new();
    root.card(ADDRESS, IDLE_LAPTOP_CARD);
    let mut read = reader(&root);
    assert_eq!(reads(&mut read, 70), format!("r......{}..", "r".repeat(61)));
    for nanoseconds in [0, 1000] {
        root.drm_file(7, 3, &client(1, &format!("drm-engine-gfx:\t{nanoseconds} ns")));
        assert_eq!(reads(&mut read, 1), if nanoseconds == 0 { "." } else { "r" });
    }
}

#[test]
fn a_card_that_cannot_sleep_is_always_read() {
    for reason in [
        "gpu_busy_percent=3",
        "power/control=on",
        "power/autosuspend_delay_ms=-1",
        "drm/card1/card1-HDMI-A-1/enabled=enabled",
    ] {
        let root = FakeRoot::new();
        root.card(ADDRESS, &format!("{IDLE_LAPTOP_CARD}\n{reason}"));
        assert_eq!(reads(&mut reader(&root), 3), "rrr", "{reason}");
    }
}
