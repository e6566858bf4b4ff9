//! ASCII replacements for symbols, for a terminal whose locale is not UTF-8.

use ratatui::buffer::Buffer;

use crate::report::text::in_ascii;

pub fn convert(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let symbol = cell.symbol().chars().next().map_or('?', in_ascii);
        cell.set_char(symbol);
    }
}
