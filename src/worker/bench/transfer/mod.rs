//! Moving data between host and device, and within the device.

mod buffers;

use std::cell::RefCell;
use std::rc::Rc;

use self::buffers::{HostMemoryKind, TransferBuffers};
use super::error::{Error, Result};
use super::harness::Harness;
use super::job::Job;
use super::measurement::Measurement;
use super::spot_checks::{InSvm, OnDevice, SpotChecks};
use crate::model::clock::MILLISECOND;
use crate::model::{Nanos, Unit};
use crate::units;
use crate::worker::driver::{MapAccess, QueueOrder, WORD};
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

/// Measures one size, given in words.
type MeasureTransfer = fn(&Harness, &mut TransferBuffers, usize) -> Result<Measurement>;

pub fn jobs<'a>(harness: &'a Harness) -> Vec<Job<'a>> {
    use HostMemoryKind::{Pageable, Pinned};
    let buffers = Rc::new(RefCell::new(TransferBuffers::new(harness)));
    let sweep = |name, (smallest, largest), longest, measure: MeasureTransfer| {
        let buffers = Rc::clone(&buffers);
        Job::sweep(name, Unit::GigabytesPerSecond, sizes(smallest, largest), move |bytes| {
            Ok(measure(harness, &mut buffers.borrow_mut(), bytes / WORD)?.with_amount(bytes))
        })
        .with_time_limit(if harness.quick { LONGEST_QUICK_TRANSFER } else { longest })
    };
    let largest = harness.largest_transfer;
    let primary = |name, measure| sweep(name, (WORD, largest), LONGEST_TRANSFER, measure);
    let secondary = |name, sizes, measure| {
        (!harness.quick).then(|| sweep(name, sizes, LONGEST_SECONDARY_TRANSFER, measure))
    };
    let (all, shared) = ((WORD, largest), (WORD, largest_svm(harness)));
    let for_map = Rc::clone(&buffers);
    // Grouped by kind of host memory, since only one kind is allocated at a time.
    let jobs = [
        primary("transfer.write.pageable", |harness, buffers, len| {
            write(harness, buffers, len, Pageable)
        })
        .into(),
        primary("transfer.read.pageable", |harness, buffers, len| {
            read(harness, buffers, len, Pageable)
        })
        .into(),
        secondary("transfer.write.mapped", all, write_mapped),
        secondary("transfer.read.mapped", all, read_mapped),
        primary("transfer.write.pinned", |harness, buffers, len| {
            write(harness, buffers, len, Pinned)
        })
        .into(),
        primary("transfer.read.pinned", |harness, buffers, len| {
            read(harness, buffers, len, Pinned)
        })
        .into(),
        secondary("transfer.write.svm", shared, |harness, buffers, len| {
            svm(harness, buffers, len, true)
        }),
        secondary("transfer.read.svm", shared, |harness, buffers, len| {
            svm(harness, buffers, len, false)
        }),
        secondary("transfer.duplex", (4 * WORD, largest), duplex),
        Job::single("transfer.map", Unit::Nanoseconds, move || {
            map(harness, &mut for_map.borrow_mut())
        })
        .into(),
        primary("transfer.copy", copy).into(),
        secondary("transfer.fill", all, fill),
    ];
    jobs.into_iter().flatten().collect()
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
    let sweep_rule = harness.sweep_rule();
    if len * WORD == harness.largest_transfer {
        StopRule { budget: 2 * sweep_rule.budget, ..sweep_rule }
    } else {
        sweep_rule
    }
}

/// The largest pinned transfer measures the PCIe link, whose speed varies, so it gets more time.
fn host_stop_rule(harness: &Harness, len: usize, host: HostMemoryKind) -> StopRule {
    let is_links_peak =
        matches!(host, HostMemoryKind::Pinned) && len * WORD == harness.largest_transfer;
    let has_link = !harness.limits().is_cpu;
    if is_links_peak && has_link && !harness.quick {
        harness.peak_rule()
    } else {
        stop_rule(harness, len)
    }
}

fn write(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
    host: HostMemoryKind,
) -> Result<Measurement> {
    let queue = &harness.fixture.queue;
    let (array, words) = buffers.array_and_host(len, host)?;
    let spot_checks = SpotChecks::write_random(words, len)?;
    let mut is_warm = false;
    let measurement = harness.time_on_host(host_stop_rule(harness, len, host), || {
        // An event lengthens a small transfer, so only the warm-up has one, for the panels.
        if std::mem::replace(&mut is_warm, true) {
            queue.write(&array, 0, words)?;
        } else {
            queue.write_with_event(&array, &words[..len.min(WARM_UP_WORDS)])?.timestamps()?;
        }
        Ok(queue.finish()?)
    })?;
    spot_checks.verify(&OnDevice(queue, &array))?;
    Ok(measurement)
}

fn read(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
    host: HostMemoryKind,
) -> Result<Measurement> {
    let queue = &harness.fixture.queue;
    let (array, words) = buffers.array_and_host(len, host)?;
    let spot_checks = SpotChecks::write_random(&mut OnDevice(queue, &array), len)?;
    let mut is_warm = false;
    let measurement = harness.time_on_host(host_stop_rule(harness, len, host), || {
        if std::mem::replace(&mut is_warm, true) {
            queue.read(&array, 0, words)?;
        } else {
            queue.read_with_event(&array, &mut words[..len.min(WARM_UP_WORDS)])?.timestamps()?;
        }
        Ok(())
    })?;
    spot_checks.verify(words)?;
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

fn write_mapped(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
) -> Result<Measurement> {
    let queue = &harness.fixture.queue;
    let (array, words) = buffers.array_and_host(len, HostMemoryKind::Pageable)?;
    let spot_checks = SpotChecks::write_random(words, len)?;
    let measurement = harness.time_on_host(stop_rule(harness, len), || {
        Ok(queue
            .with_mapped(&array, MapAccess::Overwrite, |mapped| mapped.copy_from_slice(words))?)
    })?;
    spot_checks.verify(&OnDevice(queue, &array))?;
    Ok(measurement)
}

fn read_mapped(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
) -> Result<Measurement> {
    let queue = &harness.fixture.queue;
    let (array, words) = buffers.array_and_host(len, HostMemoryKind::Pageable)?;
    let spot_checks = SpotChecks::write_random(&mut OnDevice(queue, &array), len)?;
    let measurement = harness.time_on_host(stop_rule(harness, len), || {
        Ok(queue.with_mapped(&array, MapAccess::Read, |mapped| words.copy_from_slice(mapped))?)
    })?;
    spot_checks.verify(words)?;
    Ok(measurement)
}

fn svm(
    harness: &Harness,
    buffers: &mut TransferBuffers,
    len: usize,
    is_write: bool,
) -> Result<Measurement> {
    if !harness.limits().has_svm {
        return Err(Error::Unsupported("shared virtual memory"));
    }
    let queue = &harness.fixture.queue;
    let (shared, words) = buffers.svm_and_pinned(len, largest_svm(harness) / WORD)?;
    let measurement;
    if is_write {
        let spot_checks = SpotChecks::write_random(words, len)?;
        measurement = harness.time_on_host(stop_rule(harness, len), || {
            Ok(shared.write(queue, 0, words).and(queue.finish())?)
        })?;
        spot_checks.verify(&InSvm(queue, shared))?;
    } else {
        let spot_checks = SpotChecks::write_random(&mut InSvm(queue, shared), len)?;
        measurement =
            harness.time_on_host(stop_rule(harness, len), || Ok(shared.read(queue, 0, words)?))?;
        spot_checks.verify(words)?;
    }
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
