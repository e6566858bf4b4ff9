//! A kernel's cost by source line. See docs/internals/lines.md.

mod measuring;
mod profile;
mod source;

pub use measuring::{LineMeasurements, LineMethod};
pub use profile::{LineCost, LineProfile, Measure};
