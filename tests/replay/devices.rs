//! `-d`, and Oclgrind's checks.

use bytemuck::cast_slice;
use serde_json::{Value, json};

use crate::builder::CaptureBuilder;
use crate::support::{Driver, Sandbox, assert_contains};
use crate::{replay, scale};

fn on(driver: Driver, capture: &CaptureBuilder) -> Sandbox {
    let sandbox = Sandbox::with_drivers(&[Driver::Pocl, driver]);
    capture.save(&sandbox.path("k.clcap"));
    sandbox
}

#[test]
fn oclgrind_names_the_lines_of_bad_accesses_and_races() {
    let source = "kernel void k(global int *out, global int *last) {\n\
                  size_t i = get_global_id(0);\n\
                  if (i % 4 == 3) out[i + 64] = 1;\n\
                  *last = i;\n}";
    let capture = CaptureBuilder::new("k", source, &[64]).local(&[4]).output(&[0; 256], &[0; 256]);
    let sandbox = on(Driver::Oclgrind, &capture.output(&[0; 4], cast_slice(&[-1])));
    let report = replay(&sandbox, &["-d", "oclgrind"], 3);
    let fault = |report: &Value, start: &str| {
        let mut faults = report["faults"].as_array().unwrap().iter();
        faults.find(|it| it["message"].as_str().unwrap().starts_with(start)).unwrap().clone()
    };
    let (write, race) = (fault(&report, "Invalid write"), fault(&report, "Write-write data race"));
    assert_eq!((&write["count"], &write["places"][0]["line"]), (&json!(16), &json!(3)));
    assert_eq!(race["places"][1]["code"], "*last = i;");
    assert_eq!((&report["median_ns"], &report["verdict"]), (&Value::Null, &Value::Null));

    let quick = replay(&sandbox, &["-d", "oclgrind", "--quick"], 0);
    assert_eq!(
        (&fault(&quick, "Invalid write")["count"], &quick["matches"]),
        (&json!(2), &Value::Null)
    );
}

#[test]
fn a_sound_kernel_is_clean_on_oclgrind() {
    let text = on(Driver::Oclgrind, &scale())
        .run(&["replay", "k.clcap", "-d", "oclgrind"])
        .success()
        .stdout;
    assert_contains(&text, "matches the captured one exactly");
    assert_contains(&text, "No bad access and no race.");
}
