//! A grid of dots, two across and four down in each cell.

use ratatui::layout::Rect;
use ratatui::style::Style;

use crate::ui::canvas::Canvas;

/// Unicode's bit for each dot of a cell, by column and then by row from the bottom.
const BITS: [[u8; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];

pub struct BrailleGrid {
    area: Rect,
    /// Row by row from the bottom. A cell has the style of its last dot.
    cells: Vec<(u8, Style)>,
}

impl BrailleGrid {
    pub fn new(area: Rect) -> Self {
        Self { area, cells: vec![(0, Style::new()); area.area() as usize] }
    }

    pub fn width(&self) -> usize {
        usize::from(self.area.width) * 2
    }

    pub fn height(&self) -> usize {
        usize::from(self.area.height) * 4
    }

    /// The origin is at the bottom left. Dots outside the grid are left out.
    pub fn set(&mut self, x: usize, y: usize, style: Style) {
        if x < self.width() && y < self.height() {
            let cell = &mut self.cells[y / 4 * usize::from(self.area.width) + x / 2];
            *cell = (cell.0 | BITS[x % 2][y % 4], style);
        }
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        let positions = self.area.rows().rev().flat_map(Rect::positions);
        for (position, &(bits, style)) in positions.zip(&self.cells).filter(|(_, cell)| cell.0 != 0)
        {
            let symbol = char::from_u32(0x2800 + u32::from(bits)).expect("a braille pattern");
            canvas.put(position.x, position.y, symbol, style);
        }
    }
}
