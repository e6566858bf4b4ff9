//! ASCII replacements for symbols, for a terminal whose locale is not UTF-8.

use ratatui::buffer::Buffer;

pub fn convert(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let symbol = cell.symbol().chars().next().map_or('?', replacement);
        cell.set_char(symbol);
    }
}

fn replacement(symbol: char) -> char {
    match symbol {
        '─' | '–' | '—' | '−' => '-',
        '│' => '|',
        '╭' | '╮' | '╰' | '╯' | '┤' | '├' | '┬' | '└' => '+',
        '█' | '■' | '▇' | '▆' | '┃' => '#',
        '▪' | '▅' | '▄' | '▓' => '=',
        '▏' | '▃' | '▒' => ':',
        '░' => '%',
        '▚' => '&',
        '▂' | '·' | '…' => '.',
        '▁' => '_',
        '▸' | '▹' | '→' | '›' => '>',
        '←' => '<',
        '↑' | '▲' => '^',
        '↓' | '▼' | '▾' => 'v',
        '◆' | '●' => '*',
        '×' => 'x',
        'µ' => 'u',
        '°' | '±' => ' ',
        '\u{2800}'..='\u{28ff}' => match (symbol as u32 & 0xff).count_ones() {
            0..=2 => '.',
            3..=6 => ':',
            _ => '#',
        },
        _ => '?',
    }
}
