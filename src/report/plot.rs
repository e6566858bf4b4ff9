//! Curves over a logarithmic x axis.

use crate::model::Unit;
use crate::units;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum XAxis {
    Bytes,
    OperationsPerByte,
}

impl XAxis {
    pub fn label(self, value: f64) -> String {
        match self {
            Self::Bytes => units::bytes(value as u64),
            Self::OperationsPerByte if value < 1.0 => format!("1/{}", 1.0 / value),
            Self::OperationsPerByte => value.to_string(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plot {
    pub x: XAxis,
    pub y: Unit,
    /// Otherwise the y axis is logarithmic too.
    pub is_from_zero: bool,
    pub curves: Vec<PlotCurve>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlotCurve {
    pub name: String,
    /// In order of x.
    pub points: Vec<(f64, f64)>,
    /// The letter that tells it apart in plain text, and the points that carry it.
    pub marks: Option<(char, Vec<(f64, f64)>)>,
}
