//! Divides the screen among boxes.

use ratatui::layout::Rect;

/// The height that a box requests from [`stack`].
#[derive(Clone, Copy)]
pub struct HeightRequest {
    /// With less than this the box is left out.
    pub min: u16,
    pub preferred: u16,
    /// Its weight in sharing the rows that remain when every box has its preferred height.
    pub growth: u16,
}

impl HeightRequest {
    pub const NONE: Self = Self::exactly(0);

    pub const fn exactly(rows: u16) -> Self {
        Self::between(rows, rows)
    }

    pub const fn between(min: u16, preferred: u16) -> Self {
        Self { min: if min < preferred { min } else { preferred }, preferred, growth: 0 }
    }

    pub const fn growing(self, growth: u16) -> Self {
        Self { growth, ..self }
    }

    pub const fn only_if(self, is_shown: bool) -> Self {
        if is_shown { self } else { Self::NONE }
    }
}

/// Stacks boxes from the top. When room is short the earlier ones get it.
pub fn stack<const N: usize>(area: Rect, boxes: [HeightRequest; N]) -> [Rect; N] {
    let mut spare = area.height;
    let mut heights = boxes.map(|rows| {
        let height = if rows.min <= spare { rows.min } else { 0 };
        spare -= height;
        height
    });
    let mut distribute = |share: fn(HeightRequest, u16) -> u16| loop {
        let before = spare;
        for (height, rows) in heights.iter_mut().zip(boxes).filter(|(height, _)| **height > 0) {
            let more = share(rows, *height).min(spare);
            *height += more;
            spare -= more;
        }
        if spare == before {
            break;
        }
    };
    distribute(|rows, height| u16::from(height < rows.preferred));
    distribute(|rows, _| rows.growth);
    reorder(area, heights.map(|height| Rect { height, ..area }))
}

/// Stacks boxes again in another order, each with the height that it has.
pub fn reorder<const N: usize>(area: Rect, boxes: [Rect; N]) -> [Rect; N] {
    let mut y = area.y;
    boxes.map(|Rect { height, .. }| {
        y += height;
        Rect { y: y - height, height, ..area }
    })
}

/// Two boxes side by side, the left one `percent` of the width.
pub fn split(area: Rect, percent: u32) -> [Rect; 2] {
    let left = (u32::from(area.width) * percent / 100) as u16;
    [Rect { width: left, ..area }, Rect { x: area.x + left, width: area.width - left, ..area }]
}

/// The first `height` rows, and the rest.
pub fn cut(area: Rect, height: u16) -> [Rect; 2] {
    let height = height.min(area.height);
    [Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area }]
}

/// `count` boxes in rows of at most `per_row`. Each row is filled, however few it has.
pub fn grid(area: Rect, count: usize, per_row: usize) -> Vec<Rect> {
    let rows = count.div_ceil(per_row.max(1));
    let part = |length: u16, index: usize, parts: usize| {
        let edge = |index| (usize::from(length) * index / parts) as u16;
        (edge(index), edge(index + 1) - edge(index))
    };
    let row = |row: usize| {
        let (y, height) = part(area.height, row, rows);
        let columns = count * (row + 1) / rows - count * row / rows;
        (0..columns).map(move |column| {
            let (x, width) = part(area.width, column, columns);
            Rect::new(area.x + x, area.y + y, width, height)
        })
    };
    (0..rows).flat_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minimums_come_before_preferred_heights_and_those_before_growth() {
        let boxes = [
            HeightRequest::between(3, 5),
            HeightRequest::exactly(4).growing(1),
            HeightRequest::between(3, 4),
        ];
        let heights = |height| stack(Rect::new(0, 0, 9, height), boxes).map(|area| area.height);
        assert_eq!([8, 12, 20].map(heights), [[4, 4, 0], [4, 4, 4], [5, 11, 4]]);
    }

    #[test]
    fn a_grid_covers_its_area() {
        let cells = grid(Rect::new(1, 1, 81, 21), 5, 3);
        assert_eq!((cells.len(), cells.iter().map(|cell| cell.area()).sum()), (5, 81 * 21));
    }
}
