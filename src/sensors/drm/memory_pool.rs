//! Which of an AMD GPU's two memory pools holds OpenCL's buffers.

use std::path::Path;

use crate::sensors::kernel_files::{number, text};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MemoryPool {
    Vram,
    /// The host's memory that the GPU has mapped.
    Gtt,
}

impl MemoryPool {
    /// As in amdgpu's `amdgpu_ttm_init`, an APU uses GTT unless its carve-out is the larger.
    pub fn of(card: &Path, hwmon: Option<&Path>) -> Self {
        let [vram, gtt] = [Self::Vram, Self::Gtt].map(|pool| pool.total(card).unwrap_or(0));
        // Only APUs have a northbridge voltage. The MI300A lacks it, and has no carve-out.
        let label = hwmon.and_then(|hwmon| text(hwmon.join("in1_label")));
        let is_apu = vram == 0 || label.is_some_and(|label| label.trim() == "vddnb");
        if is_apu && vram < gtt { Self::Gtt } else { Self::Vram }
    }

    pub fn used(self, card: &Path) -> Option<u64> {
        number(card.join(format!("mem_info_{}_used", self.name())))
    }

    pub fn total(self, card: &Path) -> Option<u64> {
        number(card.join(format!("mem_info_{}_total", self.name())))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Vram => "vram",
            Self::Gtt => "gtt",
        }
    }
}
