//! cltop against clinfo, on the real drivers.

use std::collections::BTreeMap;

use crate::support::{Driver, Run, Sandbox};
use crate::{devices_json, field_values};

const DRIVERS: [Driver; 4] = [Driver::Pocl, Driver::Oclgrind, Driver::Rusticl, Driver::Clover];

#[test]
fn ids_are_those_of_clinfo() {
    let sandbox = Sandbox::with_drivers(&DRIVERS);
    let output = sandbox.command("clinfo").args(["--list", "--raw"]).run().success().stdout;
    let lines = output.lines().filter_map(|line| line.split_once(": "));
    let expected: Vec<_> = lines
        .filter(|(id, _)| id.contains('.'))
        .map(|(id, name)| (id.replace('.', ":"), name))
        .collect();
    assert_eq!(expected.len(), DRIVERS.len(), "{output}");

    let devices = &devices_json(&sandbox)["devices"];
    let ids = field_values(devices, "id").into_iter().map(str::to_owned);
    assert_eq!(ids.zip(field_values(devices, "name")).collect::<Vec<_>>(), expected);
}

/// What `clinfo --raw` prints for each query of the only platform and device.
fn clinfo_answers(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let output = sandbox.command("clinfo").arg("--raw").run().success().stdout;
    let answer = |line: &str| {
        let mut words = line.split_whitespace().skip_while(|word| word.starts_with('['));
        // Two names for one query.
        let query = words.next()?.replace("QUEUE_ON_HOST", "QUEUE");
        let is_wanted = query.starts_with("CL_") && !query.starts_with("CL_ICDL");
        is_wanted.then(|| (query, words.collect::<Vec<_>>().join(" ")))
    };
    output.lines().filter_map(answer).collect()
}

#[test]
fn every_answer_that_clinfo_shows_is_shown_with_the_same_number() {
    // The first needs a context and a compiled kernel. PoCL takes the others from free memory and
    // the present clock.
    const NOT_QUERIED: &str = "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE";
    const VARYING: [&str; 2] = ["CL_DEVICE_GLOBAL_MEM_SIZE", "CL_DEVICE_MAX_CLOCK_FREQUENCY"];
    for driver in DRIVERS {
        let sandbox = Sandbox::with_drivers(&[driver]);
        let snapshot = devices_json(&sandbox);
        let properties = snapshot["devices"][0]["properties"].as_array().unwrap();
        let (mut missing, mut compared) = (Vec::new(), 0);
        for (query, answer) in clinfo_answers(&sandbox) {
            let Some(own) = properties.iter().find(|property| property["query"] == query) else {
                missing.push(format!("{query} {answer}"));
                continue;
            };
            if let (Some(own), Ok(number)) = (own["number"].as_u64(), answer.parse::<u64>())
                && !VARYING.contains(&query.as_str())
            {
                assert_eq!(own, number, "{driver:?}: {query}");
                compared += 1;
            }
        }
        missing.retain(|line| !line.starts_with(NOT_QUERIED));
        assert!(missing.is_empty(), "{driver:?}: {missing:#?}");
        assert!(compared >= 25, "{driver:?}: only {compared} numbers");
    }
}
