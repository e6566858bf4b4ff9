//! Bandwidth and latency of the device's memories, as its kernels see them.

mod cache_levels;
mod global;
mod image;
mod local;
mod working_set;

use std::cell::RefCell;
use std::rc::Rc;

use self::working_set::WorkingSet;
use super::error::Result;
use super::harness::Harness;
use super::job::Job;
use super::measurement::Measurement;
use super::unit_rates;
use crate::model::Unit;

pub fn jobs<'a>(harness: &'a Harness) -> Vec<Job<'a>> {
    let shared = Rc::new(RefCell::new(None));
    // The first job that needs the working set creates it, and the last one releases it.
    let with_working_set = |measure: fn(&Harness, &WorkingSet, usize) -> Result<Measurement>| {
        let shared = Rc::clone(&shared);
        move |size| {
            let mut slot = shared.borrow_mut();
            let working_set = slot.take().map_or_else(|| WorkingSet::new(harness), Ok)?;
            measure(harness, slot.insert(working_set), size)
        }
    };
    let peak = |name, measure| {
        Job::sweep(name, Unit::GigabytesPerSecond, Vec::new(), with_working_set(measure))
    };
    vec![
        peak("memory.global", |harness, working_set, _| global::read(harness, working_set)),
        peak("memory.global.write", |harness, working_set, _| global::write(harness, working_set)),
        peak("memory.global.copy", |harness, working_set, _| global::copy(harness, working_set)),
        Job::single("memory.cache.write", Unit::GigabytesPerSecond, || {
            unit_rates::cached_writes(harness)
        }),
        Job::single("memory.atomic", Unit::Gops, || unit_rates::spread_atomics(harness)),
        Job::single("memory.atomic.contended", Unit::Gops, || {
            unit_rates::contended_atomics(harness)
        }),
        Job::single("memory.local", Unit::GigabytesPerSecond, || local::read(harness)),
        peak("memory.image", |harness, working_set, _| image::read(harness, working_set)),
        Job::single("memory.image.cached", Unit::Gops, || unit_rates::cached_pixels(harness)),
        Job::sweep(
            "memory.bandwidth",
            Unit::GigabytesPerSecond,
            cache_levels::bandwidth_sizes(harness),
            with_working_set(cache_levels::bandwidth),
        )
        .with_time_limit(working_set::LONGEST_PASS),
        Job::sweep(
            "memory.latency",
            Unit::Nanoseconds,
            cache_levels::latency_sizes(harness),
            with_working_set(cache_levels::latency),
        ),
    ]
}
