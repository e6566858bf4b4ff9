//! What it costs to get device memory, to give it back, and to grow an array in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use super::error::{Error, Result};
use super::harness::{Harness, stopwatch};
use super::job::Job;
use super::measurement::Measurement;
use super::random_data;
use super::spot_checks::{OnDevice, SpotChecks};
use crate::model::{Clock, Nanos, Unit, clock};
use crate::units;
use crate::worker::driver::{DeviceArray, Queue, WORD};

const SIZES: [usize; 4] = [4 << 10, 256 << 10, 4 << 20, 64 << 20];
const PIECES: usize = 256;
const PIECE_BYTES: usize = 64 << 10;

/// How long one buffer took to create, first touch and release.
struct AllocationTimes {
    create: Nanos,
    first_touch: Nanos,
    release: Nanos,
}

pub fn jobs<'a>(harness: &'a Harness) -> Vec<Job<'a>> {
    // One set of buffers serves all three stages.
    let by_size = Rc::new(RefCell::new(BTreeMap::new()));
    let stage = |name, pick: fn(&AllocationTimes) -> Nanos| {
        let by_size = Rc::clone(&by_size);
        let sizes = SIZES.into_iter().filter(|&size| size <= harness.largest_buffer).collect();
        Job::sweep(name, Unit::Nanoseconds, sizes, move |bytes| {
            let mut by_size = by_size.borrow_mut();
            let allocation_times = match by_size.entry(bytes) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(allocation_times(harness, bytes / WORD)?),
            };
            Ok(Measurement::new(allocation_times.iter().map(pick).collect(), Clock::Host))
        })
    };
    vec![
        stage("alloc.create", |times| times.create),
        stage("alloc.first_touch", |times| times.first_touch),
        stage("alloc.release", |times| times.release),
        Job::single("alloc.grow.doubling", Unit::Nanoseconds, || grow(harness, false)),
        Job::single("alloc.grow.reserved", Unit::Nanoseconds, || grow(harness, true)),
    ]
}

fn allocation_times(harness: &Harness, len: usize) -> Result<Vec<AllocationTimes>> {
    let queue = &harness.fixture.queue;
    let mut source = DeviceArray::new("allocation source");
    random_data::append(queue, &mut source, len)?;
    let spot_checks = SpotChecks::write_random(&mut OnDevice(queue, &source), len)?;
    let time_one = || -> Result<AllocationTimes> {
        let start = clock::now();
        let array = DeviceArray::fixed(queue.context(), "allocation", len)?;
        let create = clock::now() - start;
        let first_touch = stopwatch(|| queue.copy(&source, &array)?.wait())?;
        spot_checks.verify(&OnDevice(queue, &array))?;
        let start = clock::now();
        drop(array);
        Ok(AllocationTimes { create, first_touch, release: clock::now() - start })
    };
    // The warm-up.
    time_one()?;
    let mut allocation_times = Vec::new();
    harness.sample_cold(harness.single_rule(), Clock::Host, || {
        Ok(Some(allocation_times.push_mut(time_one()?).first_touch))
    })?;
    Ok(allocation_times)
}

fn grow(harness: &Harness, reserves: bool) -> Result<Measurement> {
    let queue = &harness.fixture.queue;
    let piece_len = PIECE_BYTES.min(harness.largest_buffer / PIECES) / WORD;
    // Each piece starts one word later in the random block, so that no two are alike.
    let expected = |index: usize| random_data::BLOCK[index / piece_len + index % piece_len];
    let measurement = harness.sample(harness.single_rule(), Clock::Host, || {
        let mut array = DeviceArray::new("growing array");
        let grown = stopwatch(|| append_pieces(queue, &mut array, piece_len, reserves));
        // Whether or not memory ran out, all that was appended must be there.
        if array.len() > 0 {
            SpotChecks::computed(array.len(), expected).verify(&OnDevice(queue, &array))?;
        }
        match grown {
            Err(Error::Driver(error)) if error.is_out_of_memory() && array.len() > 0 => {
                let kept = units::bytes((array.len() * WORD) as u64);
                Err(Error::Failed(format!("out of memory: {error}; the array kept its {kept}")))
            }
            grown => grown.map(Some),
        }
    })?;
    Ok(measurement.with_note(format!("to {}", units::bytes((PIECES * piece_len * WORD) as u64))))
}

fn append_pieces(
    queue: &Queue,
    array: &mut DeviceArray,
    piece_len: usize,
    reserves: bool,
) -> Result<()> {
    if reserves {
        array.reserve(queue, PIECES * piece_len)?;
    }
    for piece in random_data::BLOCK.windows(piece_len).take(PIECES) {
        array.extend(queue, piece)?;
    }
    Ok(queue.finish()?)
}
