//! CUPTI's PC sampling: at a fixed period each multiprocessor notes where one warp is, and why.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::ptr;

use anyhow::{Context as _, Result, ensure};

use super::context::Context;
use super::cubin_listener::CubinListener;
use super::cupti::{self, Cupti};
use super::functions::{Failure, Handle};
use super::pc_buffer::PcBuffer;
use super::stalls;
use crate::model::text;
use crate::ptx::cuda::LineTable;

const ATTRIBUTE_SAMPLING_PERIOD: u32 = 1;
const ATTRIBUTE_STALL_REASON: u32 = 2;
const ATTRIBUTE_HARDWARE_BUFFER_SIZE: u32 = 4;
const ATTRIBUTE_COLLECTION_MODE: u32 = 5;
const ATTRIBUTE_ENABLE_START_STOP_CONTROL: u32 = 6;
const ATTRIBUTE_SAMPLING_DATA_BUFFER: u32 = 8;
const COLLECTION_MODE_CONTINUOUS: usize = 1;
const STALL_REASON_STRING_SIZE: usize = 128;

/// The most samples to aim for. Decoding them takes about 0.1 s.
const WANTED_SAMPLES: u64 = 1 << 20;
/// It holds several times the wanted samples. If it fills, all are lost.
const HARDWARE_BUFFER_BYTES: usize = 128 << 20;

/// The start that the parameters of all PC sampling functions share, and then a function's own.
#[repr(C)]
struct Parameters<Own> {
    size: usize,
    private: Handle,
    context: Handle,
    own: Own,
}

/// `CUpti_PCSamplingConfigurationInfo`.
#[repr(C)]
struct Attribute {
    kind: u32,
    status: u32,
    value: [usize; 3],
}

type Function = unsafe fn(&Cupti, *mut c_void) -> Result<(), Failure>;

/// By the number of a line, the samples of each stall reason in plain words.
pub type LineSamples = BTreeMap<u32, BTreeMap<&'static str, u64>>;

/// Make it before the module that it is to sample.
pub struct PcSampler<'a> {
    cupti: &'a Cupti,
    context: &'a Context,
    cubins: CubinListener<'a>,
    /// By CUPTI's index.
    reasons: HashMap<u32, &'static str>,
    /// CUPTI's own, which it may write until it is disabled, and the one that is read.
    buffers: Option<[PcBuffer; 2]>,
}

impl<'a> PcSampler<'a> {
    /// `cycles` is about how many the sampled launches will take, summed over the multiprocessors.
    pub fn new(cupti: &'a Cupti, context: &'a Context, cycles: u64) -> Result<Self> {
        let cubins = CubinListener::start(cupti)?;
        let mut sampler = Self { cupti, context, cubins, reasons: HashMap::new(), buffers: None };
        sampler.enable(period_exponent(cycles)).map_err(cupti::with_advice)?;
        Ok(sampler)
    }

    /// `launches` runs the kernel of this name, and waits for it.
    pub fn sample(
        &mut self,
        kernel: &str,
        launches: impl FnOnce() -> Result<()>,
    ) -> Result<LineSamples> {
        // SAFETY: it takes no parameters of its own.
        unsafe { self.call(Cupti::cuptiPCSamplingStart, []) }.map_err(cupti::with_advice)?;
        launches()?;
        // SAFETY: it takes no parameters of its own.
        unsafe { self.call(Cupti::cuptiPCSamplingStop, []) }?;
        let cubins = self.cubins.take();
        let cubin = cubins.iter().find(|cubin| LineTable::has_kernel(cubin, kernel));
        let table = LineTable::read(cubin.context("CUPTI did not see the machine code")?)?;
        let mut lines = LineSamples::new();
        loop {
            let [_, buffer] = self.buffers.as_mut().context("sampling is not enabled")?;
            let address = buffer.as_mut_ptr().expose_provenance();
            // SAFETY: its own parameter is a `CUpti_PCSamplingData`.
            unsafe { self.call(Cupti::cuptiPCSamplingGetData, [address]) }?;
            let [_, buffer] = self.buffers.as_ref().context("sampling is not enabled")?;
            for instruction in buffer.instructions() {
                let line =
                    lines.entry(table.line(&instruction.function, instruction.offset)).or_default();
                for stall in instruction.stalls.iter().filter(|stall| stall.samples > 0) {
                    if let Some(&reason) = self.reasons.get(&stall.reason) {
                        *line.entry(reason).or_default() += u64::from(stall.samples);
                    }
                }
            }
            if !buffer.has_more() {
                return Ok(lines);
            }
        }
    }

    fn enable(&mut self, period_exponent: u32) -> Result<()> {
        let (mut version, mut count) = (0, 0_usize);
        // SAFETY: the first and the last write one integer each.
        unsafe {
            self.cupti.cuptiGetVersion(&raw mut version)?;
            self.call(Cupti::cuptiPCSamplingEnable, [])?;
            self.call(Cupti::cuptiPCSamplingGetNumStallReasons, [address(&raw mut count)])?;
        }
        ensure!(count > 0, "CUPTI cannot sample this device");
        let (mut indices, mut names) =
            (vec![0_u32; count], vec![[0_u8; STALL_REASON_STRING_SIZE]; count]);
        let mut pointers: Vec<_> = names.iter_mut().map(|name| name.as_mut_ptr()).collect();
        let (index_list, name_list) =
            (address(indices.as_mut_ptr()), address(pointers.as_mut_ptr()));
        // SAFETY: each list has `count` entries, and each name has the room that the header states.
        unsafe {
            self.call(Cupti::cuptiPCSamplingGetStallReasons, [count, index_list, name_list])
        }?;
        let in_words = |(&index, name): (&u32, &[u8; _])| {
            Some((index, stalls::in_plain_words(&text::from_c(name))?))
        };
        self.reasons = indices.iter().zip(&names).filter_map(in_words).collect();

        let [own, _] = self.buffers.insert([(); 2].map(|()| PcBuffer::new(version, count)));
        let mut attributes = [
            (ATTRIBUTE_SAMPLING_PERIOD, [period_exponent as usize, 0]),
            (ATTRIBUTE_STALL_REASON, [count, index_list]),
            (ATTRIBUTE_COLLECTION_MODE, [COLLECTION_MODE_CONTINUOUS, 0]),
            (ATTRIBUTE_ENABLE_START_STOP_CONTROL, [1, 0]),
            (ATTRIBUTE_SAMPLING_DATA_BUFFER, [address(own.as_mut_ptr()), 0]),
            (ATTRIBUTE_HARDWARE_BUFFER_SIZE, [HARDWARE_BUFFER_BYTES, 0]),
        ]
        .map(|(kind, [first, second])| Attribute {
            kind,
            status: 0,
            value: [first, second, 0],
        });
        let list = [attributes.len(), address(attributes.as_mut_ptr())];
        // SAFETY: each attribute has the value that the header asks for, and `drop` disables
        // sampling before the buffer is freed.
        unsafe { self.call(Cupti::cuptiPCSamplingSetConfigurationAttribute, list) }
    }

    /// # Safety
    /// `own` holds the sizes and addresses that follow the context in the function's parameters.
    unsafe fn call<const N: usize>(&self, function: Function, own: [usize; N]) -> Result<()> {
        let size = size_of::<Parameters<[usize; N]>>();
        let mut parameters =
            Parameters { size, private: ptr::null_mut(), context: self.context.raw, own };
        // SAFETY: the caller vouches for the function's own parameters.
        Ok(unsafe { function(self.cupti, (&raw mut parameters).cast()) }?)
    }
}

impl Drop for PcSampler<'_> {
    fn drop(&mut self) {
        // SAFETY: it takes no parameters of its own, and only fails if sampling is not enabled.
        let _ = unsafe { self.call(Cupti::cuptiPCSamplingDisable, []) };
    }
}

fn address<T>(pointer: *mut T) -> usize {
    pointer.expose_provenance()
}

/// A multiprocessor takes a sample in 2 to the power of this many cycles. CUPTI allows 5 to 31.
fn period_exponent(cycles: u64) -> u32 {
    cycles.div_ceil(WANTED_SAMPLES).next_power_of_two().ilog2().clamp(5, 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_period_gives_at_most_the_wanted_samples_and_over_half_of_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let cycles = random.u64(1 << 25..1 << 26) << random.u32(0..24);
            let samples = cycles >> period_exponent(cycles);
            assert!((WANTED_SAMPLES / 2..=WANTED_SAMPLES).contains(&samples), "{cycles}");
        }
        assert_eq!([0, u64::MAX].map(period_exponent), [5, 31]);
    }
}
