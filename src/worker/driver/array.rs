//! A growable array of 32-bit words in device memory.

use std::ptr;

use cl3::memory::CL_MEM_READ_WRITE;
use cl3::types::{cl_mem, cl_mem_flags};

use super::{ClQueue, ClSession, Error, Result};
use crate::model::{BufferKind, ProgramEvent, clock};

/// Bytes in an element.
pub const WORD: usize = size_of::<u32>();

/// A memory object, released when dropped.
pub(super) struct MemObject {
    session: ClSession,
    pub raw: cl_mem,
    pub id: u64,
}

impl MemObject {
    pub fn buffer(
        session: &ClSession,
        flags: cl_mem_flags,
        bytes: usize,
        label: &str,
    ) -> Result<Self> {
        let raw = create!(clCreateBuffer(session.0.handle, flags, bytes, ptr::null_mut()))?;
        let id = session.event_log().created(BufferKind::Buffer, flags, bytes, label);
        Ok(Self::adopt(session, raw, id))
    }

    pub fn adopt(session: &ClSession, raw: cl_mem, id: u64) -> Self {
        Self { session: session.clone(), raw, id }
    }
}

impl Drop for MemObject {
    fn drop(&mut self) {
        release!(clReleaseMemObject(self.raw));
        self.session
            .event_log()
            .push(ProgramEvent::BufferReleased { id: self.id, at: clock::now() });
    }
}

enum ArrayStorage<'owner> {
    /// OpenCL has no buffer of size zero.
    Nothing,
    Owned(MemObject),
    Borrowed(&'owner MemObject),
}

pub struct DeviceArray<'owner> {
    storage: ArrayStorage<'owner>,
    label: &'static str,
    len: usize,
    capacity: usize,
    can_grow: bool,
}

impl DeviceArray<'static> {
    /// An empty array that grows as needed. `label` says what it is for.
    pub fn new(label: &'static str) -> Self {
        Self { storage: ArrayStorage::Nothing, label, len: 0, capacity: 0, can_grow: true }
    }

    /// An array of `len` undefined words that never moves to a larger buffer. Drivers may leave the
    /// real allocation, and its failure, to the first use.
    pub fn fixed(session: &ClSession, label: &'static str, len: usize) -> Result<Self> {
        let storage = match len {
            0 => ArrayStorage::Nothing,
            _ => ArrayStorage::Owned(allocate(session, len, label)?),
        };
        Ok(Self { storage, label, len, capacity: len, can_grow: false })
    }
}

impl DeviceArray<'_> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The first `len` words, as an array that neither grows nor releases the buffer.
    pub fn borrow(&self, len: usize) -> Result<DeviceArray<'_>> {
        self.check(0, len)?;
        let storage = self.mem_object().map_or(ArrayStorage::Nothing, ArrayStorage::Borrowed);
        Ok(DeviceArray { storage, label: self.label, len, capacity: len, can_grow: false })
    }

    /// Makes room for `wanted` words in all, at least doubling the capacity if it must grow. After
    /// a failure the array is as it was.
    pub fn reserve(&mut self, queue: &ClQueue, wanted: usize) -> Result<()> {
        if wanted <= self.capacity {
            return Ok(());
        }
        if !self.can_grow {
            return Err(Error::FixedCapacity { wanted, capacity: self.capacity });
        }
        let largest = queue.session.limits().max_allocation / WORD;
        let capacity = self.capacity.saturating_mul(2).min(largest).max(wanted);
        let grown = DeviceArray::fixed(&queue.session, self.label, capacity)?;
        // Memory may run out only at first use, so the old buffer stays until the new one was used.
        match self.len {
            0 => queue.write(&grown, 0, &[0])?,
            _ => queue.copy(self, &grown)?.wait()?,
        }
        (self.storage, self.capacity) = (grown.storage, capacity);
        self.set_len(self.len);
        Ok(())
    }

    /// New words are undefined.
    pub fn resize(&mut self, queue: &ClQueue, len: usize) -> Result<()> {
        self.reserve(queue, len)?;
        if len != self.len {
            self.set_len(len);
        }
        Ok(())
    }

    /// After a failure the array holds what it held before.
    pub fn extend(&mut self, queue: &ClQueue, words: &[u32]) -> Result<()> {
        let start = self.len;
        self.resize(queue, start + words.len())?;
        queue.write(self, start, words).inspect_err(|_| self.set_len(start))
    }

    fn set_len(&mut self, len: usize) {
        self.len = len;
        if let ArrayStorage::Owned(MemObject { session, id, .. }) = &self.storage {
            let size_bytes = (len * WORD) as u64;
            session.event_log().push(ProgramEvent::BufferResized { id: *id, size_bytes });
        }
    }

    fn mem_object(&self) -> Option<&MemObject> {
        match &self.storage {
            ArrayStorage::Nothing => None,
            ArrayStorage::Owned(mem_object) => Some(mem_object),
            ArrayStorage::Borrowed(mem_object) => Some(mem_object),
        }
    }

    /// Null without a buffer, which is a legal kernel argument.
    pub(super) fn raw(&self) -> cl_mem {
        self.mem_object().map_or(ptr::null_mut(), |mem_object| mem_object.raw)
    }

    /// The buffer that holds these words, or `None` if there are none to move.
    pub(super) fn check(&self, start: usize, count: usize) -> Result<Option<&MemObject>> {
        if start.checked_add(count).is_none_or(|end| end > self.len) {
            return Err(Error::OutOfRange { start, count, len: self.len });
        }
        Ok(self.mem_object().filter(|_| count > 0))
    }
}

fn allocate(session: &ClSession, words: usize, label: &str) -> Result<MemObject> {
    MemObject::buffer(session, CL_MEM_READ_WRITE, words.saturating_mul(WORD), label)
}

#[cfg(test)]
mod tests {
    use super::super::testing::pocl;
    use super::super::{Argument, ClProgram, NdRange, QueueOrder};
    use super::*;

    fn queue(session: &ClSession) -> ClQueue {
        ClQueue::new(session, QueueOrder::InOrder, None).unwrap()
    }

    fn contents(queue: &ClQueue, array: &DeviceArray) -> Vec<u32> {
        queue.fetch(array, 0, array.len()).unwrap()
    }

    #[test]
    fn an_empty_array_is_never_created_moved_or_released() {
        let (session, events) = pocl();
        let queue = queue(&session);
        let mut growable = DeviceArray::new("growable");
        let fixed = DeviceArray::fixed(&session, "fixed", 0).unwrap();
        growable.extend(&queue, &[]).unwrap();
        queue.copy(&growable, &fixed).unwrap().wait().unwrap();
        queue.fill(&fixed, 7).unwrap().wait().unwrap();
        assert_eq!(contents(&queue, &fixed.borrow(0).unwrap()), [0; 0]);
        drop((growable, fixed));
        assert_eq!(events(), []);
    }

    #[test]
    fn a_kernel_sees_an_empty_array_as_null() {
        let (session, _) = pocl();
        let queue = queue(&session);
        let source =
            "kernel void is_null(global uint *out, global uint *in) { *out = in ? 1 : 2; }";
        let program = ClProgram::new(&session, source.into()).unwrap().build().unwrap();
        let kernel = program.kernel("is_null").unwrap();
        let out = DeviceArray::fixed(&session, "out", 1).unwrap();
        kernel.bind(&[Argument::Array(&out), Argument::Array(&DeviceArray::new("in"))]).unwrap();
        queue.launch(&kernel, NdRange::ONE_ITEM).unwrap();
        assert_eq!(contents(&queue, &out), [2]);
    }

    #[test]
    fn it_grows_like_a_vec_and_releases_all_that_it_created() {
        let (session, events) = pocl();
        let queue = queue(&session);
        let mut random = fastrand::Rng::with_seed(5);
        let (mut array, mut model) = (DeviceArray::new("grown"), Vec::new());
        for _ in 0..200 {
            let capacity = array.capacity;
            if random.u8(..10) == 0 {
                model.truncate(random.usize(..=model.len()));
                array.resize(&queue, model.len()).unwrap();
            } else {
                let words: Vec<_> = (0..random.usize(..40)).map(|_| random.u32(..)).collect();
                array.extend(&queue, &words).unwrap();
                model.extend(words);
            }
            let needed =
                if model.len() > capacity { model.len().max(2 * capacity) } else { capacity };
            assert_eq!(array.capacity, needed);
            assert_eq!(contents(&queue, &array), model);
        }
        drop(array);
        let (mut created, mut released) = (Vec::new(), Vec::new());
        for event in events() {
            match event {
                ProgramEvent::BufferCreated(buffer) => created.push(buffer.id),
                ProgramEvent::BufferReleased { id, .. } => released.push(id),
                _ => {}
            }
        }
        assert!(created.len() > 2);
        assert_eq!(created, released);
    }

    #[test]
    fn fixed_and_borrowed_arrays_refuse_to_grow_and_a_borrower_releases_nothing() {
        let (session, events) = pocl();
        let queue = queue(&session);
        let mut fixed = DeviceArray::fixed(&session, "fixed", 3).unwrap();
        fixed.resize(&queue, 0).unwrap();
        fixed.extend(&queue, &[1, 2, 3]).unwrap();
        assert!(matches!(fixed.extend(&queue, &[4]), Err(Error::FixedCapacity { .. })));

        let mut borrowed = fixed.borrow(2).unwrap();
        queue.fill(&borrowed, 9).unwrap().wait().unwrap();
        assert!(matches!(borrowed.resize(&queue, 3), Err(Error::FixedCapacity { .. })));
        drop(borrowed);
        assert_eq!(contents(&queue, &fixed), [9, 9, 3]);
        assert!(!events().iter().any(|event| matches!(event, ProgramEvent::BufferReleased { .. })));
    }

    #[test]
    fn ranges_are_checked_against_the_size_and_not_the_capacity() {
        let (session, _) = pocl();
        let queue = queue(&session);
        let mut array = DeviceArray::new("short");
        array.reserve(&queue, 100).unwrap();
        array.extend(&queue, &[1, 2]).unwrap();
        for start in [1, 3, usize::MAX] {
            assert!(matches!(queue.write(&array, start, &[0, 0]), Err(Error::OutOfRange { .. })));
            assert!(matches!(queue.fetch(&array, start, 2), Err(Error::OutOfRange { .. })));
        }
        assert!(array.borrow(3).is_err());
        assert!(queue.copy(&array, &array.borrow(1).unwrap()).is_err());
    }

    #[test]
    fn a_refused_allocation_leaves_the_contents() {
        let (session, _) = pocl();
        let queue = queue(&session);
        let mut array = DeviceArray::new("kept");
        array.extend(&queue, &[1, 2, 3]).unwrap();
        assert!(matches!(array.resize(&queue, usize::MAX / 2), Err(Error::Driver(_))));
        assert_eq!(contents(&queue, &array), [1, 2, 3]);
    }
}
