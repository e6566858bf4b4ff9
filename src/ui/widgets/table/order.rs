//! Filtering and sorting.

use rustc_hash::FxHashMap;

use super::sort_key::SortKey;
use super::source::RowSource;
use super::state::TableView;
use crate::model::Snapshot;

impl<S: RowSource> TableView<S> {
    /// Each row is packed into one `u128`, so that sorting compares only integers. From the high
    /// bits down: its sort key, its tie-breaker and its index.
    pub(super) fn filter_and_sort(&mut self, snapshot: &Snapshot) {
        let (source, filter) = (&self.source, &self.state.filter);
        let rows = source.rows(snapshot);
        let sort_key_fn = self.sorted_by.and_then(|column| S::COLUMNS[column].sort_key);
        let mut matches = source.matcher(filter);
        let mut texts = FxHashMap::default();
        let (mut pinned, mut unknown) = (Vec::new(), Vec::new());
        let mut sorted = Vec::with_capacity(rows.len());
        self.unfiltered = 0;
        for (row, index) in rows.iter().zip(0u32..).filter(|(row, _)| source.includes(row)) {
            self.unfiltered += 1;
            if !filter.is_empty() && !matches(row) {
                continue;
            }
            let (part, number) =
                match sort_key_fn.map_or(SortKey::Ascending(0), |sort_key| sort_key(row, source)) {
                    _ if source.is_pinned(row) => (&mut pinned, 0),
                    SortKey::Unknown => (&mut unknown, 0),
                    SortKey::Descending(value) => (&mut sorted, !value),
                    SortKey::Ascending(value) => (&mut sorted, value),
                    SortKey::Text(text) => {
                        let next = texts.len() as u64;
                        (&mut sorted, *texts.entry(text).or_insert(next))
                    }
                };
            part.push(
                u128::from(number) << 64
                    | u128::from(source.tie_breaker(row)) << 32
                    | u128::from(index),
            );
        }
        if !texts.is_empty() {
            let positions = alphabetical_positions(texts);
            for row in &mut sorted {
                *row = u128::from(positions[(*row >> 64) as usize]) << 64 | u128::from(*row as u64);
            }
        }
        [&mut pinned, &mut sorted, &mut unknown].into_iter().for_each(|part| part.sort_unstable());
        if self.is_reversed {
            sorted.reverse();
        }
        self.order.clear();
        for part in [pinned, sorted, unknown] {
            self.order.extend(part.into_iter().map(|row| row as u32));
        }
    }

    /// Whether the sorted column's values fall from the top down.
    pub(super) fn is_descending(&self, snapshot: &Snapshot) -> bool {
        let sort_key_fn = self.sorted_by.and_then(|column| S::COLUMNS[column].sort_key);
        let first =
            self.order.first().and_then(|&index| self.source.rows(snapshot).get(index as usize));
        let sort_key = sort_key_fn.zip(first).map(|(sort_key, row)| sort_key(row, &self.source));
        matches!(sort_key, Some(SortKey::Ascending(_) | SortKey::Text(_))) == self.is_reversed
    }
}

/// Maps each text's id to its position in alphabetical order.
fn alphabetical_positions(texts: FxHashMap<&str, u64>) -> Vec<u64> {
    let mut texts: Vec<_> =
        texts.into_iter().map(|(text, n)| (text.to_lowercase(), text, n)).collect();
    texts.sort_unstable();
    let mut positions = vec![0; texts.len()];
    texts
        .into_iter()
        .zip(0..)
        .for_each(|((.., number), position)| positions[number as usize] = position);
    positions
}
