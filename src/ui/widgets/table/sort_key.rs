//! What rows are sorted by.

/// A row's sort key in one column. Unknown values come last in both directions.
#[derive(Clone, Copy)]
pub enum SortKey<'a> {
    /// The largest first.
    Descending(u64),
    /// The smallest first.
    Ascending(u64),
    Text(&'a str),
    Unknown,
}

impl SortKey<'_> {
    pub fn descending(value: Option<u64>) -> Self {
        value.map_or(Self::Unknown, Self::Descending)
    }

    /// The bit patterns of non-negative floats sort in the same order as their values.
    pub fn descending_f64(value: Option<f64>) -> Self {
        Self::descending(value.map(|value| value.max(0.0).abs().to_bits()))
    }
}
