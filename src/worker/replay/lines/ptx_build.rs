//! Gets a kernel's PTX from NVIDIA's driver, with its source lines where the compiler can give them.

use anyhow::Result;

use crate::capture::CodeKind;
use crate::model::text;
use crate::protocol::BuildInput;
use crate::ptx::{self, Module};
use crate::worker::driver::{Context, Program};
use crate::worker::replay::build;

const LINES_OPTION: &str = " -nv-line-info";

/// The kernel and the functions that it calls. It has no lines if the program is a binary without
/// them, or if the compiler fails to make them.
pub fn with_lines(context: &Context, input: &BuildInput, kernel: &str) -> Result<Module> {
    let code = build::read_code(input)?;
    let build = |added: &str| {
        let options = format!("{}{added}", input.options);
        ptx_of(&Program::build(context, input.kind, &code, &options).map_err(build::explain)?)
    };
    let mut module = match input.kind {
        CodeKind::Source => build(LINES_OPTION).or_else(|_| {
            let plain = build("")?;
            let options = without_lines_for_others(&plain, kernel) + LINES_OPTION;
            anyhow::Ok(build(&options).unwrap_or(plain))
        }),
        CodeKind::Il | CodeKind::Binary => build(""),
    }?;
    module.keep_only(kernel);
    Ok(module)
}

fn ptx_of(program: &Program) -> Result<Module> {
    let binary = program.binary().ok_or_else(|| rejected!("the driver gives no PTX"))?;
    ptx::parse(&text::from_c(&binary)).map_err(|cause| rejected!("{cause}"))
}

/// The compiler makes faulty debug information for some inlined loops, and then refuses the whole
/// program. These options keep such a loop in another kernel from costing this one its lines.
fn without_lines_for_others(module: &Module, kernel: &str) -> String {
    let kernels = module.functions().filter(|function| function.is_kernel());
    let others = kernels.map(|function| &function.name).filter(|name| *name != kernel);
    others.map(|name| format!(" -D{name}=__attribute__((nodebug)){name}")).collect()
}
