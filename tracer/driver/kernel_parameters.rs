//! The names and types of a kernel's parameters.
//!
//! Most drivers give them only if the program was built with `-cl-kernel-arg-info`. The tracer
//! changes no build options, so it then reads the kernel's signature in the source.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::dispatch::Dispatch;
use super::spirv;
use crate::wire::{Call, MAX_ARGUMENTS, Parameter, parameters_in_source};

const DEVICE_VERSION: usize = 0x102f;
const PROGRAM_DEVICES: usize = 0x1163;
const PROGRAM_SOURCE: usize = 0x1164;
const PROGRAM_IL: usize = 0x1169;
const BUILD_OPTIONS: usize = 0x1182;
const FUNCTION_NAME: usize = 0x1190;
const NUM_ARGS: usize = 0x1191;
const PROGRAM: usize = 0x1194;
const ADDRESS_QUALIFIER: usize = 0x1196;
const ACCESS_QUALIFIER: usize = 0x1197;
const TYPE_NAME: usize = 0x1198;
const TYPE_QUALIFIER: usize = 0x1199;
const NAME: usize = 0x119a;
const GLOBAL: u32 = 0x119b;
const LOCAL: u32 = 0x119c;
const CONSTANT: u32 = 0x119d;
const READ_ONLY: u32 = 0x11a0;
const CONST: u64 = 1;
const MAX_TEXT_BYTES: usize = 256;
/// Each kernel costs a pass over its program's source, which for thousands in one takes many seconds.
const MAX_SOURCE_BYTES_READ: usize = 128 << 20;

/// The bytes of source that have been searched.
#[derive(Default)]
pub struct SourceBudget(AtomicUsize);

impl SourceBudget {
    fn read(&self, source: impl FnOnce() -> String) -> Option<String> {
        let source = (self.0.load(Relaxed) < MAX_SOURCE_BYTES_READ).then(source)?;
        self.0.fetch_add(source.len(), Relaxed);
        Some(source)
    }
}

/// `None` if they are unknown. This may read the whole source or SPIR-V module, so keep the answer.
pub fn of(dispatch: Dispatch, kernel: usize) -> Option<Vec<Parameter>> {
    within(&SourceBudget::default(), dispatch, kernel).or_else(|| {
        let program = dispatch.value(Call::clGetKernelInfo, &[kernel, PROGRAM])?;
        let module = dispatch.bytes(Call::clGetProgramInfo, &[program, PROGRAM_IL]);
        let name = dispatch.text(Call::clGetKernelInfo, &[kernel, FUNCTION_NAME], usize::MAX);
        let count = dispatch.value::<u32>(Call::clGetKernelInfo, &[kernel, NUM_ARGS])?;
        spirv::parameters(&module, &name).filter(|all| all.len() == count as usize)
    })
}

/// From the driver or the source, which is left unread once the budget is spent.
pub fn within(budget: &SourceBudget, dispatch: Dispatch, kernel: usize) -> Option<Vec<Parameter>> {
    let count = dispatch.value::<u32>(Call::clGetKernelInfo, &[kernel, NUM_ARGS])? as usize;
    let program = dispatch.value(Call::clGetKernelInfo, &[kernel, PROGRAM])?;
    let device = dispatch.first_handle(Call::clGetProgramInfo, &[program, PROGRAM_DEVICES])?;
    let text = |call, subject: &[usize]| {
        String::from_utf8_lossy(&dispatch.text(call, subject, usize::MAX)).into_owned()
    };
    let has_query = *text(Call::clGetDeviceInfo, &[device, DEVICE_VERSION]) >= *"OpenCL 1.2";
    let ask = |index| from_driver(dispatch, kernel, index);
    let given = has_query.then(|| (0..count.min(MAX_ARGUMENTS)).map(ask).collect());
    given.flatten().or_else(|| {
        let source = budget.read(|| text(Call::clGetProgramInfo, &[program, PROGRAM_SOURCE]))?;
        let options = text(Call::clGetProgramBuildInfo, &[program, device, BUILD_OPTIONS]);
        let name = text(Call::clGetKernelInfo, &[kernel, FUNCTION_NAME]);
        parameters_in_source(&source, &options, &name, count)
    })
}

fn from_driver(dispatch: Dispatch, kernel: usize, index: usize) -> Option<Parameter> {
    let call = Call::clGetKernelArgInfo;
    let text = |query| {
        let text = String::from_utf8(dispatch.text(call, &[kernel, index, query], MAX_TEXT_BYTES));
        text.ok().filter(|text| !text.is_empty())
    };
    let (type_name, name) = (text(TYPE_NAME)?, text(NAME)?);
    let space = match dispatch.value(call, &[kernel, index, ADDRESS_QUALIFIER])? {
        _ if !type_name.contains('*') => "",
        GLOBAL => "global",
        LOCAL => "local",
        CONSTANT => "constant",
        _ => "",
    };
    let is_read_only = space == "constant"
        || dispatch.value(call, &[kernel, index, ACCESS_QUALIFIER]) == Some(READ_ONLY)
        || dispatch.value(call, &[kernel, index, TYPE_QUALIFIER]).unwrap_or(0) & CONST != 0;
    Some(Parameter { is_read_only, ..Parameter::parse(&format!("{space} {type_name} {name}"))? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_source_is_read_for_only_so_many_kernels() {
        let budget = SourceBudget::default();
        let reads = (0..10_000).map_while(|_| budget.read(|| " ".repeat(1 << 20)));
        assert_eq!(reads.count(), 128);
    }
}
