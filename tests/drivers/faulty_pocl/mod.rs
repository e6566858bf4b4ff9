//! Include with `#[path = "../drivers/faulty_pocl/mod.rs"] mod faulty_pocl;`, beside `support`.

use crate::support::{Driver, Sandbox, compile};

/// A sandbox whose only driver is the faulty PoCL. The top of `icd.c` lists the switches, which
/// are named here without their prefix: `sandbox(&[("CRASH", "clFinish:20")])`.
pub fn sandbox(switches: &[(&str, &str)]) -> Sandbox {
    let library = compile::library("drivers/faulty_pocl/icd.c", "libfaulty_pocl.so", &["-ldl"]);
    let mut sandbox = Sandbox::with_drivers(&[]);
    sandbox.add_icd("faulty-pocl.icd", library);
    sandbox.set_env("FAULTY_POCL_LIBRARY", Driver::Pocl.library());
    for (switch, value) in switches {
        sandbox.set_env(format!("FAULTY_POCL_{switch}"), value);
    }
    sandbox
}
