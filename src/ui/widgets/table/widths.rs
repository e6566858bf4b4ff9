//! How the columns share a table's width.

use super::source::{Column, RowSource};

/// The index, offset and width of each column that fits. Widths do not depend on the cells, so
/// numbers stay where they are.
pub(super) fn fit<S: RowSource>(
    source: &S,
    room: u16,
    required: Option<usize>,
) -> Vec<(usize, u16, u16)> {
    let columns = S::COLUMNS;
    let listed = columns.iter().enumerate().filter(|(_, column)| (column.applies)(source));
    let mut widths: Vec<_> = listed.map(|(index, column)| (index, column.min_width)).collect();
    let needed = |widths: &[(usize, u16)], gap: u16| {
        widths.iter().map(|&(_, width)| width + gap).sum::<u16>().saturating_sub(gap)
    };
    while needed(&widths, 2) > room && widths.len() > 1 {
        let order =
            |&(index, _): &(usize, u16)| (Some(index) != required, columns[index].drop_order);
        let dropped = (0..widths.len()).max_by_key(|&position| order(&widths[position]));
        widths.remove(dropped.expect("there are columns"));
    }
    let mut spare = room.saturating_sub(needed(&widths, 2));
    loop {
        let before = spare;
        for (index, width) in &mut widths {
            let Column { min_width, max_width, .. } = columns[*index];
            let more = ((max_width - min_width) / 16 + 1).min(max_width - *width).min(spare);
            *width += more;
            spare -= more;
        }
        if spare == before {
            break;
        }
    }
    let gap = 2 + (spare / (widths.len() as u16).max(2).saturating_sub(1)).min(4);
    let mut offset = 0;
    let with_offset = |(index, width): (usize, u16)| {
        offset += width + gap;
        (index, offset - width - gap, width.min(room))
    };
    widths.into_iter().map(with_offset).collect()
}
