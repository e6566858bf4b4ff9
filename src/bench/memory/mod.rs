//! Bandwidth and latency of the device's memories, as its kernels see them.

mod field;
mod global;
mod image;
mod levels;
mod local;

use std::cell::RefCell;
use std::rc::Rc;

use self::field::Field;
use super::Result;
use super::job::{Figure, Job};
use super::meter::Meter;
use crate::model::Unit;

pub fn jobs<'a>(meter: &'a Meter) -> Vec<Job<'a>> {
    let shared = Rc::new(RefCell::new(None));
    // The first job that needs the field makes it, and the last one releases it.
    let on_field = |measure: fn(&Meter, &Field, usize) -> Result<Figure>| {
        let shared = Rc::clone(&shared);
        move |size| {
            let mut slot = shared.borrow_mut();
            let field = slot.take().map_or_else(|| Field::new(meter), Ok)?;
            measure(meter, slot.insert(field), size)
        }
    };
    let peak =
        |name, measure| Job::sweep(name, Unit::GigabytesPerSecond, Vec::new(), on_field(measure));
    vec![
        peak("memory.global", |meter, field, _| global::read(meter, field)),
        peak("memory.global.write", |meter, field, _| global::write(meter, field)),
        peak("memory.global.copy", |meter, field, _| global::copy(meter, field)),
        Job::single("memory.local", Unit::GigabytesPerSecond, || local::read(meter)),
        peak("memory.image", |meter, field, _| image::read(meter, field)),
        Job::sweep(
            "memory.bandwidth",
            Unit::GigabytesPerSecond,
            levels::bandwidth_sizes(meter),
            on_field(levels::bandwidth),
        )
        .ending_before(field::LONGEST_PASS),
        Job::sweep(
            "memory.latency",
            Unit::Nanoseconds,
            levels::latency_sizes(meter),
            on_field(levels::latency),
        ),
    ]
}
