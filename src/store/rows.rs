//! Finds rows in the snapshot's short lists.

/// The matching row of a short list, added if there is none.
pub fn row<T>(rows: &mut Vec<T>, matches: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let at = rows.iter().position(matches).unwrap_or_else(|| {
        rows.push(new());
        rows.len() - 1
    });
    &mut rows[at]
}
