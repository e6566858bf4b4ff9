//! The rows of the tables of queries.

use super::format::ValueFormat;

pub const POINTER: usize = size_of::<usize>();
pub const PIXELS: ValueFormat = ValueFormat::Of("pixels");

/// The OpenCL version or extension that a query requires.
#[derive(Debug, Clone, Copy)]
pub enum Requirement {
    Since(u32, u32),
    With(&'static str),
    SinceOr(u32, u32, &'static str),
}

#[derive(Debug)]
pub struct Query {
    pub code: u32,
    pub name: &'static str,
    pub(super) label: &'static str,
    pub(super) format: ValueFormat,
    pub(super) requirement: Requirement,
}

pub type Groups = &'static [(&'static str, &'static [Query])];

/// A row of a table. Queries that opencl-sys lacks give their code.
macro_rules! row {
    ($name:ident = $code:expr, $label:literal, $format:expr, $requirement:expr) => {
        super::table::Query {
            code: $code,
            name: stringify!($name),
            label: $label,
            format: $format,
            requirement: $requirement,
        }
    };
    ($name:ident, $label:literal, $format:expr, $requirement:expr) => {
        row!($name = cl3::ext::$name, $label, $format, $requirement)
    };
    ($name:ident, $label:literal, $format:expr) => {
        row!($name, $label, $format, Requirement::Since(1, 0))
    };
}
pub(super) use row;
