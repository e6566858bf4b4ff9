//! The colours and textures of spans.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

use ratatui::style::Style;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::model::{KernelVariant, Span, SpanKind};
use crate::ui::prelude::*;

/// As many as the built-in themes have.
const COLORS: usize = 7;
/// Neighbours are looked for in this many of each lane's latest spans.
const SPANS_SEARCHED: usize = 256;
const LANES_SEARCHED: usize = 16;

pub const ESTIMATED: char = '▒';

type KernelKey = (Arc<str>, KernelVariant);

/// The kernels that take the most time each have a colour of their own. The others get one that
/// their neighbours lack, by greedy graph colouring.
#[derive(Default, Clone)]
pub struct Palette {
    /// By colour. A kernel keeps its colour while it stays among them.
    hottest: [Option<KernelKey>; COLORS],
    colors: FxHashMap<KernelKey, usize>,
}

impl Palette {
    pub fn refresh(&mut self, snapshot: &Snapshot) {
        let mut kernels: Vec<_> = snapshot.kernels.iter().collect();
        if kernels.len() > COLORS {
            kernels.select_nth_unstable_by_key(COLORS, |kernel| Reverse(kernel.steady_total_ns()));
            kernels.truncate(COLORS);
        }
        kernels.sort_by_key(|kernel| Reverse(kernel.steady_total_ns()));
        let hottest: Vec<KernelKey> =
            kernels.iter().map(|kernel| (kernel.name.as_str().into(), kernel.variant)).collect();
        self.hottest.iter_mut().for_each(|slot| _ = slot.take_if(|key| !hottest.contains(key)));
        for kernel in hottest {
            if !self.hottest.iter().flatten().any(|key| *key == kernel)
                && let Some(free) = self.hottest.iter_mut().find(|slot| slot.is_none())
            {
                *free = Some(kernel);
            }
        }
        let colored =
            self.hottest.iter().zip(0..).filter_map(|(slot, color)| Some((slot.clone()?, color)));
        self.colors = colored.collect();
        for (kernel, neighbours) in neighbours(snapshot) {
            let taken: Vec<_> =
                neighbours.iter().filter_map(|key| self.colors.get(key).copied()).collect();
            let first = default_color(&kernel.0);
            let free = (first..first + COLORS)
                .map(|color| color % COLORS)
                .find(|color| !taken.contains(color));
            self.colors.entry(kernel).or_insert(free.unwrap_or(first));
        }
    }

    /// Each kind has a texture as well as a colour.
    pub fn style(&self, styles: &Styles, span: &Span) -> (char, Style) {
        let style = match span.subject() {
            SpanKind::Kernel => {
                let color = self.colors.get(&(span.name.clone(), span.variant)).copied();
                styles.series(color.unwrap_or_else(|| default_color(&span.name)))
            }
            SpanKind::Transfer => styles.style(StyleRole::Submitted),
            SpanKind::Build => styles.style(StyleRole::Queued),
            SpanKind::Wait => styles.style(StyleRole::Wake),
            SpanKind::Untimed => styles.style(StyleRole::Dim),
        };
        (texture(span.kind), style)
    }
}

fn texture(kind: SpanKind) -> char {
    match kind {
        SpanKind::Kernel => '█',
        SpanKind::Transfer => '▓',
        SpanKind::Build => '▚',
        SpanKind::Wait => '░',
        SpanKind::Untimed => ESTIMATED,
    }
}

fn default_color(name: &str) -> usize {
    FxBuildHasher.hash_one(name) as usize % COLORS
}

/// The kernels that ran just before or after each kernel, in the order of their names.
fn neighbours(snapshot: &Snapshot) -> std::collections::BTreeMap<KernelKey, Vec<KernelKey>> {
    let mut all = std::collections::BTreeMap::<_, Vec<_>>::new();
    for lane in snapshot.timeline.iter().rev().take(LANES_SEARCHED) {
        let latest = lane.spans.iter().rev().take(SPANS_SEARCHED);
        let kernels = latest.filter(|span| span.subject() == SpanKind::Kernel);
        let keys: Vec<KernelKey> = kernels.map(|span| (span.name.clone(), span.variant)).collect();
        for pair in keys.windows(2) {
            all.entry(pair[0].clone()).or_default().push(pair[1].clone());
            all.entry(pair[1].clone()).or_default().push(pair[0].clone());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Kernel, Lane};

    #[test]
    fn each_kind_has_a_texture_of_its_own_in_ascii_too() {
        use SpanKind::{Build, Kernel, Transfer, Untimed, Wait};
        let textures = String::from_iter([Kernel, Transfer, Untimed, Wait, Build].map(texture));
        let mut buffer = ratatui::buffer::Buffer::with_lines([textures]);
        crate::ui::ascii::convert(&mut buffer);
        let symbols =
            std::collections::BTreeSet::from_iter(buffer.content.iter().map(|cell| cell.symbol()));
        assert!(symbols.len() == 5 && !symbols.contains("?"), "{symbols:?}");
    }

    #[test]
    fn hot_kernels_and_neighbours_differ_and_a_change_of_rank_changes_no_colour() {
        let names: Vec<_> = (0..30).map(|number| format!("k{number}")).collect();
        let kernel = |(name, ns): (&String, u64)| Kernel {
            name: name.clone(),
            total_ns: Some(ns),
            ..Kernel::default()
        };
        let span = |name: &String| Span { name: name.as_str().into(), ..Span::default() };
        let lane =
            Lane { spans: names.iter().cycle().take(90).map(span).collect(), ..Lane::default() };
        let kernels = names.iter().zip(0..).map(kernel).collect();
        let mut snapshot = Snapshot { kernels, timeline: vec![lane], ..Snapshot::default() };
        let mut palette = Palette::default();
        let mut colors = |snapshot: &Snapshot| {
            palette.refresh(snapshot);
            let color =
                |name: &String| palette.colors[&(name.as_str().into(), KernelVariant::FIRST)];
            names.iter().map(color).collect::<Vec<_>>()
        };
        let before = colors(&snapshot);
        assert_eq!(before[23..], [6, 5, 4, 3, 2, 1, 0]);
        assert!((0..30).all(|at| before[at] != before[(at + 1) % 30]), "{before:?}");
        snapshot.kernels[25].total_ns = Some(99);
        assert_eq!(colors(&snapshot), before);
    }
}
