//! Builds the captured kernel or an edit of it, and asks the driver about the result.

use std::fs;

use anyhow::{Context as _, Result};

use super::allocations::Allocations;
use super::resources;
use crate::capture::{CodeKind, Launch};
use crate::protocol::{BuildInput, KernelDescription, Parameter};
use crate::wire::type_probe;
use crate::worker::driver::{Context, Error, Kernel, Program};

const MAX_LOG_LINES: usize = 40;

/// A kernel with the captured arguments set.
pub struct BuiltKernel {
    pub kernel: Kernel,
    /// The allocations to restore before a run.
    pub writable: Vec<usize>,
    pub description: KernelDescription,
}

impl BuiltKernel {
    pub fn new(program: &Program, launch: &Launch, allocations: &Allocations) -> Result<Self> {
        let name = &launch.kernel;
        let kernel = program
            .kernel(name)
            .map_err(|error| rejected!("the code has no kernel {name}: {error}"))?;
        let (count, captured) = (kernel.parameter_count()?, launch.arguments.len());
        if count as usize != captured {
            return Err(rejected!(
                "{name} has {count} parameters, and the capture has {captured} arguments"
            ));
        }
        allocations.bind(&kernel)?;
        let parameters: Vec<_> = (0..count).map(|index| kernel.parameter(index)).collect();
        let writable = writable(launch, allocations, &parameters);
        let resources = resources::of(program, &kernel, name);
        Ok(Self { kernel, writable, description: KernelDescription { parameters, resources } })
    }
}

/// Builds with the options that make a driver tell of parameters and registers.
pub fn program(context: &Context, input: &BuildInput) -> Result<Program> {
    let (limits, BuildInput { kind, options, .. }) = (context.limits(), input);
    let code = read_code(input)?;
    if *kind == CodeKind::Il && !limits.takes_spirv {
        return Err(rejected!(
            "the program is SPIR-V, which this device does not take; choose another with -d, or \
             give the kernel in OpenCL C with --source"
        ));
    }
    let verbose = if limits.has("cl_nv_compiler_options") { " -cl-nv-verbose" } else { "" };
    let has_names = *kind == CodeKind::Source && limits.version >= (1, 2);
    let names = if has_names { " -cl-kernel-arg-info" } else { "" };
    let attempt = |added: &str| {
        Program::build(context, *kind, &code, &format!("{options}{added}")).map_err(explain)
    };
    match attempt(&format!("{names}{verbose}")) {
        // With these options, NVIDIA made invalid PTX of a program with a parameterless kernel.
        Err(error) if error.to_string().contains("ptxas") => {
            attempt(verbose).or_else(|_| attempt(""))
        }
        outcome => outcome,
    }
}

/// The built-in floating-point type that each name stands for in the source, if any.
pub fn float_types(
    context: &Context,
    input: &BuildInput,
    names: &[String],
) -> Result<Vec<Option<String>>> {
    let probes = type_probe::source(names.iter().map(String::as_str));
    let code = [&read_code(input)?[..], b"\n", probes.as_bytes()].concat();
    let program =
        Program::build(context, CodeKind::Source, &code, &input.options).map_err(explain)?;
    let answer = |index| {
        let kernel = program.kernel(&type_probe::kernel_name(index)).ok()?;
        let found = type_probe::answer(kernel.required_group_size()?)?;
        let lanes = if found.lanes > 1 { found.lanes.to_string() } else { String::new() };
        Some(format!("{}{lanes}", found.scalar))
    };
    Ok((0..names.len()).map(answer).collect())
}

pub fn read_code(input: &BuildInput) -> Result<Vec<u8>> {
    fs::read(&input.code).context("cannot read the code")
}

pub fn explain(error: Error) -> anyhow::Error {
    let Error::Build { call, log } = error else {
        return rejected!("the driver does not take this code: {error}");
    };
    // Warnings may fill the start of the log.
    let first_error = log.lines().position(|line| line.contains("error")).unwrap_or(0);
    let lines: Vec<_> = log.lines().skip(first_error).take(MAX_LOG_LINES).collect();
    rejected!("the build failed: {call}\n{}", lines.join("\n").trim_end())
}

/// A `const` parameter spares its buffer the restoring, unless the launch changed it anyway.
fn writable(launch: &Launch, allocations: &Allocations, parameters: &[Parameter]) -> Vec<usize> {
    let may_write = |&index: &usize| {
        let mut uses = launch.arguments.iter().zip(parameters).filter(|(argument, _)| {
            argument.value.region().is_some_and(|(allocation, ..)| allocation == index)
        });
        let allocation = &launch.allocations[index];
        allocation.has_after
            && (allocation.kind.address().is_some()
                || uses.any(|(_, parameter)| !parameter.is_read_only)
                || allocations.was_changed(index))
    };
    (0..launch.allocations.len()).filter(may_write).collect()
}
