//! What cltop and the tracer must agree on to tell ROCm's cards apart.

use std::env;

/// Stands for the PCI domain, which AMD's topology query leaves out.
pub const UNKNOWN_PCI_DOMAIN: u64 = u64::MAX;

/// A card's index among all of the kernel's AMD GPUs, given its position in this process's list.
/// `None` where the environment hides cards in a way that gives no index.
pub fn amd_gpu_index(position: u32) -> Option<u32> {
    if env::var_os("GPU_DEVICE_ORDINAL").is_some() {
        return None;
    }
    let Ok(visible) = env::var("ROCR_VISIBLE_DEVICES") else { return Some(position) };
    visible.split(',').nth(position as usize)?.trim().parse().ok()
}
