//! Cards as ROCm describes them.

use crate::support::{Sandbox, assert_contains, compile};
use crate::{devices_json, field_values};

fn four_cards() -> Sandbox {
    let sandbox = Sandbox::with_drivers(&[]);
    sandbox.add_icd("amdocl64.icd", compile::library("drivers/rocm.c", "libamdocl64.so", &[]));
    sandbox
}

#[test]
fn a_card_is_shown_and_chosen_by_its_product_name() {
    let mut sandbox = four_cards();
    assert_contains(&sandbox.run(&["devices", "radeon"]).exits_with(2).stderr, "0:3  Radeon RX");
    sandbox.set_env("ROCR_VISIBLE_DEVICES", "2");
    for selector in ["radeon", "gfx1100", "Radeon RX 7900 XTX (gfx1100)"] {
        let output = sandbox.run(&["devices", selector]).success().stdout;
        assert_contains(&output, "0:0  Radeon RX 7900 XTX (gfx1100)");
    }
    assert_eq!(field_values(&devices_json(&sandbox)["devices"], "name"), ["gfx1100"]);
}

#[test]
fn ranks_that_each_see_one_card_are_booked_to_their_own() {
    let sandbox = four_cards();
    let rank = compile::program("devices/rank.c", &["-lOpenCL"]);
    let ranks = "for card in 0 1 2 3; do ROCR_VISIBLE_DEVICES=$card $0 100$card || exit; done";
    let run =
        ["run", "--no-tui", "-o", "run.json", "--", "sh", "-c", ranks, rank.to_str().unwrap()];
    sandbox.run(&run).success();
    let snapshot = sandbox.read_json("run.json");
    let buffers = snapshot["buffers"].as_array().unwrap().iter();
    let mut booked: Vec<_> = buffers
        .map(|it| (it["size_bytes"].as_u64().unwrap(), it["device"].as_str().unwrap()))
        .collect();
    booked.sort_unstable();
    assert_eq!(booked, [(1000, "0:0"), (1001, "0:1"), (1002, "0:2"), (1003, "0:3")]);
    assert_eq!(snapshot["devices"].as_array().unwrap().len(), 4);
}
