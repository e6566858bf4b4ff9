//! What a built kernel takes of a compute unit. Each vendor tells registers and spills its own way.

use cl3::kernel::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE as PREFERRED_MULTIPLE;

use crate::protocol::Resources;
use crate::worker::driver::{Kernel, Program};

const CL_KERNEL_SPILL_MEM_SIZE_INTEL: u32 = 0x4109;
const WIDEST_SUB_GROUP: usize = 64;

pub fn of(program: &Program, kernel: &Kernel, name: &str) -> Resources {
    let limits = program.context.limits();
    let (registers, spill_bytes) = if limits.has("cl_amd_device_attribute_query") {
        let binary = program.binary().unwrap_or_default();
        let value = |key| amd_metadata(&binary, name, key);
        (value(".vgpr_count"), value(".vgpr_spill_count").map(|registers| registers * 4))
    } else if limits.has("cl_intel_required_subgroup_size") {
        // The preferred multiple is twice this on cards that fuse execution units.
        let width = kernel.sub_group_size(WIDEST_SUB_GROUP);
        (None, per_work_item(kernel.work_group_info(CL_KERNEL_SPILL_MEM_SIZE_INTEL), width))
    } else {
        let figure = |unit| ptxas_figure(&program.log, name, unit);
        (figure(" registers"), figure(" bytes spill stores"))
    };
    let standard = kernel.resources();
    Resources {
        registers,
        spill_bytes,
        private_memory_bytes: standard.private_memory_bytes,
        local_memory_bytes: standard.local_memory_bytes,
        work_group_limit: standard.work_group_limit,
        preferred_multiple: kernel.work_group_info(PREFERRED_MULTIPLE),
        has_required_size: kernel.required_group_size().is_some_and(|[first, ..]| first > 0),
    }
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
    let entry =
        entries.find(|entry| entry.split_once('\'').is_some_and(|(name, _)| name == kernel))?;
    entry.split_once(unit)?.0.rsplit(' ').next()?.parse().ok()
}

/// A number from an AMD code object's MessagePack note. A kernel's keys are sorted, so those that
/// start with `.v` follow its `.symbol`.
fn amd_metadata(binary: &[u8], kernel: &str, key: &str) -> Option<u64> {
    fn after<'a>(bytes: &'a [u8], part: &[u8]) -> Option<&'a [u8]> {
        bytes
            .windows(part.len())
            .position(|window| window == part)
            .map(|at| &bytes[at + part.len()..])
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
