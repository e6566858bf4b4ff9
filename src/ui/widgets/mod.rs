//! The parts that panels are made of. None of them knows about OpenCL.

pub mod bars;
mod braille;
pub mod document;
pub mod frame;
pub mod histogram;
pub mod history;
pub mod layout;
pub mod plot;
pub mod prose;
pub mod sheet;
pub mod table;
