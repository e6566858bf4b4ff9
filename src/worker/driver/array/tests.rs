//! Arrays on a real driver.

use super::*;
use crate::worker::driver::testing::pocl;
use crate::worker::driver::{Argument, NdRange, Program, QueueOrder};

fn queue(context: &Context) -> Queue {
    Queue::new(context, QueueOrder::InOrder, None).unwrap()
}

fn contents(queue: &Queue, array: &DeviceArray) -> Vec<u32> {
    queue.fetch(array, 0, array.len()).unwrap()
}

#[test]
fn an_empty_array_is_never_created_moved_or_released() {
    let (context, events) = pocl();
    let queue = queue(&context);
    let mut growable = DeviceArray::new("growable");
    let fixed = DeviceArray::fixed(&context, "fixed", 0).unwrap();
    growable.extend(&queue, &[]).unwrap();
    queue.copy(&growable, &fixed).unwrap().wait().unwrap();
    queue.fill(&fixed, 7).unwrap().wait().unwrap();
    assert_eq!(contents(&queue, &fixed.borrow(0).unwrap()), [0; 0]);
    drop((growable, fixed));
    assert_eq!(events(), []);
}

#[test]
fn a_kernel_sees_an_empty_array_as_null() {
    let (context, _) = pocl();
    let queue = queue(&context);
    let source = "kernel void is_null(global uint *out, global uint *in) { *out = in ? 1 : 2; }";
    let program = Program::from_source(&context, source, "").unwrap();
    let kernel = program.kernel("is_null").unwrap();
    let out = DeviceArray::fixed(&context, "out", 1).unwrap();
    kernel.bind(&[Argument::Array(&out), Argument::Array(&DeviceArray::new("in"))]).unwrap();
    queue.launch(&kernel, NdRange::ONE_ITEM).unwrap();
    assert_eq!(contents(&queue, &out), [2]);
}

#[test]
fn it_grows_like_a_vec_and_releases_all_that_it_created() {
    let (context, events) = pocl();
    let queue = queue(&context);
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
        let needed = if model.len() > capacity { model.len().max(2 * capacity) } else { capacity };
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
    let (context, events) = pocl();
    let queue = queue(&context);
    let mut fixed = DeviceArray::fixed(&context, "fixed", 3).unwrap();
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
    let (context, _) = pocl();
    let queue = queue(&context);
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
    let (context, _) = pocl();
    let queue = queue(&context);
    let mut array = DeviceArray::new("kept");
    array.extend(&queue, &[1, 2, 3]).unwrap();
    assert!(matches!(array.resize(&queue, usize::MAX / 2), Err(Error::Call(_))));
    assert_eq!(contents(&queue, &array), [1, 2, 3]);
}
