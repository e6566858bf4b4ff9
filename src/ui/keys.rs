//! The one table of key bindings. Dispatch, the footer and the help are all made from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    /// To the next or previous box of a panel.
    Focus(Step),
    Open,
    Back,
    Panel(Step),
    /// The panel with this digit.
    Show(char),
    Filter,
    Sort(Step),
    Reverse,
    ZoomIn,
    ZoomOut,
    Pause,
    Bench,
    FullBench,
    Save,
    Export,
    ResetStatistics,
    Theme,
    Redraw,
    Suspend,
    Help,
    Quit,
    Yes,
    No,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    Pages(isize),
    First,
    Last,
}

impl Motion {
    /// Where it leads from `from`, among the places `0..=last`.
    pub fn apply(self, from: usize, last: usize, page: usize) -> usize {
        match self {
            Self::Rows(rows) => from.saturating_add_signed(rows),
            Self::Pages(pages) => from.saturating_add_signed(pages * page.max(1) as isize),
            Self::First => 0,
            Self::Last => last,
        }
        .min(last)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Previous,
    Next,
}

impl Step {
    /// The neighbour of `current` among `choices`, around the ends. The first choice stands in for
    /// a `current` that is not among them.
    pub fn among(self, choices: &[usize], current: usize) -> Option<usize> {
        let offset = match self {
            Self::Previous => choices.len().checked_sub(1)?,
            Self::Next => 1,
        };
        let at = choices.iter().position(|&choice| choice == current);
        choices.get(at.map_or(0, |at| (at + offset) % choices.len())).copied()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Key {
    Plain(KeyCode),
    Control(char),
}

pub struct Binding {
    keys: &'static [(Key, Action)],
    /// The keys as the help writes them.
    pub label: &'static str,
    pub help: &'static str,
    pub hint: Option<Hint>,
}

/// A binding's place in the footer.
pub struct Hint {
    pub keys: &'static str,
    /// Without one, only a page that has a word of its own shows the hint.
    pub word: Option<&'static str>,
    /// A narrow footer drops the highest first.
    pub drop_order: u8,
}

impl Binding {
    /// What a click on its hint does.
    pub fn action(&self) -> Action {
        self.keys[0].1
    }

    const fn hinted(self, keys: &'static str, word: &'static str, drop_order: u8) -> Self {
        Self { hint: Some(Hint { keys, word: Some(word), drop_order }), ..self }
    }

    const fn hinted_by_pages(self, keys: &'static str, drop_order: u8) -> Self {
        Self { hint: Some(Hint { keys, word: None, drop_order }), ..self }
    }
}

const fn bind(label: &'static str, help: &'static str, keys: &'static [(Key, Action)]) -> Binding {
    Binding { keys, label, help, hint: None }
}

const fn letter(letter: char) -> Key {
    Key::Plain(KeyCode::Char(letter))
}

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = {
    use {Action::*, Key::*, KeyCode as Code, Motion::*, Step::*};
    &[
        bind("↑ ↓ k j", "Move by a row", &[
            (Plain(Code::Down), Move(Rows(1))), (letter('j'), Move(Rows(1))),
            (Plain(Code::Up), Move(Rows(-1))), (letter('k'), Move(Rows(-1))),
        ]).hinted("↑↓", "move", 7),
        bind("PgUp PgDn", "Move by a page", &[
            (Plain(Code::PageDown), Move(Pages(1))), (Plain(Code::PageUp), Move(Pages(-1))),
        ]).hinted_by_pages("pgup/dn", 2),
        bind("Home End g G", "Go to the first or last row", &[
            (Plain(Code::End), Move(Last)), (letter('G'), Move(Last)),
            (Plain(Code::Home), Move(First)), (letter('g'), Move(First)),
        ]).hinted_by_pages("end", 2),
        bind("← → h l", "Go to another box of the panel", &[
            (Plain(Code::Right), Focus(Next)), (letter('l'), Focus(Next)),
            (Plain(Code::Left), Focus(Previous)), (letter('h'), Focus(Previous)),
        ]).hinted("←→", "box", 4),
        bind("Enter", "Open the selected row", &[(Plain(Code::Enter), Open)])
            .hinted("enter", "open", 1),
        bind("Esc", "Clear the filter, or go back", &[(Plain(Code::Esc), Back)])
            .hinted("esc", "back", 1),
        bind("Tab Shift-Tab", "Next or previous panel; its digit goes straight to it", &[
            (Plain(Code::Tab), Panel(Next)), (Plain(Code::BackTab), Panel(Previous)),
        ]),
        bind("/", "Filter the rows by words", &[(letter('/'), Filter)]).hinted("/", "filter", 3),
        bind("< >", "Sort by another column", &[
            (letter('>'), Sort(Next)), (letter('<'), Sort(Previous)),
        ]).hinted("<>", "sort", 5),
        bind("I", "Reverse the order", &[(letter('I'), Reverse)]),
        bind("+ -", "Show less or more time in the charts", &[
            (letter('+'), ZoomIn), (letter('='), ZoomIn), (letter('-'), ZoomOut),
        ]).hinted("+-", "zoom", 8),
        bind("b", "Run the quick benchmarks, even on a busy device; or cancel", &[(letter('b'), Bench)])
            .hinted("b", "bench", 2),
        bind("B", "Run all benchmarks; or cancel", &[(letter('B'), FullBench)]).hinted_by_pages("B", 2),
        bind("s", "Save a snapshot as cltop-<time>.json", &[(letter('s'), Save)])
            .hinted("s", "save", 2),
        bind("e", "Export as CSV, a Chrome trace, histograms or text", &[(letter('e'), Export)])
            .hinted("e", "export", 7),
        bind("Space", "Pause the view; collecting goes on", &[(letter(' '), Pause)])
            .hinted("space", "pause", 6),
        bind("t", "Next theme", &[(letter('t'), Theme)]).hinted("t", "theme", 9),
        bind("Ctrl-R", "Reset the statistics", &[(Control('r'), ResetStatistics)]),
        bind("Ctrl-L", "Redraw the screen", &[(Control('l'), Redraw)]),
        bind("Ctrl-Z", "Suspend to the shell", &[(Control('z'), Suspend)]),
        bind("? F1", "This help", &[(letter('?'), Help), (Plain(Code::F(1)), Help)])
            .hinted("?", "help", 0),
        bind("q F10 Ctrl-C", "Quit", &[
            (letter('q'), Quit), (Plain(Code::F(10)), Quit), (Control('c'), Quit),
        ]).hinted("q", "quit", 0),
        bind("y n", "On quitting: end the traced program, or let it finish", &[
            (letter('y'), Yes), (letter('n'), No),
        ]),
    ]
};

pub fn action(event: KeyEvent) -> Option<Action> {
    let key = match event.code {
        _ if event.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(letter) if event.modifiers.contains(KeyModifiers::CONTROL) => {
            Key::Control(letter)
        }
        KeyCode::Char(digit @ '1'..='9') => return Some(Action::Show(digit)),
        code => Key::Plain(code),
    };
    let mut bound = BINDINGS.iter().flat_map(|binding| binding.keys);
    bound.find(|&&(bound, _)| bound == key).map(|&(_, action)| action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_is_bound_twice() {
        let keys: Vec<_> = BINDINGS.iter().flat_map(|binding| binding.keys).collect();
        for (at, (key, _)) in keys.iter().enumerate() {
            assert!(keys[..at].iter().all(|(earlier, _)| earlier != key), "{key:?}");
        }
    }

    #[test]
    fn the_manual_lists_every_binding() {
        let manual = include_str!("../../docs/usage.md");
        for Binding { label, .. } in BINDINGS {
            let keys: Vec<_> = label.split(' ').map(|key| format!("`{key}`")).collect();
            assert!(manual.contains(&format!("| {} |", keys.join(" "))), "{label}");
        }
    }
}
