//! Real programs, whose counts two other tracers agreed on.

use serde_json::json;

use crate::support::{Sandbox, assert_contains};
use crate::trace::{fields, trace, trace_unchanged};

#[test]
fn clpeak_has_its_known_counts() {
    let traced = trace(&Sandbox::new(), &["clpeak", "-p", "0", "-d", "0", "--kernel-latency"]);
    assert_contains(&traced.stdout, "Kernel launch latency");
    assert_eq!(traced.kernel("global_bandwidth_v1_local_offset")["launches"], 20_002);
    assert_eq!(traced.launches(), [20_002]);
    // Its buffers grow with the device's compute units.
    let units = traced.list("devices")[0]["compute_units"].as_u64().unwrap();
    let memory = fields(traced.process(), &["buffers_created", "peak_bytes"]);
    assert_eq!(memory, json!([2, 32_768 * units]));
}

#[test]
fn ffmpeg_has_its_known_counts_and_makes_the_same_frames() {
    let command = "ffmpeg -nostdin -v error -init_hw_device opencl=ocl:0.0 -filter_hw_device ocl \
        -f lavfi -i testsrc2=size=640x360:rate=25 -frames:v 25 \
        -vf format=yuv420p,hwupload,avgblur_opencl=3,unsharp_opencl,hwdownload,format=yuv420p \
        -f md5 -";
    let traced = trace_unchanged(&Sandbox::new(), &command.split_whitespace().collect::<Vec<_>>());
    assert_contains(&traced.stdout, "MD5=");
    for name in ["avgblur_horiz", "avgblur_vert", "unsharp_local"] {
        assert_eq!(traced.kernel(name)["launches"], 75);
    }
    let memory = fields(traced.process(), &["buffers_created", "peak_bytes", "live_bytes"]);
    assert_eq!(memory, json!([18, 1_382_952, 0]));
}
