//! Moving data between host and device, and within the device.

mod buffers;

use std::cell::RefCell;
use std::rc::Rc;

use self::buffers::{HostMemoryKind, TransferBuffers};
use super::error::{Error, Result};
use super::harness::Harness;
use super::job::Job;
use super::measurement::Measurement;
use super::spot_checks::{InSvm, OnDevice, SpotChecks, WordAccess};
use crate::model::clock::MILLISECOND;
use crate::model::{Nanos, Unit};
use crate::units;
use crate::worker::driver::{self, MapAccess, QueueOrder, WORD};
use crate::worker::samples::StopRule;

/// Enough for 1 GiB at 2 GB/s.
const LONGEST_TRANSFER: Nanos = 550 * MILLISECOND;
/// For the less common transfers: mapped, SVM, duplex and fill.
const LONGEST_SECONDARY_TRANSFER: Nanos = 50 * MILLISECOND;
const LONGEST_QUICK_TRANSFER: Nanos = 40 * MILLISECOND;
/// Enough that moving it takes far longer than a call.
const MAPPED_BYTES: usize = 64 << 20;
/// Some drivers take a second to allocate a gigabyte of SVM.
const LARGEST_SVM: usize = 256 << 20;
/// The memory has all been touched, so the warm-up moves only a part of it.
const WARM_UP_WORDS: usize = (64 << 20) / WORD;

/// How data gets between the host and the device.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Pageable,
    Mapped,
    Pinned,
    Svm,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Write,
    Read,
}

/// Measures one size, given in words.
type MeasureTransfer = Box<dyn Fn(&Harness, &mut TransferBuffers, usize) -> Result<Measurement>>;

pub fn jobs<'a>(harness: &'a Harness) -> Vec<Job<'a>> {
    let buffers = Rc::new(RefCell::new(TransferBuffers::new(harness)));
    // The quick suite leaves out the less common transfers.
    let sweep = |name: &str, is_common: bool, sizes, measure: MeasureTransfer| {
        let buffers = Rc::clone(&buffers);
        let job = Job::sweep(name, Unit::GigabytesPerSecond, sizes, move |bytes| {
            Ok(measure(harness, &mut buffers.borrow_mut(), bytes / WORD)?.with_amount(bytes))
        });
        let longest = if is_common { LONGEST_TRANSFER } else { LONGEST_SECONDARY_TRANSFER };
        let longest = if harness.quick { LONGEST_QUICK_TRANSFER } else { longest };
        (is_common || !harness.quick).then(|| job.with_time_limit(longest))
    };
    let (largest, mut jobs) = (harness.largest_transfer, Vec::new());
    // Grouped by kind of host memory, since only one kind is allocated at a time.
    for (route, kind, is_common, largest) in [
        (Route::Pageable, "pageable", true, largest),
        (Route::Mapped, "mapped", false, largest),
        (Route::Pinned, "pinned", true, largest),
        (Route::Svm, "svm", false, largest_svm(harness)),
    ] {
        for (direction, verb) in [(Direction::Write, "write"), (Direction::Read, "read")] {
            let measure: MeasureTransfer = Box::new(move |harness, buffers, len| match route {
                Route::Svm => with_svm(harness, buffers, len, direction),
                _ => with_buffer(harness, buffers, len, direction, route),
            });
            jobs.extend(sweep(
                &format!("transfer.{verb}.{kind}"),
                is_common,
                sizes(WORD, largest),
                measure,
            ));
        }
    }
    jobs.extend(sweep("transfer.duplex", false, sizes(4 * WORD, largest), Box::new(duplex)));
    let for_map = Rc::clone(&buffers);
    let measure_map = move || map(harness, &mut for_map.borrow_mut());
    jobs.push(Job::single("transfer.map", Unit::Nanoseconds, measure_map));
    jobs.extend(sweep("transfer.copy", true, sizes(WORD, largest), Box::new(copy)));
    jobs.extend(sweep("transfer.fill", false, sizes(WORD, largest), Box::new(fill)));
    jobs
}

fn largest_svm(harness: &Harness) -> usize {
    harness.largest_transfer.min(LARGEST_SVM)
}

/// Steps of four times, and `largest` itself.
fn sizes(smallest: usize, largest: usize) -> Vec<usize> {
    let steps = std::iter::successors(Some(smallest), |size| Some(size * 4));
    steps.take_while(|&size| size < largest).chain([largest]).collect()
}

/// The largest size is the curve's peak, so it gets more time.
fn stop_rule(harness: &Harness, len: usize) -> StopRule {
    let rule = harness.sweep_rule();
    let is_peak = len * WORD == harness.largest_transfer;
    StopRule { budget: if is_peak { 2 * rule.budget } else { rule.budget }, ..rule }
}

fn with_buffer(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
    direction: Direction,
    route: Route,
) -> Result<Measurement> {
    let (queue, is_pinned) = (&harness.fixture.queue, route == Route::Pinned);
    let host = if is_pinned { HostMemoryKind::Pinned } else { HostMemoryKind::Pageable };
    let (array, words) = buffers.array_and_host(len, host)?;
    // The largest pinned transfer measures the PCIe link, whose speed varies, so it gets more time.
    let is_links_peak = is_pinned && len * WORD == harness.largest_transfer;
    let is_long = is_links_peak && !harness.limits().is_cpu && !harness.quick;
    let stop_rule = if is_long { harness.peak_rule() } else { stop_rule(harness, len) };
    let (mut is_warm, part) = (false, ..len.min(WARM_UP_WORDS));
    time_and_check(harness, stop_rule, direction, words, OnDevice(queue, &array), |words| {
        // An event lengthens a small transfer, so only the warm-up has one, for the panels.
        let has_event = !std::mem::replace(&mut is_warm, true);
        match direction {
            Direction::Write if route == Route::Mapped => {
                queue.with_mapped(&array, MapAccess::Overwrite, |to| to.copy_from_slice(words))
            }
            Direction::Read if route == Route::Mapped => {
                queue.with_mapped(&array, MapAccess::Read, |from| words.copy_from_slice(from))
            }
            Direction::Write if has_event => {
                queue.write_with_event(&array, &words[part])?.timestamps().and(queue.finish())
            }
            Direction::Read if has_event => {
                queue.read_with_event(&array, &mut words[part])?.timestamps().map(drop)
            }
            Direction::Write => queue.write(&array, 0, words).and_then(|()| queue.finish()),
            Direction::Read => queue.read(&array, 0, words),
        }
    })
}

fn with_svm(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
    direction: Direction,
) -> Result<Measurement> {
    if !harness.limits().has_svm {
        return Err(Error::Unsupported("shared virtual memory"));
    }
    let (queue, stop_rule) = (&harness.fixture.queue, stop_rule(harness, len));
    let (svm, words) = buffers.svm_and_pinned(len, largest_svm(harness) / WORD)?;
    time_and_check(harness, stop_rule, direction, words, InSvm(queue, svm), |words| match direction
    {
        Direction::Write => svm.write(queue, 0, words).and(queue.finish()),
        Direction::Read => svm.read(queue, 0, words),
    })
}

/// Times `transfer` between the host's `words` and `device`, and checks that some of them arrived.
fn time_and_check(
    harness: &Harness,
    stop_rule: StopRule,
    direction: Direction,
    words: &mut [u32],
    mut device: impl WordAccess,
    mut transfer: impl FnMut(&mut [u32]) -> driver::Result<()>,
) -> Result<Measurement> {
    let len = words.len();
    let spot_checks = match direction {
        Direction::Write => SpotChecks::write_random(words, len)?,
        Direction::Read => SpotChecks::write_random(&mut device, len)?,
    };
    let measurement = harness.time_on_host(stop_rule, || Ok(transfer(words)?))?;
    match direction {
        Direction::Write => spot_checks.verify(&device)?,
        Direction::Read => spot_checks.verify(words)?,
    }
    Ok(measurement)
}

fn copy(harness: &Harness, buffers: &mut TransferBuffers, len: usize) -> Result<Measurement> {
    let queue = &harness.fixture.queue;
    let (from, to) = buffers.both_arrays(len)?;
    let spot_checks = SpotChecks::write_random(&mut OnDevice(queue, &from), len)?;
    let measurement =
        harness.time_on_device(stop_rule(harness, len), || Ok(queue.copy(&from, &to)?))?;
    spot_checks.verify(&OnDevice(queue, &to))?;
    Ok(measurement)
}

fn fill(harness: &Harness, buffers: &mut TransferBuffers, len: usize) -> Result<Measurement> {
    if harness.limits().version < (1, 2) {
        return Err(Error::Unsupported("clEnqueueFillBuffer, which came with OpenCL 1.2"));
    }
    let (queue, word) = (&harness.fixture.queue, fastrand::u32(..));
    let (_, array) = buffers.both_arrays(len)?;
    let measurement =
        harness.time_on_device(stop_rule(harness, len), || Ok(queue.fill(&array, word)?))?;
    SpotChecks::computed(len, |_| word).verify(&OnDevice(queue, &array))?;
    Ok(measurement)
}

/// Half of `len` goes each way.
fn duplex(harness: &Harness, buffers: &mut TransferBuffers, len: usize) -> Result<Measurement> {
    let (queue, half) = (&harness.fixture.queue, len / 2);
    let other = harness.fixture.new_queue(QueueOrder::InOrder, false)?;
    let (from, to, words) = buffers.both_arrays_and_pinned(half)?;
    let (outgoing, incoming) = words.split_at_mut(half);
    let sent = SpotChecks::write_random(outgoing, half)?;
    let fetched = SpotChecks::write_random(&mut OnDevice(queue, &from), half)?;
    let measurement = harness.time_on_host(stop_rule(harness, len), || {
        Ok(queue.exchange(&other, (&to, outgoing), (&from, incoming))?)
    })?;
    sent.verify(&OnDevice(queue, &to))?;
    fetched.verify(incoming)?;
    Ok(measurement)
}

/// A time and not a rate, because where nothing moves the rate would be impossible.
fn map(harness: &Harness, buffers: &mut TransferBuffers) -> Result<Measurement> {
    let (queue, bytes) = (&harness.fixture.queue, harness.largest_transfer.min(MAPPED_BYTES));
    let (array, words) = buffers.array_and_host(bytes / WORD, HostMemoryKind::Pinned)?;
    let reading =
        harness.time_on_host(harness.sweep_rule(), || Ok(queue.read(&array, 0, words)?))?;
    let mapping = harness.time_on_host(harness.sweep_rule(), || {
        Ok(queue.with_mapped(&array, MapAccess::Read, |_| ())?)
    })?;
    let note = map_note(&mapping, &reading, bytes);
    Ok(mapping.with_note(note))
}

/// A map that is far faster than a read of the same bytes is zero-copy.
fn map_note(mapping: &Measurement, reading: &Measurement, bytes: usize) -> String {
    let size = units::bytes(bytes as u64);
    if mapping.best_rate() > 4.0 * reading.best_rate() {
        format!("mapping is free: host and device share memory, so none of the {size} moves")
    } else {
        format!("for {size}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Clock;

    #[test]
    fn only_a_map_far_faster_than_a_read_is_called_free() {
        let took = |time| Measurement::new([time].into_iter().collect(), Clock::Host);
        let note = |time| map_note(&took(time), &took(4 * MILLISECOND), 32 << 20);
        assert!(note(MILLISECOND / 50).starts_with("mapping is free"));
        assert_eq!(note(3 * MILLISECOND), "for 32 MiB");
    }
}
