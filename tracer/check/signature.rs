//! Which of a kernel's parameters are floating-point, and which are read-only.
//!
//! Where macros or typedefs hide that, the compiler is asked: a copy of the source is built with
//! the same options. The program's own build is left as it is.

use std::collections::HashMap;
use std::ffi::CString;
use std::fmt::Write;

use super::owned::Owned;
use super::view::Format;
use crate::hooks::program;
use crate::hooks::queue::Queue;
use crate::parameters;
use crate::registry::Hashing;
use crate::state::Tracer;
use crate::wire::Call::*;
use crate::wire::Parameter;

const PROGRAM_SOURCE: usize = 0x1164;
const BUILD_OPTIONS: usize = 0x1182;
const FUNCTION_NAME: usize = 0x1190;
const PROGRAM: usize = 0x1194;
const COMPILE_WORK_GROUP_SIZE: usize = 0x11b1;

/// A probe kernel's required work-group size is the bytes and the lanes of a type, or 1 and 1.
const PROBE_MACROS: &str = "
#define CLTOP_IS(t, u) __builtin_types_compatible_p(t, u)
#define CLTOP_LANES(t, s) (CLTOP_IS(t, s) + 2 * CLTOP_IS(t, s##2) + 3 * CLTOP_IS(t, s##3) \\
    + 4 * CLTOP_IS(t, s##4) + 8 * CLTOP_IS(t, s##8) + 16 * CLTOP_IS(t, s##16))
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CLTOP_HALF(t) CLTOP_LANES(t, half)
#else
#define CLTOP_HALF(t) CLTOP_IS(t, half)
#endif
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLTOP_DOUBLE(t) CLTOP_LANES(t, double)
#else
#define CLTOP_DOUBLE(t) 0
#endif
#define CLTOP_FLOAT(t) CLTOP_LANES(t, float)
#define CLTOP_ANY(t) (CLTOP_HALF(t) + CLTOP_FLOAT(t) + CLTOP_DOUBLE(t))
";

pub struct TypedParameter {
    pub parameter: Parameter,
    /// Of the value, or of what it points to. `None` unless that is floating-point.
    pub format: Option<Format>,
}

/// The types that have been resolved, by the hash of their program's code and their name.
#[derive(Default)]
pub struct Typedefs(HashMap<(u64, String), Option<Format>, Hashing>);

pub fn kernel_name(queue: &Queue, kernel: usize) -> Vec<u8> {
    queue.dispatch.text(clGetKernelInfo, &[kernel, FUNCTION_NAME], usize::MAX)
}

impl Typedefs {
    /// `None` if a parameter's type is unknown, as in a program from a binary on most drivers.
    pub fn signature(
        &mut self,
        tracer: &Tracer,
        queue: &Queue,
        kernel: usize,
    ) -> Option<Vec<TypedParameter>> {
        let dispatch = queue.dispatch;
        let program = dispatch.value(clGetKernelInfo, &[kernel, PROGRAM])?;
        let parameters = parameters::of(dispatch, kernel).or_else(|| {
            let name = CString::new(kernel_name(queue, kernel)).ok()?;
            let copy = rebuild(queue, program, "", " -cl-kernel-arg-info")?;
            parameters::of(dispatch, copy.kernel(queue, &name).ok()?.handle)
        })?;
        let code = program::code_hash(tracer, dispatch, program);
        let key = |parameter: &Parameter| (code, base_type(parameter).to_owned());
        let mut unknown: Vec<_> =
            parameters.iter().filter(|it| may_be_typedef(it)).map(key).collect();
        unknown.retain(|key| !self.0.contains_key(key));
        if !unknown.is_empty() {
            let formats = probe(queue, program, unknown.iter().map(|(_, name)| name.as_str()))?;
            self.0.extend(unknown.into_iter().zip(formats));
        }
        let typed = |parameter: Parameter| {
            let format = match parameter.numeric() {
                Some(numeric) => matches!(numeric.scalar, "half" | "float" | "double")
                    .then_some(Format { scalar_bytes: numeric.scalar_bytes, lanes: numeric.lanes }),
                None => self.0.get(&key(&parameter)).copied().flatten(),
            };
            TypedParameter { parameter, format }
        };
        Some(parameters.into_iter().map(typed).collect())
    }
}

fn base_type(parameter: &Parameter) -> &str {
    let name = parameter.type_name.trim_end_matches('*');
    ["global ", "constant "].iter().find_map(|space| name.strip_prefix(space)).unwrap_or(name)
}

fn may_be_typedef(parameter: &Parameter) -> bool {
    const OPAQUE: [&str; 4] = ["void", "bool", "sampler_t", "queue_t"];
    let base = base_type(parameter);
    parameter.numeric().is_none()
        && !parameter.is_image()
        && !base.contains(' ')
        && !OPAQUE.contains(&base)
}

fn probe<'a>(
    queue: &Queue,
    program: usize,
    types: impl Iterator<Item = &'a str>,
) -> Option<Vec<Option<Format>>> {
    let (mut source, mut names) = (PROBE_MACROS.to_owned(), Vec::new());
    for t in types {
        let name = format!("cltop_probe_{}", names.len());
        let bytes =
            format!("CLTOP_HALF({t}) ? 2 : CLTOP_FLOAT({t}) ? 4 : CLTOP_DOUBLE({t}) ? 8 : 1");
        let size = format!("reqd_work_group_size({bytes}, CLTOP_ANY({t}) + !CLTOP_ANY({t}), 1)");
        writeln!(source, "__kernel __attribute__(({size})) void {name}(void) {{}}").ok()?;
        names.push(CString::new(name).ok()?);
    }
    let copy = rebuild(queue, program, &source, "")?;
    let answer = |name: &CString| {
        let kernel = copy.kernel(queue, name).ok()?;
        let subject = [kernel.handle, queue.device_handle, COMPILE_WORK_GROUP_SIZE];
        let size: [usize; 3] = queue.dispatch.value(clGetKernelWorkGroupInfo, &subject)?;
        let [scalar_bytes, lanes, _] = size.map(|it| it as u32);
        (lanes > 0)
            .then_some(matches!(scalar_bytes, 2 | 4 | 8).then_some(Format { scalar_bytes, lanes }))
    };
    names.iter().map(answer).collect()
}

fn rebuild(queue: &Queue, program: usize, more_source: &str, more_options: &str) -> Option<Owned> {
    let text = |call, subject: &[usize]| queue.dispatch.text(call, subject, usize::MAX);
    let source =
        Some(text(clGetProgramInfo, &[program, PROGRAM_SOURCE])).filter(|it| !it.is_empty())?;
    let options = text(clGetProgramBuildInfo, &[program, queue.device_handle, BUILD_OPTIONS]);
    let source = [&source, &b"\n"[..], more_source.as_bytes()].concat();
    Owned::program(queue, &source, &[&options, more_options.as_bytes()].concat()).ok()
}
