//! Groups rows by a key.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// The groups, in the order in which their keys first appear. None is empty.
pub fn group_by<T, Key: Hash + Eq>(
    rows: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> Key,
) -> Vec<Vec<T>> {
    let (mut groups, mut places) = (Vec::<Vec<T>>::new(), FxHashMap::default());
    for row in rows {
        let at = *places.entry(key(&row)).or_insert(groups.len());
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(row);
    }
    groups
}
