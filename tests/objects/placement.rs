//! Which device of a context a buffer counts on.

use serde_json::json;

use crate::support::{Sandbox, compile};
use crate::trace_command;

#[test]
fn memory_counts_on_each_device_that_uses_it_and_once_in_the_process() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("POCL_DEVICES", "pthread pthread");
    let program = compile::program("objects/programs/two_devices.c", &["-lOpenCL"]);
    let snapshot = trace_command(&sandbox, [program.as_ref(), "".as_ref()]).0;
    let process = &snapshot["processes"][0];
    assert_eq!(process["ending"]["status"], 0);
    let kib = |live: u64, peak: u64| json!({"live_bytes": live << 10, "peak_bytes": peak << 10});
    assert_eq!(process["memory"], json!({"0:0": kib(4, 20), "0:1": kib(15, 15)}));
    assert_eq!(process["peak_bytes"], 63 << 10);

    let devices = |kib: u64| {
        let mut buffers = snapshot["buffers"].as_array().unwrap().iter();
        let buffer = buffers.find(|it| it["size_bytes"] == kib << 10).unwrap();
        json!([buffer["device"], buffer["other_devices"], buffer["is_unplaced"]])
    };
    assert_eq!([1, 2, 8].map(devices), [(); 3].map(|()| json!(["0:1", null, null])));
    assert_eq!(devices(4), json!(["0:1", ["0:0"], null]));
    assert_eq!(devices(32)[2], true);
}
