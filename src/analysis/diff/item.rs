//! What is compared, and in which units.

use serde::Serialize;

use crate::model::{KernelVariant, Unit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    Kernel,
    Transfer,
    Memory,
    Benchmark,
    /// A figure of the whole run.
    Run,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Median,
    Total,
    Peak,
    Count,
    WorkItems,
    Bytes,
}

impl Metric {
    /// Whether it is one of those that only `--counts` compares.
    pub(super) fn is_count(self) -> bool {
        matches!(self, Self::Count | Self::WorkItems | Self::Bytes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Quantity {
    #[serde(rename = "B")]
    Bytes,
    #[serde(rename = "count")]
    Count,
    #[serde(untagged)]
    Measured(Unit),
}

impl Quantity {
    pub(super) const TIME: Self = Self::Measured(Unit::Nanoseconds);

    pub(super) fn is_rate(self) -> bool {
        matches!(self, Self::Measured(_)) && self != Self::TIME
    }
}

/// It holds nothing that differs between runs, such as a pid or a device id.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ComparedItem {
    pub kind: ItemKind,
    /// The kernel, kind of transfer, program or benchmark.
    pub name: String,
    /// Null unless a kernel's variants are compared one by one.
    pub variant: Option<KernelVariant>,
    /// The device's name, in the new snapshot if it has a counterpart there.
    pub device: Option<String>,
    pub size_bytes: Option<u64>,
}

impl ComparedItem {
    pub(super) fn named(kind: ItemKind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), variant: None, device: None, size_bytes: None }
    }

    pub(super) fn is_command(&self) -> bool {
        matches!(self.kind, ItemKind::Kernel | ItemKind::Transfer)
    }
}
