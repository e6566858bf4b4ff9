//! Sensors, from a driver's answers to the live view's snapshot.

use serde_json::Value;

use crate::script::Script;
use crate::support::{Sandbox, compile, wait_for};

/// Once each device has been read.
fn readings<const N: usize>(sandbox: &Sandbox, ids: [&str; N]) -> ([Value; N], String) {
    let mut terminal = sandbox.terminal(&["--no-bench"], 160, 40);
    terminal.wait_for("0:0");
    let readings = wait_for("the readings", || {
        let snapshot = sandbox.save(&mut terminal);
        let all = snapshot["sensors"].as_array().unwrap();
        let latest = |id| Some(all.iter().find(|one| one["device"] == id)?["latest"].clone());
        ids.into_iter().map(latest).collect::<Option<Vec<_>>>()
    });
    (readings.try_into().unwrap(), terminal.text())
}

#[test]
fn a_card_gets_its_own_sensors_and_none_are_guessed() {
    // The NVML fixture has a card of 10 GiB on this bus.
    let nvidia = |script: Script, bus: u32| {
        let address = [0, bus, 0, 0].map(u32::to_ne_bytes).concat();
        script
            .text(opencl_sys::CL_DEVICE_VENDOR, "NVIDIA Corporation")
            .bytes(opencl_sys::CL_DEVICE_PCI_BUS_INFO_KHR, address)
    };
    let nvml = compile::library("sensors/nvml.c", "libnvidia-ml.so.1", &[]);
    for (second_bus, total) in [(0x17, None), (0x18, Some(10 << 30))] {
        let script = nvidia(nvidia(Script::card("First"), 0x17).device("Second"), second_bus);
        let (mut sandbox, _) = script.alone();
        sandbox.set_env("LD_LIBRARY_PATH", nvml.parent().unwrap());
        let ([first, second], screen) = readings(&sandbox, ["0:0", "0:1"]);
        assert_eq!(first["memory_total_bytes"].as_u64(), total);
        assert!(second["memory_total_bytes"].is_null() && second["load_fraction"].is_null());
        assert!(second["unavailable"].is_string());
        let row = screen.lines().find(|line| line.contains("Second")).unwrap();
        assert!(row.contains('–') && !row.contains('%'), "{row}");
    }
}

#[test]
fn gpm_reaches_the_first_screen_and_the_snapshot() {
    let script =
        Script::card("Hopper").text(opencl_sys::CL_DEVICE_VENDOR, "NVIDIA Corporation").bytes(
            opencl_sys::CL_DEVICE_PCI_BUS_INFO_KHR,
            [0, 0x65, 0, 0].map(u32::to_ne_bytes).concat(),
        );
    let (mut sandbox, _) = script.alone();
    let nvml = compile::library("sensors/nvml.c", "libnvidia-ml.so.1", &[]);
    sandbox.set_env("LD_LIBRARY_PATH", nvml.parent().unwrap());
    let ([card], _) = readings(&sandbox, ["0:0"]);
    assert_eq!(card["utilization"]["dram_bandwidth_fraction"], 0.64);
    let screen = sandbox
        .terminal(&["--no-bench"], 160, 40)
        .wait_until("the meters", |it| it.contains("all processes"));
    for (name, figure) in [("│ DRAM bandwidth", " 64% │"), ("│ integer", " – │")] {
        assert!(screen.lines().any(|row| row.contains(name) && row.contains(figure)), "{screen}");
    }
}

#[test]
fn a_cpu_device_has_the_hosts_sensors() {
    let ([cpu], _) = readings(&Sandbox::new(), ["0:0"]);
    assert_eq!(cpu["source"], "host");
    assert!((0.0..=1.0).contains(&cpu["load_fraction"].as_f64().unwrap()));
    assert!(cpu["memory_used_bytes"].as_u64().unwrap() > 0);
}
