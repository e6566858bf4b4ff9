//! A launch's allocations on the device, and the arguments that point into them.

use std::borrow::Cow;
use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use cl3::types::cl_mem;
use memmap2::Mmap;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::{CL_KERNEL_EXEC_INFO_SVM_PTRS, Kernel};
use opencl3::memory::{Buffer, ClMem, Image, Sampler};

use super::storage::{self, Storage};
use super::{Error, Result};
use crate::capture::{Allocation, ArgumentValue, Launch, Sections};
use crate::worker::driver::Limits;
use crate::worker::driver::call::checked;

pub struct Memory {
    bindings: Vec<Binding>,
    // The objects that arguments name, besides the allocations.
    sub_buffers: Vec<Buffer<u8>>,
    images: Vec<Image>,
    samplers: Vec<Sampler>,
    slots: Vec<Slot>,
    contents: Mmap,
    cleared: Vec<usize>,
}

struct Slot {
    storage: Storage,
    /// A copy to restore from, which is quicker than the host's.
    pristine: Option<Storage>,
    sections: Sections,
    captured_address: Option<u64>,
}

/// What `clSetKernelArg` is given.
enum Binding {
    Bytes(Vec<u8>),
    NoValue { bytes: usize },
    Svm(*const c_void),
}

impl Binding {
    fn handle(handle: *mut c_void) -> Self {
        Self::Bytes(handle.expose_provenance().to_ne_bytes().into())
    }
}

impl Memory {
    pub fn create(
        context: &Context,
        limits: &Limits,
        launch: &Launch,
        contents: Mmap,
    ) -> Result<Self> {
        let has_room = launch.contents_bytes() <= limits.global_memory as u64 / 2;
        let slot = |(allocation, sections): (&Allocation, Sections)| {
            let create = || Storage::create(context, limits, allocation);
            let pristine = (has_room && allocation.has_after).then(create).transpose()?;
            let captured_address = allocation.kind.address();
            Ok(Slot { storage: create()?, pristine, sections, captured_address })
        };
        let slots = launch.allocations.iter().zip(launch.sections()).map(slot);
        let mut memory = Self {
            bindings: Vec::new(),
            sub_buffers: Vec::new(),
            images: Vec::new(),
            samplers: Vec::new(),
            slots: slots.collect::<Result<_>>()?,
            contents,
            cleared: Vec::new(),
        };
        for (index, argument) in launch.arguments.iter().enumerate() {
            let binding = memory.binding(context, &argument.value);
            let binding =
                binding.map_err(|why| Error::Rejected(format!("argument {index}: {why}")));
            memory.bindings.push(binding?);
        }
        Ok(memory)
    }

    fn binding(&mut self, context: &Context, value: &ArgumentValue) -> Result<Binding> {
        Ok(match *value {
            ArgumentValue::Bytes(ref bytes) => {
                // A struct may hold SVM pointers.
                let (mut bytes, moves) = (bytes.clone(), self.moves());
                relocate(&mut bytes, moves.iter().map(|it| (it.captured, it.replayed, it.bytes)));
                Binding::Bytes(bytes)
            }
            ArgumentValue::Local { bytes } => Binding::NoValue { bytes: bytes as usize },
            ArgumentValue::Null => Binding::NoValue { bytes: size_of::<cl_mem>() },
            ArgumentValue::Missing { ref reason } => return Err(Error::Rejected(reason.clone())),
            ArgumentValue::Sampler { normalized_coordinates, addressing_mode, filter_mode } => {
                let sampler = checked("clCreateSampler", || {
                    Sampler::create(
                        context,
                        normalized_coordinates.into(),
                        addressing_mode,
                        filter_mode,
                    )
                })?;
                Binding::handle(self.samplers.push_mut(sampler).get())
            }
            ArgumentValue::Memory { allocation, offset, bytes } => match &self.slots[allocation]
                .storage
            {
                Storage::Svm(svm) => Binding::Svm(svm.pointer.wrapping_byte_add(offset as usize)),
                _ => Binding::handle(self.part(allocation, offset..offset + bytes)?),
            },
            ArgumentValue::BufferImage { allocation, offset, image, row_pitch } => {
                let end = self.slots[allocation].sections.before.len() as u64;
                let buffer = self.part(allocation, offset..end)?;
                let image = storage::image(context, 0, &image, buffer, row_pitch)?;
                Binding::handle(self.images.push_mut(image).get())
            }
        })
    }

    /// The allocation itself, or a new sub-buffer of it.
    fn part(&mut self, allocation: usize, range: Range<u64>) -> Result<cl_mem> {
        let (slot, range) = (&self.slots[allocation], range.start as usize..range.end as usize);
        match &slot.storage {
            Storage::Buffer(buffer) if range.len() < slot.sections.before.len() => {
                // SAFETY: the driver checks the range and its alignment.
                let part = checked("clCreateSubBuffer", || unsafe {
                    buffer.create_sub_buffer(0, range.start, range.len())
                })?;
                Ok(self.sub_buffers.push_mut(part).get())
            }
            whole => {
                whole.handle().ok_or_else(|| Error::Rejected("it is an image over SVM".into()))
            }
        }
    }

    pub fn bind(&self, kernel: &Kernel) -> Result<()> {
        for (binding, index) in self.bindings.iter().zip(0..) {
            // SAFETY: each value is as long as is said, and the objects live as long as `self`.
            let outcome = checked("clSetKernelArg", || unsafe {
                let set =
                    |size, value| cl3::kernel::set_kernel_arg(kernel.get(), index, size, value);
                match binding {
                    Binding::Bytes(bytes) => set(bytes.len(), bytes.as_ptr().cast()),
                    Binding::NoValue { bytes } => set(*bytes, ptr::null()),
                    Binding::Svm(at) => kernel.set_arg_svm_pointer(index, *at).map_err(|it| it.0),
                }
            });
            outcome.map_err(|error| {
                Error::Rejected(format!("argument {index} does not fit its parameter: {error}"))
            })?;
        }
        let pointers: Vec<_> = self.moves().iter().map(|it| it.replayed as usize).collect();
        if !pointers.is_empty() {
            let (name, size) = (CL_KERNEL_EXEC_INFO_SVM_PTRS, size_of_val(&pointers[..]));
            // SAFETY: the list has this size, and holds live SVM allocations.
            checked("clSetKernelExecInfo", || unsafe {
                cl3::kernel::set_kernel_exec_info(
                    kernel.get(),
                    name,
                    size,
                    pointers.as_ptr().cast(),
                )
            })?;
        }
        Ok(())
    }

    pub fn upload(&mut self, queue: &CommandQueue, cleared: &[usize]) -> Result<()> {
        self.cleared = cleared.to_vec();
        let moves = self.moves();
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let bytes = slot.initial(&self.contents, cleared.contains(&index), &moves);
            slot.storage.write(queue, &bytes)?;
            if let Some(pristine) = &mut slot.pristine {
                pristine.copy_from(queue, &slot.storage, bytes.len())?;
            }
        }
        Ok(())
    }

    pub fn restore(&mut self, queue: &CommandQueue, index: usize) -> Result<()> {
        let moves = self.moves();
        let slot = &mut self.slots[index];
        if let Some(pristine) = &slot.pristine {
            return slot.storage.copy_from(queue, pristine, slot.sections.before.len());
        }
        let bytes = slot.initial(&self.contents, self.cleared.contains(&index), &moves);
        slot.storage.write(queue, &bytes)
    }

    pub fn download(&self, queue: &CommandQueue, output: &mut [u8]) -> Result<()> {
        let moves = self.moves();
        for slot in self.slots.iter().filter(|slot| slot.sections.after.is_some()) {
            let bytes = &mut output[slot.sections.before.clone()];
            slot.storage.read(queue, bytes)?;
            if matches!(slot.storage, Storage::Svm(_)) {
                relocate(bytes, moves.iter().map(|it| (it.replayed, it.captured, it.bytes)));
            }
        }
        Ok(())
    }

    /// Whether the captured launch changed the allocation.
    pub fn was_changed(&self, index: usize) -> bool {
        let Sections { before, after } = self.slots[index].sections.clone();
        after.is_some_and(|after| self.contents[before] != self.contents[after])
    }

    fn moves(&self) -> Vec<Move> {
        let of_slot = |slot: &Slot| match &slot.storage {
            Storage::Svm(svm) => Some(Move {
                captured: slot.captured_address?,
                replayed: svm.pointer.expose_provenance() as u64,
                bytes: slot.sections.before.len() as u64,
            }),
            _ => None,
        };
        self.slots.iter().filter_map(of_slot).collect()
    }
}

impl Slot {
    fn initial<'a>(&self, contents: &'a [u8], is_cleared: bool, moves: &[Move]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(&contents[self.sections.before.clone()]);
        if is_cleared {
            bytes = vec![0; bytes.len()].into();
        } else if matches!(self.storage, Storage::Svm(_)) {
            relocate(bytes.to_mut(), moves.iter().map(|it| (it.captured, it.replayed, it.bytes)));
        }
        bytes
    }
}

/// An SVM allocation's address in the program, and here.
struct Move {
    captured: u64,
    replayed: u64,
    bytes: u64,
}

/// Takes each aligned word that points into an allocation for a pointer, as a conservative garbage
/// collector does. A move is an old address, a new one and a length.
fn relocate(bytes: &mut [u8], moves: impl Iterator<Item = (u64, u64, u64)>) {
    let mut moves: Vec<_> = moves.collect();
    moves.sort_unstable();
    let (Some(first), Some(last)) = (moves.first(), moves.last()) else { return };
    let (lowest, end) = (first.0, last.0 + last.2);
    for word in bytes.as_chunks_mut::<8>().0 {
        let address = u64::from_ne_bytes(*word);
        if address >= lowest && address < end {
            let (old, new, length) = moves[moves.partition_point(|it| it.0 <= address) - 1];
            if address - old < length {
                *word = (new + (address - old)).to_ne_bytes();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_words_inside_an_allocation_move() {
        let mut words = [0_u64, 999, 1000, 1015, 1016, 5003];
        relocate(bytemuck::cast_slice_mut(&mut words), [(5000, 20, 8), (1000, 70, 16)].into_iter());
        assert_eq!(words, [0, 999, 70, 85, 1016, 23]);
    }
}
