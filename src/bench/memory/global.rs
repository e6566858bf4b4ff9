//! Peak bandwidth of global memory.

use super::field::{self, Field, Shape, Walk};
use crate::bench::job::Figure;
use crate::bench::marks::{Marks, OnDevice};
use crate::bench::meter::Meter;
use crate::bench::samples::Effort;
use crate::bench::{Result, tuning};
use crate::opencl::session::{Argument, Kernel, WORD};
use crate::units;

/// The best that `measure` gets from the kernels whose names start with `verb`, over `bytes`.
fn tuned(
    meter: &Meter,
    field: &Field,
    (verb, bytes): (&str, usize),
    measure: impl Fn(&Kernel, Walk, Effort) -> Result<Figure>,
) -> Result<Figure> {
    let figure = tuning::best(meter, &Shape::candidates(meter), |shape, group_size, care| {
        let kernel = field.program.kernel(&format!("{verb}_{}", shape.width))?;
        // A CPU takes long over the whole set, and a part ranks its variants as well.
        let is_cut = care.is_trial && meter.limits().is_cpu;
        let bytes = if is_cut { bytes.min(field::beyond_caches(meter)) } else { bytes };
        let walk = Walk::pass(&kernel, shape, group_size, bytes);
        let note = format!(
            "over {}; {} × uint{} for each work-item, in groups of {}",
            units::bytes(field.working_set as u64),
            walk.rounds * walk.steps_per_round,
            walk.width,
            walk.range.group_size
        );
        Ok(measure(&kernel, walk, care.effort)?.noting(note))
    })?;
    Ok(figure.doubting(field::cache_doubt(meter, field.working_set)))
}

pub fn read(meter: &Meter, field: &Field) -> Result<Figure> {
    let seed = field.prepare(meter, field.working_set)?;
    tuned(meter, field, ("read", field.working_set), |kernel, walk, effort| {
        field.time_reading(meter, effort, (kernel, walk), seed)
    })
}

pub fn write(meter: &Meter, field: &Field) -> Result<Figure> {
    field.spoil();
    tuned(meter, field, ("write", field.working_set), |kernel, walk, effort| {
        let seed = fastrand::u32(..);
        walk.bind(kernel, Argument::Array(&field.data), Argument::Uint(seed))?;
        let figure = meter.launches(effort, kernel, walk.range)?;
        Marks::computed(walk.bytes() / WORD, |index| field::pattern_word(index, seed))
            .verify(&OnDevice(&meter.rig.queue, &field.data))?;
        Ok(figure.of(walk.bytes()))
    })
}

/// Half of the working set is the source, and half the destination.
pub fn copy(meter: &Meter, field: &Field) -> Result<Figure> {
    let half = field.working_set / 2;
    let seed = field.prepare(meter, half)?;
    let to = meter.large_array(half / WORD)?;
    tuned(meter, field, ("copy", half), |kernel, walk, effort| {
        walk.bind(kernel, Argument::Array(&field.data), Argument::Array(&to))?;
        let figure = Marks::computed(walk.bytes() / WORD, |index| field::pattern_word(index, seed))
            .around(OnDevice(&meter.rig.queue, &to), || {
                meter.launches(effort, kernel, walk.range)
            })?;
        Ok(figure.of(2 * walk.bytes()))
    })
}
