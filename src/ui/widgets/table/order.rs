//! Filtering and sorting.

use rustc_hash::FxHashMap;

use super::sort_key::Rank;
use super::source::Source;
use super::state::Table;
use crate::model::Snapshot;

impl<S: Source> Table<S> {
    /// Each row becomes one number, so that sorting compares neither text nor rows. From its high
    /// bits down, that is its rank, what settles a tie, and its index.
    pub(super) fn arrange(&mut self, snapshot: &Snapshot) {
        let (source, filter) = (&self.source, &self.pane.filter);
        let rows = source.rows(snapshot);
        let ranker = self.sorted_by.and_then(|column| S::COLUMNS[column].rank);
        let mut matches = source.matcher(filter);
        let mut texts = FxHashMap::default();
        let (mut pinned, mut unknown) = (Vec::new(), Vec::new());
        let mut ranked = Vec::with_capacity(rows.len());
        self.unfiltered = 0;
        for (row, index) in rows.iter().zip(0u32..).filter(|(row, _)| source.includes(row)) {
            self.unfiltered += 1;
            if !filter.is_empty() && !matches(row) {
                continue;
            }
            let (part, number) = match ranker.map_or(Rank::Least(0), |rank| rank(row, source)) {
                _ if source.is_pinned(row) => (&mut pinned, 0),
                Rank::Unknown => (&mut unknown, 0),
                Rank::Most(value) => (&mut ranked, !value),
                Rank::Least(value) => (&mut ranked, value),
                Rank::Text(text) => {
                    let next = texts.len() as u64;
                    (&mut ranked, *texts.entry(text).or_insert(next))
                }
            };
            part.push(
                u128::from(number) << 64 | u128::from(source.tie(row)) << 32 | u128::from(index),
            );
        }
        if !texts.is_empty() {
            let places = alphabetical_places(texts);
            for row in &mut ranked {
                *row = u128::from(places[(*row >> 64) as usize]) << 64 | u128::from(*row as u64);
            }
        }
        [&mut pinned, &mut ranked, &mut unknown].into_iter().for_each(|part| part.sort_unstable());
        if self.is_reversed {
            ranked.reverse();
        }
        self.order.clear();
        for part in [pinned, ranked, unknown] {
            self.order.extend(part.into_iter().map(|row| row as u32));
        }
    }

    /// Whether the sorted column's values fall from the top down.
    pub(super) fn is_descending(&self, snapshot: &Snapshot) -> bool {
        let ranker = self.sorted_by.and_then(|column| S::COLUMNS[column].rank);
        let first = self.order.first().and_then(|&at| self.source.rows(snapshot).get(at as usize));
        let rank = ranker.zip(first).map(|(rank, row)| rank(row, &self.source));
        matches!(rank, Some(Rank::Least(_) | Rank::Text(_))) == self.is_reversed
    }
}

/// For each text's number, its place in the alphabet.
fn alphabetical_places(texts: FxHashMap<&str, u64>) -> Vec<u64> {
    let mut texts: Vec<_> =
        texts.into_iter().map(|(text, n)| (text.to_lowercase(), text, n)).collect();
    texts.sort_unstable();
    let mut places = vec![0; texts.len()];
    texts.into_iter().zip(0..).for_each(|((.., number), place)| places[number as usize] = place);
    places
}
