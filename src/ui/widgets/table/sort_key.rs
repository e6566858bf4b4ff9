//! What rows are sorted by.

/// A row's place in a column's order. Unknown values come last in both directions.
#[derive(Clone, Copy)]
pub enum Rank<'a> {
    /// The largest first.
    Most(u64),
    /// The smallest first.
    Least(u64),
    Text(&'a str),
    Unknown,
}

impl Rank<'_> {
    pub fn most(value: Option<u64>) -> Self {
        value.map_or(Self::Unknown, Self::Most)
    }

    /// The bits of a float that is not negative are in the same order as its value.
    pub fn most_real(value: Option<f64>) -> Self {
        Self::most(value.map(|value| value.max(0.0).abs().to_bits()))
    }
}
