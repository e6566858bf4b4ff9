//! Changed cells as escape sequences.
//!
//! ratatui's backend writes even the 16 basic colours in the form that needs a 256-colour terminal.

use std::io::{self, Write};

use ratatui::buffer::Cell;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

const MODIFIERS: [(Modifier, u8); 5] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::REVERSED, 7),
];

pub fn write<'a>(
    out: &mut Vec<u8>,
    cells: impl Iterator<Item = (u16, u16, &'a Cell)>,
) -> io::Result<()> {
    let (mut cursor, mut current_style) = (None, None);
    for (x, y, cell) in cells {
        if cursor != Some((x, y)) {
            write!(out, "\x1b[{};{}H", y + 1, x + 1)?;
        }
        // Terminals disagree about wide characters, so the cursor is repositioned after one.
        cursor = (cell.symbol().width() == 1).then_some((x + 1, y));
        let style = Some((cell.fg, cell.bg, cell.modifier));
        if std::mem::replace(&mut current_style, style) != style {
            out.extend(b"\x1b[0");
            for (_, code) in
                MODIFIERS.iter().filter(|(modifier, _)| cell.modifier.contains(*modifier))
            {
                write!(out, ";{code}")?;
            }
            write_color(out, 30, cell.fg)?;
            write_color(out, 40, cell.bg)?;
            out.push(b'm');
        }
        out.extend(cell.symbol().as_bytes());
    }
    out.write_all(b"\x1b[0m")
}

/// `base` is 30 for the text and 40 for its background.
fn write_color(out: &mut Vec<u8>, base: u8, color: Color) -> io::Result<()> {
    match color {
        Color::Indexed(index @ ..8) => write!(out, ";{}", base + index),
        Color::Indexed(index @ 8..16) => write!(out, ";{}", base + 52 + index),
        Color::Indexed(index) => write!(out, ";{};5;{index}", base + 8),
        Color::Rgb(red, green, blue) => write!(out, ";{};2;{red};{green};{blue}", base + 8),
        _ => write!(out, ";{}", base + 9),
    }
}
