//! Builds the captured kernel or an edit of it, and asks the driver about the result.

use crate::protocol::{KernelDescription, Parameter, Resources};
use cl3::kernel as cl;
use cl3::types::cl_device_id;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use super::{Error, ReplayDevice, Result};
use crate::capture::CodeKind;
use crate::model::text;
use crate::wire::type_probe;
use crate::worker::driver::call::checked;

const MAX_LOG_LINES: usize = 40;

pub struct BuiltKernel {
    pub(super) kernel: Kernel,
    /// The allocations to restore before a run.
    pub(super) writable: Vec<usize>,
    pub description: KernelDescription,
}

impl ReplayDevice {
    /// The kernel, with the captured arguments set.
    pub fn build(&self, kind: CodeKind, code: &[u8], options: &str) -> Result<BuiltKernel> {
        let (launch, limits) = (&self.launch, &self.limits);
        if kind == CodeKind::Il && !self.takes_spirv() {
            let why = "the program is SPIR-V, which this device does not take; choose another with \
                       -d, or give the kernel in OpenCL C with --source";
            return Err(Error::Rejected(why.to_owned()));
        }
        let has_parameter_info = limits.version >= (1, 2);
        let verbose = if limits.has("cl_nv_compiler_options") { " -cl-nv-verbose" } else { "" };
        let is_source = kind == CodeKind::Source;
        let names = if is_source && has_parameter_info { " -cl-kernel-arg-info" } else { "" };
        let attempt = |added: &str| {
            program(&self.context, self.handle, kind, code, &format!("{options}{added}"))
        };
        let (program, log) = match attempt(&format!("{names}{verbose}")) {
            // With these options, NVIDIA made invalid PTX of a program with a parameterless kernel.
            Err(Error::Rejected(log)) if log.contains("ptxas") => {
                attempt(verbose).or_else(|_| attempt(""))?
            }
            outcome => outcome?,
        };
        let name = &launch.kernel;
        let kernel = checked("clCreateKernel", || Kernel::create(&program, name))
            .map_err(|error| Error::Rejected(format!("the code has no kernel {name}: {error}")))?;
        let (count, captured) =
            (checked("clGetKernelInfo", || kernel.num_args())?, launch.arguments.len());
        if count as usize != captured {
            let why =
                format!("{name} has {count} parameters, and the capture has {captured} arguments");
            return Err(Error::Rejected(why));
        }
        self.memory.bind(&kernel)?;
        let describe = |index| match has_parameter_info {
            true => parameter(&kernel, index),
            false => Parameter::default(),
        };
        let parameters: Vec<_> = (0..count).map(describe).collect();
        let resources = Resources::query(&program, &kernel, name, &log, self.handle, limits);
        let writable = self.writable(&parameters);
        Ok(BuiltKernel {
            kernel,
            writable,
            description: KernelDescription { parameters, resources },
        })
    }

    /// The built-in floating-point type that each name stands for in the source, if any.
    pub fn float_types(
        &self,
        source: &[u8],
        options: &str,
        names: &[String],
    ) -> Result<Vec<Option<String>>> {
        let probes = type_probe::source(names.iter().map(String::as_str));
        let code = [source, b"\n", probes.as_bytes()].concat();
        let (program, _) = program(&self.context, self.handle, CodeKind::Source, &code, options)?;
        let answer = |index| {
            let name = type_probe::kernel_name(index);
            let kernel = checked("clCreateKernel", || Kernel::create(&program, &name)).ok()?;
            let ask = || kernel.get_compile_work_group_size(self.handle);
            let size = checked("clGetKernelWorkGroupInfo", ask).ok()?;
            let found = type_probe::answer(*size.first_chunk()?)?;
            let lanes = if found.lanes > 1 { found.lanes.to_string() } else { String::new() };
            Some(format!("{}{lanes}", found.scalar))
        };
        Ok((0..names.len()).map(answer).collect())
    }

    /// It came with OpenCL 2.1, and is optional in 3.0.
    fn takes_spirv(&self) -> bool {
        let ask = || opencl3::device::Device::new(self.handle).il_version();
        self.limits.version >= (2, 1)
            && checked("clGetDeviceInfo", ask).is_ok_and(|versions| versions.contains("SPIR-V"))
    }

    /// A `const` parameter spares its buffer the restoring, unless the launch changed it anyway.
    fn writable(&self, parameters: &[Parameter]) -> Vec<usize> {
        let launch = &self.launch;
        let may_write = |&index: &usize| {
            let arguments = launch.arguments.iter().zip(parameters);
            let mut uses =
                arguments.filter(|(it, _)| it.value.region().is_some_and(|it| it.0 == index));
            let allocation = &launch.allocations[index];
            allocation.has_after
                && (allocation.kind.address().is_some()
                    || uses.any(|(_, parameter)| !parameter.is_read_only)
                    || self.memory.was_changed(index))
        };
        (0..launch.allocations.len()).filter(may_write).collect()
    }
}

/// The built program and its log.
pub(super) fn program(
    context: &Context,
    device: cl_device_id,
    kind: CodeKind,
    code: &[u8],
    options: &str,
) -> Result<(Program, String)> {
    let created = match kind {
        CodeKind::Source => checked("clCreateProgramWithSource", || {
            Program::create_from_source(context, &String::from_utf8_lossy(code))
        }),
        CodeKind::Il => checked("clCreateProgramWithIL", || Program::create_from_il(context, code)),
        // SAFETY: the device is the context's.
        CodeKind::Binary => checked("clCreateProgramWithBinary", || unsafe {
            Program::create_from_binary(context, &[device], &[code])
        }),
    };
    let mut program = created
        .map_err(|error| Error::Rejected(format!("the driver does not take this code: {error}")))?;
    let outcome = checked("clBuildProgram", || program.build(&[device], options));
    let log =
        checked("clGetProgramBuildInfo", || program.get_build_log(device)).unwrap_or_default();
    let Err(error) = outcome else { return Ok((program, log)) };
    // Warnings may fill the start of the log.
    let first_error = log.lines().position(|line| line.contains("error")).unwrap_or(0);
    let lines: Vec<_> = log.lines().skip(first_error).take(MAX_LOG_LINES).collect();
    Err(Error::Rejected(format!("the build failed: {error}\n{}", lines.join("\n").trim_end())))
}

fn parameter(kernel: &Kernel, index: u32) -> Parameter {
    fn ask<T>(query: impl FnOnce() -> opencl3::Result<T>) -> Option<T> {
        checked("clGetKernelArgInfo", query).ok()
    }
    let clean = |name: String| Some(text::name(name.as_bytes())).filter(|it| !it.is_empty());
    let access = ask(|| kernel.get_arg_access_qualifier(index));
    let is_const = ask(|| kernel.get_arg_type_qualifier(index))
        .is_some_and(|bits| bits & u64::from(cl::CL_KERNEL_ARG_TYPE_CONST) != 0);
    Parameter {
        name: ask(|| kernel.get_arg_name(index)).and_then(clean),
        type_name: ask(|| kernel.get_arg_type_name(index)).and_then(clean),
        is_read_only: is_const || access == Some(cl::CL_KERNEL_ARG_ACCESS_READ_ONLY),
        is_write_only: access == Some(cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY),
    }
}
