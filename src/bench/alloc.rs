//! What it costs to get device memory, to give it back, and to grow an array in it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use super::job::{Figure, Job};
use super::marks::{Marks, OnDevice};
use super::meter::{Meter, stopwatch};
use super::{Error, Result, noise};
use crate::model::{Clock, Nanos, Unit, clock};
use crate::opencl::session::{DeviceArray, Queue, WORD};
use crate::units;

const SIZES: [usize; 4] = [4 << 10, 256 << 10, 4 << 20, 64 << 20];
const PIECES: usize = 256;
const PIECE_BYTES: usize = 64 << 10;

/// How long each stage of one buffer's life took.
struct Life {
    create: Nanos,
    first_touch: Nanos,
    release: Nanos,
}

pub fn jobs<'a>(meter: &'a Meter) -> Vec<Job<'a>> {
    // One set of buffers serves all three stages.
    let by_size = Rc::new(RefCell::new(BTreeMap::new()));
    let stage = |name, pick: fn(&Life) -> Nanos| {
        let by_size = Rc::clone(&by_size);
        let sizes = SIZES.into_iter().filter(|&size| size <= meter.largest_buffer).collect();
        Job::sweep(name, Unit::Nanoseconds, sizes, move |bytes| {
            let mut by_size = by_size.borrow_mut();
            let lives = match by_size.entry(bytes) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(lives(meter, bytes / WORD)?),
            };
            Ok(Figure::new(lives.iter().map(pick).collect(), Clock::Host))
        })
    };
    vec![
        stage("alloc.create", |life| life.create),
        stage("alloc.first_touch", |life| life.first_touch),
        stage("alloc.release", |life| life.release),
        Job::single("alloc.grow.doubling", Unit::Nanoseconds, || grow(meter, false)),
        Job::single("alloc.grow.reserved", Unit::Nanoseconds, || grow(meter, true)),
    ]
}

fn lives(meter: &Meter, len: usize) -> Result<Vec<Life>> {
    let queue = &meter.rig.queue;
    let mut source = DeviceArray::new("allocation source");
    noise::append(queue, &mut source, len)?;
    let marks = Marks::plant(&mut OnDevice(queue, &source), len)?;
    let live = || -> Result<Life> {
        let start = clock::now();
        let array = DeviceArray::fixed(queue.session(), "allocation", len)?;
        let create = clock::now() - start;
        let first_touch = stopwatch(|| queue.copy(&source, &array)?.wait())?;
        marks.verify(&OnDevice(queue, &array))?;
        let start = clock::now();
        drop(array);
        Ok(Life { create, first_touch, release: clock::now() - start })
    };
    // The warm-up.
    live()?;
    let mut lives = Vec::new();
    meter.sample_cold(meter.ordinary(), Clock::Host, || {
        Ok(Some(lives.push_mut(live()?).first_touch))
    })?;
    Ok(lives)
}

fn grow(meter: &Meter, reserves: bool) -> Result<Figure> {
    let queue = &meter.rig.queue;
    let piece_len = PIECE_BYTES.min(meter.largest_buffer / PIECES) / WORD;
    // Each piece starts one word later in the noise, so that no two are alike.
    let expected = |index: usize| noise::BLOCK[index / piece_len + index % piece_len];
    let figure = meter.sample(meter.ordinary(), Clock::Host, || {
        let mut array = DeviceArray::new("growing array");
        let grown = stopwatch(|| append_pieces(queue, &mut array, piece_len, reserves));
        // Whether or not memory ran out, all that was appended must be there.
        if array.len() > 0 {
            Marks::computed(array.len(), expected).verify(&OnDevice(queue, &array))?;
        }
        match grown {
            Err(Error::Session(error)) if error.is_out_of_memory() && array.len() > 0 => {
                let kept = units::bytes((array.len() * WORD) as u64);
                Err(Error::Failed(format!("out of memory: {error}; the array kept its {kept}")))
            }
            grown => grown.map(Some),
        }
    })?;
    Ok(figure.noting(format!("to {}", units::bytes((PIECES * piece_len * WORD) as u64))))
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
    for piece in noise::BLOCK.windows(piece_len).take(PIECES) {
        array.extend(queue, piece)?;
    }
    Ok(queue.finish()?)
}
