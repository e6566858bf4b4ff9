//! The memory into which CUPTI writes the sampled instructions.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

const CAPACITY: usize = 1000;
/// From this version of CUPTI, which came with CUDA 12.4, a record ends in one more field.
const FIRST_VERSION_WITH_CORRELATION: u32 = 22;

/// `CUpti_PCSamplingData`.
#[repr(C)]
#[derive(Default)]
struct Header {
    size: usize,
    capacity: usize,
    total_samples: u64,
    dropped_samples: u64,
    filled: usize,
    remaining: usize,
    range: u64,
    records: *mut u64,
    samples_in_other_kernels: u64,
    is_hardware_buffer_full: u8,
}

/// The fields of `CUpti_PCSamplingPCData` that every version has.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Record {
    size: usize,
    cubin_crc: u64,
    offset: u64,
    function_index: u32,
    padding: u32,
    function_name: *const c_char,
    stall_count: usize,
    stalls: *mut Stall,
}

/// `CUpti_PCSamplingStallReason`.
#[repr(C, align(8))]
#[derive(Clone, Copy, Default)]
pub struct Stall {
    pub reason: u32,
    pub samples: u32,
}

pub struct SampledInstruction {
    pub function: String,
    /// From the function's start.
    pub offset: u64,
    pub stalls: Vec<Stall>,
}

pub struct PcBuffer {
    header: Box<Header>,
    /// CUPTI steps through them by the size of its own version's record, whatever `size` says.
    records: Vec<u64>,
    record_words: usize,
    stalls: Vec<Stall>,
    reasons: usize,
}

impl PcBuffer {
    pub fn new(cupti_version: u32, reasons: usize) -> Self {
        let added = usize::from(cupti_version >= FIRST_VERSION_WITH_CORRELATION);
        let record_words = size_of::<Record>() / size_of::<u64>() + added;
        let mut records = vec![0_u64; CAPACITY * record_words];
        let mut stalls = vec![Stall::default(); CAPACITY * reasons];
        for (index, words) in records.chunks_mut(record_words).enumerate() {
            let (size, stalls) =
                (size_of_val(words), stalls.as_mut_ptr().wrapping_add(index * reasons));
            // SAFETY: the words are aligned for a record, and have room for one.
            unsafe {
                words.as_mut_ptr().cast::<Record>().write(Record {
                    size,
                    stalls,
                    ..Record::default()
                })
            };
        }
        let header = Box::new(Header {
            size: size_of::<Header>(),
            capacity: CAPACITY,
            records: records.as_mut_ptr(),
            ..Header::default()
        });
        Self { header, records, record_words, stalls, reasons }
    }

    pub fn as_mut_ptr(&mut self) -> *mut c_void {
        ptr::from_mut(&mut *self.header).cast()
    }

    /// Whether CUPTI has more than it last wrote here.
    pub fn has_more(&self) -> bool {
        self.header.remaining > 0
    }

    pub fn instructions(&self) -> impl Iterator<Item = SampledInstruction> {
        let records = self.records.chunks(self.record_words).take(self.header.filled);
        records.zip(self.stalls.chunks(self.reasons)).map(|(words, stalls)| {
            // SAFETY: the words hold a record. Its name is null, or a C string that nothing frees.
            let (record, name) = unsafe {
                let record = words.as_ptr().cast::<Record>().read();
                (
                    record,
                    record.function_name.as_ref().map(|_| CStr::from_ptr(record.function_name)),
                )
            };
            SampledInstruction {
                function: name.unwrap_or_default().to_string_lossy().into_owned(),
                offset: record.offset,
                stalls: stalls.iter().take(record.stall_count).copied().collect(),
            }
        })
    }
}

const _: () = assert!(size_of::<Header>() == 80 && size_of::<Record>() == 56);
