//! Source code with a share of some cost on its lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use unicode_width::UnicodeWidthChar;

use crate::model::text;

const TAB_COLUMNS: usize = 4;
/// Generated code can have megabytes on one line.
const MAX_SHOWN_CHARS: usize = 2000;
/// A line with less is not worth a visit.
const HOT_SHARE: f64 = 0.01;

#[derive(Debug, Clone, PartialEq)]
pub struct CodeLine {
    /// With `number`, what a compiler would call the line, after `#line`.
    pub file: Arc<str>,
    pub number: u32,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct LineBar {
    pub share: f64,
    /// With the functions that the line calls.
    pub share_with_calls: f64,
    /// Why, in a few words. It may be empty.
    pub remark: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    /// Every file, one after the other.
    pub code: Arc<[CodeLine]>,
    /// By index in `code`.
    pub bars: BTreeMap<usize, LineBar>,
}

impl CodeLine {
    /// Such as `blur.cl:12`. A `#line` may give a long path from the program's build.
    pub fn label(&self) -> String {
        format!("{}:{}", self.file.rsplit('/').next().unwrap_or_default(), self.number)
    }

    /// Without tabs or controls, and of bounded length.
    pub fn safe_text(&self) -> String {
        let (mut safe, mut columns) = (String::new(), 0);
        let mut symbols = self.text.trim_end().chars();
        for symbol in symbols.by_ref().take(MAX_SHOWN_CHARS) {
            let count = if symbol == '\t' { TAB_COLUMNS - columns % TAB_COLUMNS } else { 1 };
            let symbol = text::safe(symbol);
            safe.extend(std::iter::repeat_n(symbol, count));
            columns += count * symbol.width().unwrap_or(0);
        }
        safe.extend(symbols.next().map(|_| '…'));
        safe
    }
}

impl LineBar {
    /// `■` for the line's own share and `□` for its calls', in at most `width` cells.
    pub fn symbols(&self, width: usize) -> String {
        let cells = |share: f64| ((share * width as f64).round() as usize).min(width);
        match (cells(self.share), cells(self.share_with_calls)) {
            (_, 0) if self.is_hot() => "▪".to_owned(),
            (own, all) => "■".repeat(own) + &"□".repeat(all.saturating_sub(own)),
        }
    }

    pub fn is_mostly_calls(&self) -> bool {
        self.share * 2.0 < self.share_with_calls
    }

    pub fn is_hot(&self) -> bool {
        self.share_with_calls >= HOT_SHARE
    }
}

impl Listing {
    /// The indices of the hot lines: first by their own cost, and then those that only call.
    pub fn hot_lines(&self) -> Vec<usize> {
        let rank = |bar: &LineBar| match bar.share >= HOT_SHARE {
            true => 1.0 + bar.share,
            false => bar.share_with_calls,
        };
        let mut hot = Vec::from_iter(self.bars.iter().filter(|(_, bar)| bar.is_hot()));
        hot.sort_by(|(_, one), (_, other)| rank(other).total_cmp(&rank(one)));
        hot.into_iter().map(|(&index, _)| index).collect()
    }
}
