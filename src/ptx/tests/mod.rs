mod assembling;
mod converting;
mod counting;
mod measuring;
mod parsing;
mod warp;

use super::tally::Tally;
use super::{KernelFacts, Module, instrument, parse};

/// PTX that NVIDIA's driver made of the kernels in benchmarks/planted.
const RECORDED: [&str; 3] = [
    include_str!("../../../tests/fixtures/ptx/planted.ptx"),
    include_str!("../../../tests/fixtures/ptx/shapes.ptx"),
    include_str!("../../../tests/fixtures/ptx/features.ptx"),
];

/// A module whose kernel `tested` has this body.
fn module_with(target: &str, body: &str) -> Module {
    let registers = ".reg .pred %p<9>; .reg .b32 %r<9>; .reg .f32 %f<9>; .reg .b64 %rd<9>;";
    let head = format!(".version 7.0\n.target {target}\n.address_size 64\n");
    parse(&format!("{head}.entry tested() {{ {registers}\n{body}\n}}\n.file 1 \"<kernel>\""))
        .unwrap()
}

fn facts(name: &str) -> KernelFacts<'_> {
    KernelFacts {
        name,
        has_private_memory: true,
        is_long: false,
        group_size: 1024,
        pixel_bytes: &[],
    }
}

fn rewritten(module: &Module, facts: &KernelFacts) -> (Module, Tally) {
    let (ptx, tally) = instrument(module, facts).unwrap();
    (parse(&ptx).unwrap(), tally)
}
