//! Moving data between host and device, and within the device.

mod stock;

use std::cell::RefCell;
use std::rc::Rc;

use self::stock::{Host, Stock};
use super::job::{Figure, Job};
use super::marks::{Marks, OnDevice};
use super::meter::Meter;
use super::samples::Effort;
use super::{Error, Result};
use crate::model::clock::MILLISECOND;
use crate::model::{Nanos, Unit};
use crate::opencl::session::{Access, Order, WORD};
use crate::units;

/// Lets 1 GiB through at 2 GB/s.
const LONGEST_TRANSFER: Nanos = 550 * MILLISECOND;
/// For the ways of moving data that fewer programs use.
const LONGEST_SIDE_TRANSFER: Nanos = 50 * MILLISECOND;
const LONGEST_QUICK_TRANSFER: Nanos = 40 * MILLISECOND;
/// Enough that moving it takes far longer than a call.
const MAPPED_BYTES: usize = 64 << 20;
/// Some drivers take a second to allocate a gigabyte of it.
const LARGEST_SHARED: usize = 256 << 20;
/// The memory has all been touched, so a part of it is warm-up enough.
const WARM_UP_WORDS: usize = (64 << 20) / WORD;

/// Measures one size, given in words.
type Measure = fn(&Meter, &mut Stock, usize) -> Result<Figure>;

pub fn jobs<'a>(meter: &'a Meter) -> Vec<Job<'a>> {
    use Host::{Pageable, Pinned};
    let stock = Rc::new(RefCell::new(Stock::new(meter)));
    let sweep = |name, (smallest, largest), longest, measure: Measure| {
        let stock = Rc::clone(&stock);
        Job::sweep(name, Unit::GigabytesPerSecond, sizes(smallest, largest), move |bytes| {
            Ok(measure(meter, &mut stock.borrow_mut(), bytes / WORD)?.of(bytes))
        })
        .ending_before(if meter.quick { LONGEST_QUICK_TRANSFER } else { longest })
    };
    let largest = meter.largest_transfer;
    let main = |name, measure| sweep(name, (WORD, largest), LONGEST_TRANSFER, measure);
    let side = |name, sizes, measure| {
        (!meter.quick).then(|| sweep(name, sizes, LONGEST_SIDE_TRANSFER, measure))
    };
    let (all, shared) = ((WORD, largest), (WORD, largest_shared(meter)));
    let for_map = Rc::clone(&stock);
    // Those that use one kind of host memory stand together, since the stock holds one at a time.
    let jobs = [
        main("transfer.write.pageable", |meter, stock, len| write(meter, stock, len, Pageable))
            .into(),
        main("transfer.read.pageable", |meter, stock, len| read(meter, stock, len, Pageable))
            .into(),
        side("transfer.write.mapped", all, write_mapped),
        side("transfer.read.mapped", all, read_mapped),
        main("transfer.write.pinned", |meter, stock, len| write(meter, stock, len, Pinned)).into(),
        main("transfer.read.pinned", |meter, stock, len| read(meter, stock, len, Pinned)).into(),
        side("transfer.write.svm", shared, |meter, stock, len| svm(meter, stock, len, true)),
        side("transfer.read.svm", shared, |meter, stock, len| svm(meter, stock, len, false)),
        side("transfer.duplex", (4 * WORD, largest), duplex),
        Job::single("transfer.map", Unit::Nanoseconds, move || {
            map(meter, &mut for_map.borrow_mut())
        })
        .into(),
        main("transfer.copy", copy).into(),
        side("transfer.fill", all, fill),
    ];
    jobs.into_iter().flatten().collect()
}

fn largest_shared(meter: &Meter) -> usize {
    meter.largest_transfer.min(LARGEST_SHARED)
}

/// Steps of four times, and `largest` itself.
fn sizes(smallest: usize, largest: usize) -> Vec<usize> {
    let steps = std::iter::successors(Some(smallest), |size| Some(size * 4));
    steps.take_while(|&size| size < largest).chain([largest]).collect()
}

/// The largest size is the curve's peak, so it gets more time.
fn effort(meter: &Meter, len: usize) -> Effort {
    let brief = meter.brief();
    if len * WORD == meter.largest_transfer {
        Effort { budget: 2 * brief.budget, ..brief }
    } else {
        brief
    }
}

/// A link's speed wanders from one transfer to the next, and pinned memory's peak is the link's.
fn host_effort(meter: &Meter, len: usize, host: Host) -> Effort {
    let is_links_peak = matches!(host, Host::Pinned) && len * WORD == meter.largest_transfer;
    let has_link = !meter.limits().is_cpu;
    if is_links_peak && has_link && !meter.quick { meter.thorough() } else { effort(meter, len) }
}

fn write(meter: &Meter, stock: &mut Stock, len: usize, host: Host) -> Result<Figure> {
    let queue = &meter.rig.queue;
    let (array, words) = stock.array_and_host(len, host)?;
    let marks = Marks::plant(words, len)?;
    let mut is_warm = false;
    let figure = meter.on_host(host_effort(meter, len, host), || {
        // An event lengthens a small transfer, so only the warm-up has one, for the panels.
        if std::mem::replace(&mut is_warm, true) {
            queue.write(&array, 0, words)?;
        } else {
            queue.write_with_event(&array, &words[..len.min(WARM_UP_WORDS)])?.timestamps()?;
        }
        Ok(queue.finish()?)
    })?;
    marks.verify(&OnDevice(queue, &array))?;
    Ok(figure)
}

fn read(meter: &Meter, stock: &mut Stock, len: usize, host: Host) -> Result<Figure> {
    let queue = &meter.rig.queue;
    let (array, words) = stock.array_and_host(len, host)?;
    let marks = Marks::plant(&mut OnDevice(queue, &array), len)?;
    let mut is_warm = false;
    let figure = meter.on_host(host_effort(meter, len, host), || {
        if std::mem::replace(&mut is_warm, true) {
            queue.read(&array, 0, words)?;
        } else {
            queue.read_with_event(&array, &mut words[..len.min(WARM_UP_WORDS)])?.timestamps()?;
        }
        Ok(())
    })?;
    marks.verify(words)?;
    Ok(figure)
}

fn copy(meter: &Meter, stock: &mut Stock, len: usize) -> Result<Figure> {
    let queue = &meter.rig.queue;
    let (from, to) = stock.both_arrays(len)?;
    let marks = Marks::plant(&mut OnDevice(queue, &from), len)?;
    let figure = meter.on_device(effort(meter, len), || Ok(queue.copy(&from, &to)?))?;
    marks.verify(&OnDevice(queue, &to))?;
    Ok(figure)
}

fn fill(meter: &Meter, stock: &mut Stock, len: usize) -> Result<Figure> {
    if meter.limits().version < (1, 2) {
        return Err(Error::Unsupported("clEnqueueFillBuffer, which came with OpenCL 1.2"));
    }
    let (queue, word) = (&meter.rig.queue, fastrand::u32(..));
    let (_, array) = stock.both_arrays(len)?;
    let figure = meter.on_device(effort(meter, len), || Ok(queue.fill(&array, word)?))?;
    Marks::computed(len, |_| word).verify(&OnDevice(queue, &array))?;
    Ok(figure)
}

/// Half of `len` goes each way.
fn duplex(meter: &Meter, stock: &mut Stock, len: usize) -> Result<Figure> {
    let (queue, half) = (&meter.rig.queue, len / 2);
    let other = meter.rig.new_queue(Order::InOrder, false)?;
    let (from, to, words) = stock.both_arrays_and_pinned(half)?;
    let (outgoing, incoming) = words.split_at_mut(half);
    let sent = Marks::plant(outgoing, half)?;
    let fetched = Marks::plant(&mut OnDevice(queue, &from), half)?;
    let figure = meter.on_host(effort(meter, len), || {
        Ok(queue.exchange(&other, (&to, outgoing), (&from, incoming))?)
    })?;
    sent.verify(&OnDevice(queue, &to))?;
    fetched.verify(incoming)?;
    Ok(figure)
}

fn write_mapped(meter: &Meter, stock: &mut Stock, len: usize) -> Result<Figure> {
    let queue = &meter.rig.queue;
    let (array, words) = stock.array_and_host(len, Host::Pageable)?;
    let marks = Marks::plant(words, len)?;
    let figure = meter.on_host(effort(meter, len), || {
        Ok(queue.with_mapped(&array, Access::Overwrite, |mapped| mapped.copy_from_slice(words))?)
    })?;
    marks.verify(&OnDevice(queue, &array))?;
    Ok(figure)
}

fn read_mapped(meter: &Meter, stock: &mut Stock, len: usize) -> Result<Figure> {
    let queue = &meter.rig.queue;
    let (array, words) = stock.array_and_host(len, Host::Pageable)?;
    let marks = Marks::plant(&mut OnDevice(queue, &array), len)?;
    let figure = meter.on_host(effort(meter, len), || {
        Ok(queue.with_mapped(&array, Access::Read, |mapped| words.copy_from_slice(mapped))?)
    })?;
    marks.verify(words)?;
    Ok(figure)
}

fn svm(meter: &Meter, stock: &mut Stock, len: usize, is_write: bool) -> Result<Figure> {
    if !meter.limits().has_svm {
        return Err(Error::Unsupported("shared virtual memory"));
    }
    let queue = &meter.rig.queue;
    let (shared, words) = stock.shared_and_pinned(len, largest_shared(meter) / WORD)?;
    let figure;
    if is_write {
        let marks = Marks::plant(words, len)?;
        figure = meter
            .on_host(effort(meter, len), || Ok(shared.write(0, words).and(queue.finish())?))?;
        marks.verify(shared)?;
    } else {
        let marks = Marks::plant(shared, len)?;
        figure = meter.on_host(effort(meter, len), || Ok(shared.read(0, words)?))?;
        marks.verify(words)?;
    }
    Ok(figure)
}

/// A time and not a rate, because where nothing moves the rate would be impossible.
fn map(meter: &Meter, stock: &mut Stock) -> Result<Figure> {
    let (queue, bytes) = (&meter.rig.queue, meter.largest_transfer.min(MAPPED_BYTES));
    let (array, words) = stock.array_and_host(bytes / WORD, Host::Pinned)?;
    let reading = meter.on_host(meter.brief(), || Ok(queue.read(&array, 0, words)?))?;
    let mapping =
        meter.on_host(meter.brief(), || Ok(queue.with_mapped(&array, Access::Read, |_| ())?))?;
    let size = units::bytes(bytes as u64);
    let note = if mapping.best_rate() > 4.0 * reading.best_rate() {
        format!("mapping is free: host and device share memory, so none of the {size} moves")
    } else {
        format!("for {size}")
    };
    Ok(mapping.noting(note))
}
