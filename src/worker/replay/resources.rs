//! What a built kernel takes of a compute unit. Each vendor tells registers and spills its own way.

use cl3::kernel as cl;
use cl3::types::cl_device_id;
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use crate::protocol::Resources;
use crate::worker::driver::Limits;
use crate::worker::driver::call::checked;

const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;
const WIDEST_SUB_GROUP: usize = 64;

impl Resources {
    pub(super) fn query(
        program: &Program,
        kernel: &Kernel,
        name: &str,
        log: &str,
        device: cl_device_id,
        limits: &Limits,
    ) -> Self {
        let number = |query| {
            let ask = || cl::get_kernel_work_group_data(kernel.get(), device, query);
            Some(u64::from_ne_bytes(*checked("clGetKernelWorkGroupInfo", ask).ok()?.first_chunk()?))
        };
        let (registers, spill_bytes) = if limits.has("cl_amd_device_attribute_query") {
            let binaries =
                checked("clGetProgramInfo", || program.get_binaries()).unwrap_or_default();
            let value = |key| amd_metadata(binaries.first()?, name, key);
            (value(".vgpr_count"), value(".vgpr_spill_count").map(|registers| registers * 4))
        } else if limits.has("cl_intel_required_subgroup_size") {
            let width = sub_group_size(kernel, device, limits);
            (None, per_work_item(number(CL_KERNEL_SPILL_MEM_SIZE_INTEL), width))
        } else {
            (ptxas_figure(log, name, " registers"), ptxas_figure(log, name, " bytes spill stores"))
        };
        Self {
            registers,
            spill_bytes,
            private_memory_bytes: number(cl::CL_KERNEL_PRIVATE_MEM_SIZE),
            local_memory_bytes: number(cl::CL_KERNEL_LOCAL_MEM_SIZE),
            work_group_limit: number(cl::CL_KERNEL_WORK_GROUP_SIZE),
            preferred_multiple: number(cl::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE),
            has_required_size: number(cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)
                .is_some_and(|it| it > 0),
        }
    }
}

/// The work-items that share a hardware thread. The preferred multiple is twice that on cards that
/// fuse execution units.
fn sub_group_size(kernel: &Kernel, device: cl_device_id, limits: &Limits) -> Option<u64> {
    let (query, group) = (cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, [WIDEST_SUB_GROUP]);
    let ask = || {
        cl::get_kernel_sub_group_info(
            kernel.get(),
            device,
            query,
            size_of_val(&group),
            group.as_ptr().cast(),
        )
    };
    let answer = (limits.version >= (2, 1)).then(|| checked("clGetKernelSubGroupInfo", ask))?;
    Some(answer.ok()?.to_size() as u64)
}

/// Intel gives the spills of a hardware thread.
fn per_work_item(thread_bytes: Option<u64>, sub_group_size: Option<u64>) -> Option<u64> {
    match thread_bytes? {
        0 => Some(0),
        bytes => Some(bytes.div_ceil(sub_group_size.filter(|&size| size > 0)?)),
    }
}

/// The number before `unit` in the kernel's part of the log that `-cl-nv-verbose` gives.
fn ptxas_figure(log: &str, kernel: &str, unit: &str) -> Option<u64> {
    let mut entries = log.split("Compiling entry function '");
    let entry = entries.find(|it| it.split_once('\'').is_some_and(|it| it.0 == kernel))?;
    entry.split_once(unit)?.0.rsplit(' ').next()?.parse().ok()
}

/// A number from an AMD code object's MessagePack note. A kernel's keys are sorted, so those that
/// start with `.v` follow its `.symbol`.
fn amd_metadata(binary: &[u8], kernel: &str, key: &str) -> Option<u64> {
    fn after<'a>(bytes: &'a [u8], part: &[u8]) -> Option<&'a [u8]> {
        bytes.windows(part.len()).position(|it| it == part).map(|at| &bytes[at + part.len()..])
    }
    let header = match u8::try_from(kernel.len() + ".kd".len()).ok()? {
        length @ ..32 => vec![0xa0 | length],
        length => vec![0xd9, length],
    };
    let symbol = [b".symbol", &header[..], kernel.as_bytes(), b".kd"].concat();
    match *after(after(binary, &symbol)?, key.as_bytes())? {
        [value @ ..0x80, ..] | [0xcc, value, ..] => Some(value.into()),
        [0xcd, high, low, ..] => Some(u16::from_be_bytes([high, low]).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hardware_threads_spills_are_shared_among_its_work_items() {
        let cases = [(1024, Some(16)), (8, Some(32)), (0, None), (1024, None), (1024, Some(0))];
        let shares = cases.map(|(bytes, width)| per_work_item(Some(bytes), width));
        assert_eq!(shares, [Some(64), Some(1), Some(0), None, None]);
    }

    #[test]
    fn each_kernel_gets_its_own_figures_from_ptxas() {
        let entry = |name, spilled, registers| {
            format!(
                "ptxas info    : Compiling entry function '{name}' for 'sm_90'\n\
                 ptxas info    : Function properties for {name}\n\
                 ptxas         .     8 bytes stack frame, {spilled} bytes spill stores, 4 bytes spill loads\n\
                 ptxas info    : Used {registers} registers, used 0 barriers\n"
            )
        };
        let log = entry("blur_2", 0, 16) + &entry("blur", 24, 255);
        assert_eq!(ptxas_figure(&log, "blur", " registers"), Some(255));
        assert_eq!(ptxas_figure(&log, "blur", " bytes spill stores"), Some(24));
        assert_eq!(ptxas_figure(&log, "blu", " registers"), None);
    }

    #[test]
    fn each_kernel_gets_its_own_figures_from_a_code_object() {
        let note =
            b"\xa7.symbol\xa5ab.kd\xab.vgpr_count\x07\xa7.symbol\xa4b.kd\xab.vgpr_count\xcc\xc8";
        let counts = ["ab", "b", "c"].map(|kernel| amd_metadata(note, kernel, ".vgpr_count"));
        assert_eq!(counts, [Some(7), Some(200), None]);
        (0..note.len())
            .for_each(|end| assert_eq!(amd_metadata(&note[..end], "b", ".vgpr_count"), None));
    }
}
