//! A listing as text: its hot lines with their neighbours.

use std::collections::BTreeSet;

use crate::model::text;
use crate::report::listing::{LineBar, Listing};
use crate::units;

const MAX_HOT_LINES: usize = 30;
const CONTEXT_LINES: usize = 1;
const BAR_WIDTH: usize = 10;
const MAX_CODE_COLUMNS: usize = 120;

/// No line starts with the source's text, so none can end a Markdown fence.
pub fn render(listing: &Listing) -> String {
    let around = |index: usize| {
        index.saturating_sub(CONTEXT_LINES)..listing.code.len().min(index + CONTEXT_LINES + 1)
    };
    let shown: BTreeSet<_> =
        listing.hot_lines().into_iter().take(MAX_HOT_LINES).flat_map(around).collect();
    let numbers = shown.iter().map(|&index| listing.code[index].number);
    let digits = numbers.max().unwrap_or(0).to_string().len();
    let (mut out, mut last) = (String::new(), None);
    let mut row = |gutter: &str, number: &str, words: &str| {
        let row = format!("  {gutter:0$} {number:>digits$}  {words}", BAR_WIDTH + 6);
        out.extend([row.trim_end(), "\n"]);
    };
    for index in shown {
        let (line, bar) = (&listing.code[index], listing.bars.get(&index));
        match last.replace(index) {
            Some(last) if listing.code[last].file == line.file && last + 1 == index => {}
            Some(last) if listing.code[last].file == line.file => row("", "…", ""),
            _ => row("", "", &format!("── {} ──", text::line(&line.file))),
        }
        let code = text::shorten(&line.safe_text(), MAX_CODE_COLUMNS);
        row(&bar.map(gutter).unwrap_or_default(), &line.number.to_string(), &code);
        if let Some(bar) = bar.filter(|bar| bar.is_hot() && !bar.remark.is_empty()) {
            let indent = " ".repeat(code.len() - code.trim_start_matches(' ').len());
            row("", "", &format!("{indent}└ {}", text::line(&bar.remark)));
        }
    }
    out
}

fn gutter(bar: &LineBar) -> String {
    format!("{:>5} {}", units::percent(bar.share_with_calls), bar.symbols(BAR_WIDTH))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::listing::CodeLine;

    #[test]
    fn hot_lines_come_with_their_neighbours_files_and_remarks() {
        let line = |number| CodeLine {
            file: if number < 9 { "k.cl" } else { "a\x1b.h" }.into(),
            number,
            text: format!("\tcode {number}\x1b[2J"),
        };
        let bar = |share, share_with_calls, remark: &str| LineBar {
            share,
            share_with_calls,
            remark: remark.into(),
        };
        let bars = [(0, bar(0.2, 1.0, "")), (3, bar(0.001, 0.001, "")), (8, bar(0.8, 0.8, "why"))];
        let listing = Listing { code: (1..=9).map(line).collect(), bars: bars.into() };
        let expected = [
            "                      ── k.cl ──",
            "   100% ■■□□□□□□□□ 1      code 1?[2J",
            "                   2      code 2?[2J",
            "                   …",
            "                   8      code 8?[2J",
            "                      ── a?.h ──",
            "    80% ■■■■■■■■   9      code 9?[2J",
            "                          └ why",
        ];
        assert_eq!(Vec::from_iter(render(&listing).lines()), expected);
    }
}
