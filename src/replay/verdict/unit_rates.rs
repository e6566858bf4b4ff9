//! What each unit of an NVIDIA card does in a second, in the terms that the counts have.

use crate::protocol::WARP_LANES;
use crate::replay::peaks::{Cache, Peaks};

pub const SECTOR_BYTES: f64 = 32.0;
/// What the L1 cache and local memory deliver in one pass.
pub const WAVEFRONT_BYTES: f64 = 128.0;
const ATOMIC_BYTES: f64 = 4.0;

#[derive(Debug, Clone, Copy)]
pub struct UnitRates {
    pub dram_bytes: f64,
    pub l2: Cache,
    pub l2_write_bytes: f64,
    pub wavefronts: f64,
    pub pixels: f64,
    /// Sectors, over all of the L2 cache and on one of its lines.
    pub spread_atomics: f64,
    pub contended_atomics: f64,
    /// These are warp instructions.
    pub fp32: f64,
    pub fp64: f64,
    pub integer: f64,
    pub integer_multiply: f64,
    pub special: f64,
    pub issue: f64,
}

impl UnitRates {
    /// `None` if a peak is missing, since its unit might be the limit.
    pub fn of(peaks: &Peaks, compute_capability: (usize, usize)) -> Option<Self> {
        let lanes = WARP_LANES as f64;
        let multiply_adds = |operations: Option<f64>| Some(operations? / 2.0 / lanes);
        let atomic_sectors = |atomics: Option<f64>| Some(atomics? * ATOMIC_BYTES / SECTOR_BYTES);
        let fp32 = multiply_adds(peaks.fp32_flops)?;
        let integer_multiply = multiply_adds(peaks.int32_operations)?;
        let dram_bytes = peaks.bytes_per_second?;
        // A scheduler issues a warp instruction each clock. On these, it has only 16 FP32 lanes.
        let has_half_rate_fp32 = matches!(compute_capability, (7, _) | (8, 0));
        Some(Self {
            dram_bytes,
            l2: peaks.last_cache.unwrap_or(Cache { bytes: 0, bytes_per_second: f64::INFINITY }),
            l2_write_bytes: peaks.cache_write_bytes?,
            wavefronts: peaks.local_bytes? / WAVEFRONT_BYTES,
            pixels: peaks.cached_pixels?,
            spread_atomics: atomic_sectors(peaks.spread_atomics)?,
            contended_atomics: atomic_sectors(peaks.contended_atomics)?,
            fp32,
            fp64: multiply_adds(peaks.fp64_flops)?,
            // Before Volta the FP32 lanes did simple integer work too, and multiplied slowly.
            integer: if compute_capability.0 < 7 { fp32 } else { integer_multiply },
            integer_multiply,
            special: peaks.special_operations? / lanes,
            issue: if has_half_rate_fp32 { 2.0 * fp32 } else { fp32 },
        })
    }
}
