//! Facts and text under headings, in a box that scrolls and can be searched.

use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::frame::{self, Frame};
use super::prose;
use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Action, Motion};
use crate::ui::look::Role;
use crate::ui::page::{List, Pane};

#[derive(Debug, PartialEq)]
enum Entry {
    Heading(String),
    /// A search also finds it by its `alias`.
    Fact {
        label: String,
        value: String,
        role: Role,
        alias: String,
    },
    Text(Role, String),
    /// A line of source, and its number.
    Code(String, String),
}

/// What a document says.
#[derive(Debug, Default, PartialEq)]
pub struct Content(Vec<Entry>);

impl Content {
    /// A heading with nothing under it is not shown.
    pub fn heading(&mut self, heading: impl Into<String>) {
        self.0.push(Entry::Heading(heading.into()));
    }

    pub fn fact(&mut self, label: impl Into<String>, value: impl Into<String>) {
        self.marked_fact(Role::Text, label, value);
    }

    pub fn marked_fact(&mut self, role: Role, label: impl Into<String>, value: impl Into<String>) {
        let (label, value) = (label.into(), value.into());
        self.0.push(Entry::Fact { label, value, role, alias: String::new() });
    }

    pub fn aliased_fact(&mut self, label: &str, value: &str, alias: &str) {
        let [label, value, alias] = [label, value, alias].map(str::to_owned);
        self.0.push(Entry::Fact { label, value, role: Role::Text, alias });
    }

    pub fn listing(&mut self, source: &str, first_line: usize) {
        let digits = (first_line + source.lines().count()).to_string().len();
        let code = |(line, number): (&str, usize)| {
            Entry::Code(format!("{number:>digits$}"), line.replace('\t', "    "))
        };
        self.0.extend(source.lines().zip(first_line..).map(code));
    }

    pub fn text(&mut self, role: Role, text: &str) {
        self.0.extend(text.lines().map(|line| Entry::Text(role, line.replace('\t', "    "))));
    }
}

/// One row of the screen: a label, and the text beside it.
#[derive(Default)]
struct Row {
    label: String,
    text: Option<(Role, String)>,
}

type Author = Box<dyn Fn(&mut Content, &Snapshot)>;

pub struct Document {
    author: Author,
    pane: Pane,
    content: Content,
    /// The content as it was last wrapped, and for what width and filter.
    rows: Vec<Row>,
    wrapped_for: Option<(u16, String)>,
    offset: usize,
    page: usize,
}

impl Document {
    /// A wide box flows its rows into columns of at least this width.
    const COLUMN_WIDTH: u16 = 76;
    const GUTTER: u16 = 3;

    pub fn new(author: impl Fn(&mut Content, &Snapshot) + 'static) -> Self {
        Self {
            author: Box::new(author),
            pane: Pane::default(),
            content: Content::default(),
            rows: Vec::new(),
            wrapped_for: None,
            offset: 0,
            page: 0,
        }
    }

    /// Gives it another subject. The filter stays.
    pub fn rewrite(
        &mut self,
        author: impl Fn(&mut Content, &Snapshot) + 'static,
        snapshot: &Snapshot,
    ) {
        self.author = Box::new(author);
        self.refresh(snapshot);
    }

    /// The rows that it needs in a frame of this width, the frame's own included.
    pub fn height(&mut self, frame_width: u16) -> u16 {
        self.wrap(frame_width.saturating_sub(4));
        (self.rows.len() + 2).try_into().unwrap_or(u16::MAX)
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, frame: Frame) {
        let look = canvas.look;
        let inside = frame.draw_for(&mut self.pane, canvas, area);
        if inside.is_empty() {
            return;
        }
        let columns = (inside.width / Self::COLUMN_WIDTH).max(1);
        let width = (inside.width + Self::GUTTER) / columns - Self::GUTTER;
        self.wrap(width);
        if self.rows.is_empty() && !self.pane.filter.is_empty() {
            return prose::note(canvas, inside, "Nothing matches. Esc clears the filter.");
        }
        self.page = usize::from(inside.height * columns);
        self.offset = self.offset.min(self.last_offset());
        let column = |at| Rect { x: inside.x + at * (width + Self::GUTTER), width, ..inside };
        let first = Rect { height: self.first_column_height(inside.height, columns), ..column(0) };
        let places = first.rows().chain((1..columns).flat_map(|at| column(at).rows()));
        for (place, Row { label, text }) in places.zip(&self.rows[self.offset..]) {
            let line = match text {
                None => Line::from(look.ink(Role::Accent, label.clone())),
                Some((role, text)) => {
                    vec![look.ink(Role::Dim, label.clone()), look.ink(*role, text.clone())].into()
                }
            };
            canvas.line(place, line);
        }
        frame::scrollbar(canvas, inside, self.offset, self.page, self.rows.len());
    }

    /// Where all rows fit, the first column ends between two sections, and as evenly as it can.
    fn first_column_height(&self, height: u16, columns: u16) -> u16 {
        let rest = usize::from(height * (columns - 1));
        let starts_section =
            |&at: &usize| self.rows[at].text.is_none() && !self.rows[at].label.is_empty();
        let fitting = self.rows.len().saturating_sub(rest).max(1)
            ..self.rows.len().min(usize::from(height) + 1);
        let even = self.rows.len() / usize::from(columns);
        fitting
            .filter(starts_section)
            .min_by_key(|at| at.abs_diff(even))
            .map_or(height, |at| at as u16)
    }

    fn last_offset(&self) -> usize {
        self.rows.len().saturating_sub(self.page)
    }

    fn wrap(&mut self, width: u16) {
        let wanted = (width, self.pane.filter.typed().to_owned());
        match self.wrapped_for.replace(wanted.clone()) {
            Some(before) if before == wanted => return,
            Some((_, filter)) if filter != wanted.1 => self.offset = 0,
            _ => {}
        }
        let label_widths = self.content.0.iter().map(|entry| match entry {
            Entry::Fact { label, .. } => label.width() + 2,
            _ => 0,
        });
        let label_width = label_widths.max().unwrap_or(0).min(usize::from(width / 2)) as u16;
        self.rows.clear();
        let (mut heading, mut is_heading_due) = ("", false);
        for entry in &self.content.0 {
            let (label, text, role, alias) = match entry {
                Entry::Heading(text) => {
                    (heading, is_heading_due) = (text, true);
                    continue;
                }
                Entry::Fact { label, value, role, alias } => (&**label, value, *role, &**alias),
                Entry::Text(role, text) => ("", text, *role, ""),
                Entry::Code(number, text) => (&**number, text, Role::Text, ""),
            };
            if !self.pane.filter.accepts(&format!("{heading} {label} {text} {alias}")) {
                continue;
            }
            if std::mem::take(&mut is_heading_due) {
                self.rows.extend((!self.rows.is_empty()).then(Row::default));
                self.rows.push(Row { label: heading.to_owned(), text: None });
            }
            let indent = match entry {
                Entry::Fact { .. } => label_width,
                Entry::Code(number, _) => number.len() as u16 + 2,
                _ => 0,
            };
            let labels = prose::wrap(label, indent.saturating_sub(2));
            let texts = prose::wrap(text, width.saturating_sub(indent));
            for at in 0..labels.len().max(texts.len()).max(1) {
                let [label, text] =
                    [&labels, &texts].map(|rows| rows.get(at).map_or("", |row| row));
                let padding = " ".repeat(usize::from(indent).saturating_sub(label.width()));
                let label = format!("{label}{padding}");
                self.rows.push(Row { label, text: Some((role, text.to_owned())) });
            }
        }
    }
}

impl List for Document {
    fn pane(&mut self) -> &mut Pane {
        &mut self.pane
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        let mut content = Content::default();
        (self.author)(&mut content, snapshot);
        if content != self.content {
            self.content = content;
            // No row is this wide, so the next frame wraps again and keeps its place.
            self.wrapped_for.iter_mut().for_each(|(width, _)| *width = u16::MAX);
        }
    }

    fn go(&mut self, motion: Motion, _: &Snapshot) {
        self.offset = motion.apply(self.offset, self.last_offset(), self.page);
    }

    fn offers(&self, action: Action, _: &Snapshot) -> bool {
        match action {
            Action::Move(_) => self.last_offset() > 0,
            _ => action == Action::Filter,
        }
    }
}
