//! A verdict, as the report has it.

use serde::Serialize;

use crate::replay::device_unit::{DeviceUnit, UnitUse};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Memory,
    Compute,
    Latency,
    Launch,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Verdict {
    /// `None` if the evidence does not decide.
    #[serde(rename = "verdict")]
    pub limit: Option<Limit>,
    /// Which part of the memory or the arithmetic it is, where that is known.
    pub unit: Option<DeviceUnit>,
    pub reason: String,
    /// How near the limiting resource is to its peak, where that is known.
    pub peak_fraction: Option<f64>,
    pub advice: Vec<String>,
}

impl Verdict {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub(super) fn new(limit: Limit, reason: String) -> Self {
        Self { limit: Some(limit), ..Self::unknown(reason) }
    }

    pub(super) fn by_unit(UnitUse { unit, fraction }: UnitUse, reason: String) -> Self {
        let limit = if unit.is_memory() { Limit::Memory } else { Limit::Compute };
        Self { unit: Some(unit), peak_fraction: Some(fraction), ..Self::new(limit, reason) }
    }

    pub(super) fn with_advice<Text: Into<String>>(
        mut self,
        advice: impl IntoIterator<Item = Text>,
    ) -> Self {
        self.advice.extend(advice.into_iter().map(Into::into));
        self
    }

    pub fn title(&self) -> String {
        let limit = match self.limit {
            Some(Limit::Memory) => "Memory-bound",
            Some(Limit::Compute) => "Compute-bound",
            Some(Limit::Latency) => "Latency-bound",
            Some(Limit::Launch) => "Launch-bound",
            None => "Limit unknown",
        };
        self.unit.map_or(limit.to_owned(), |unit| format!("{limit}: {}", unit.label()))
    }
}
