//! `cltop devices`, `cltop doctor` and the worker, against real drivers and misbehaving ones.

#[path = "../drivers/faulty_pocl/mod.rs"]
mod faulty_pocl;
#[path = "../support/mod.rs"]
mod support;

mod answers;
mod clinfo;
mod doctor;
mod failing_drivers;
mod numbering;
mod output;
mod processes;
mod rocm;
mod script;
mod sensors;
mod settings;
mod worker;

use serde_json::Value;
use support::Sandbox;

/// What `cltop devices --json` prints.
#[track_caller]
fn devices_json(sandbox: &Sandbox) -> Value {
    sandbox.run(&["devices", "--json"]).success().json()
}

/// The text under `key` in each element of a list.
#[track_caller]
fn field_values<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|element| element[key].as_str().unwrap()).collect()
}

/// The source and the message of a snapshot's only problem.
#[track_caller]
fn only_problem(snapshot: &Value) -> String {
    let problems = &snapshot["problems"];
    let [message] = field_values(problems, "message")[..] else {
        panic!("not one problem: {problems:#}")
    };
    format!("{}: {message}", field_values(problems, "source")[0])
}
