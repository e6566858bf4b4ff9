//! Labelled fields and text under headings, in a scrollable box that can be filtered.

use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::border::{self, Border};
use super::prose;
use crate::model::Snapshot;
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Action, Motion};
use crate::ui::page::{List, ListState};
use crate::ui::styles::StyleRole;

#[derive(Debug, PartialEq)]
enum TextItem {
    Heading(String),
    /// A search also finds it by its `alias`.
    Field {
        label: String,
        value: String,
        role: StyleRole,
        alias: String,
    },
    Text(StyleRole, String),
    /// A line of source, and its number.
    Code(String, String),
}

/// The headings, fields and text that a text view shows.
#[derive(Debug, Default, PartialEq)]
pub struct TextContent {
    items: Vec<TextItem>,
    has_stacks: bool,
    shows_whole_stacks: bool,
}

impl TextContent {
    /// Notes that a call stack follows, and says whether all its frames are wanted.
    pub fn begin_stack(&mut self) -> bool {
        self.has_stacks = true;
        self.shows_whole_stacks
    }

    /// A heading with nothing under it is not shown.
    pub fn heading(&mut self, heading: impl Into<String>) {
        self.items.push(TextItem::Heading(heading.into()));
    }

    pub fn field(&mut self, label: impl Into<String>, value: impl Into<String>) {
        self.styled_field(StyleRole::Text, label, value);
    }

    pub fn styled_field(
        &mut self,
        role: StyleRole,
        label: impl Into<String>,
        value: impl Into<String>,
    ) {
        let (label, value) = (label.into(), value.into());
        self.items.push(TextItem::Field { label, value, role, alias: String::new() });
    }

    pub fn aliased_field(&mut self, label: &str, value: &str, alias: &str) {
        let [label, value, alias] = [label, value, alias].map(str::to_owned);
        self.items.push(TextItem::Field { label, value, role: StyleRole::Text, alias });
    }

    pub fn listing(&mut self, source: &str, first_line: usize) {
        let digits = (first_line + source.lines().count()).to_string().len();
        let code = |(line, number): (&str, usize)| {
            TextItem::Code(format!("{number:>digits$}"), line.replace('\t', "    "))
        };
        self.items.extend(source.lines().zip(first_line..).map(code));
    }

    pub fn text(&mut self, role: StyleRole, text: &str) {
        self.items
            .extend(text.lines().map(|line| TextItem::Text(role, line.replace('\t', "    "))));
    }
}

/// One row of the screen: a label, and the text beside it.
#[derive(Default)]
struct WrappedRow {
    label: String,
    text: Option<(StyleRole, String)>,
}

type ContentBuilder = Box<dyn Fn(&mut TextContent, &Snapshot)>;

pub struct TextView {
    build: ContentBuilder,
    state: ListState,
    content: TextContent,
    /// The content as it was last wrapped, and for what width and filter.
    rows: Vec<WrappedRow>,
    wrapped_for: Option<(u16, String)>,
    offset: usize,
    page: usize,
}

impl TextView {
    /// A wide box flows its rows into columns of at least this width.
    const COLUMN_WIDTH: u16 = 76;
    const GUTTER: u16 = 3;

    pub fn new(build: impl Fn(&mut TextContent, &Snapshot) + 'static) -> Self {
        Self {
            build: Box::new(build),
            state: ListState::default(),
            content: TextContent::default(),
            rows: Vec::new(),
            wrapped_for: None,
            offset: 0,
            page: 0,
        }
    }

    /// Replaces the content. The filter is kept.
    pub fn set_content(
        &mut self,
        build: impl Fn(&mut TextContent, &Snapshot) + 'static,
        snapshot: &Snapshot,
    ) {
        self.build = Box::new(build);
        self.refresh(snapshot);
    }

    /// The height that shows all content in a box of this width, including the border.
    pub fn height(&mut self, box_width: u16) -> u16 {
        self.wrap(box_width.saturating_sub(4));
        (self.rows.len() + 2).try_into().unwrap_or(u16::MAX)
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, border: Border) {
        let styles = canvas.styles;
        let inside = border.draw_for_list(&mut self.state, canvas, area);
        if inside.is_empty() {
            return;
        }
        let columns = (inside.width / Self::COLUMN_WIDTH).max(1);
        let width = (inside.width + Self::GUTTER) / columns - Self::GUTTER;
        self.wrap(width);
        if self.rows.is_empty() && !self.state.filter.is_empty() {
            return prose::note(canvas, inside, "Nothing matches. Esc clears the filter.");
        }
        self.page = usize::from(inside.height * columns);
        self.offset = self.offset.min(self.last_offset());
        let column = |index| Rect { x: inside.x + index * (width + Self::GUTTER), width, ..inside };
        let first = Rect { height: self.first_column_height(inside.height, columns), ..column(0) };
        let areas = first.rows().chain((1..columns).flat_map(|index| column(index).rows()));
        for (area, WrappedRow { label, text }) in areas.zip(&self.rows[self.offset..]) {
            let line = match text {
                None => Line::from(styles.span(StyleRole::Accent, label.clone())),
                Some((role, text)) => vec![
                    styles.span(StyleRole::Dim, label.clone()),
                    styles.span(*role, text.clone()),
                ]
                .into(),
            };
            canvas.line(area, line);
        }
        border::scrollbar(canvas, inside, self.offset, self.page, self.rows.len());
    }

    /// Where all rows fit, the first column ends between two sections, and as evenly as it can.
    fn first_column_height(&self, height: u16, columns: u16) -> u16 {
        let rest = usize::from(height * (columns - 1));
        let starts_section =
            |&index: &usize| self.rows[index].text.is_none() && !self.rows[index].label.is_empty();
        let fitting = self.rows.len().saturating_sub(rest).max(1)
            ..self.rows.len().min(usize::from(height) + 1);
        let even = self.rows.len() / usize::from(columns);
        fitting
            .filter(starts_section)
            .min_by_key(|index| index.abs_diff(even))
            .map_or(height, |index| index as u16)
    }

    fn last_offset(&self) -> usize {
        self.rows.len().saturating_sub(self.page)
    }

    fn wrap(&mut self, width: u16) {
        let wanted = (width, self.state.filter.typed().to_owned());
        match self.wrapped_for.replace(wanted.clone()) {
            Some(before) if before == wanted => return,
            Some((_, filter)) if filter != wanted.1 => self.offset = 0,
            _ => {}
        }
        let label_widths = self.content.items.iter().map(|item| match item {
            TextItem::Field { label, .. } => label.width() + 2,
            _ => 0,
        });
        let label_width = label_widths.max().unwrap_or(0).min(usize::from(width / 2)) as u16;
        self.rows.clear();
        let (mut heading, mut is_heading_due) = ("", false);
        for item in &self.content.items {
            let (label, text, role, alias) = match item {
                TextItem::Heading(text) => {
                    (heading, is_heading_due) = (text, true);
                    continue;
                }
                TextItem::Field { label, value, role, alias } => (&**label, value, *role, &**alias),
                TextItem::Text(role, text) => ("", text, *role, ""),
                TextItem::Code(number, text) => (&**number, text, StyleRole::Text, ""),
            };
            if !self.state.filter.accepts(&format!("{heading} {label} {text} {alias}")) {
                continue;
            }
            if std::mem::take(&mut is_heading_due) {
                self.rows.extend((!self.rows.is_empty()).then(WrappedRow::default));
                self.rows.push(WrappedRow { label: heading.to_owned(), text: None });
            }
            let indent = match item {
                TextItem::Field { .. } => label_width,
                TextItem::Code(number, _) => number.len() as u16 + 2,
                _ => 0,
            };
            let labels = prose::wrap(label, indent.saturating_sub(2));
            let texts = prose::wrap(text, width.saturating_sub(indent));
            for index in 0..labels.len().max(texts.len()).max(1) {
                let [label, text] =
                    [&labels, &texts].map(|rows| rows.get(index).map_or("", |row| row));
                let padding = " ".repeat(usize::from(indent).saturating_sub(label.width()));
                let label = format!("{label}{padding}");
                self.rows.push(WrappedRow { label, text: Some((role, text.to_owned())) });
            }
        }
    }
}

impl List for TextView {
    fn state(&mut self) -> &mut ListState {
        &mut self.state
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        let shows_whole_stacks = self.state.shows_whole_stacks;
        let mut content = TextContent { shows_whole_stacks, ..TextContent::default() };
        (self.build)(&mut content, snapshot);
        self.state.has_stacks = content.has_stacks;
        if content != self.content {
            self.content = content;
            // An impossible width makes the next draw wrap again without resetting the scroll
            // position.
            self.wrapped_for.iter_mut().for_each(|(width, _)| *width = u16::MAX);
        }
    }

    fn move_cursor(&mut self, motion: Motion, _: &Snapshot) {
        self.offset = motion.apply(self.offset, self.last_offset(), self.page);
    }

    fn supports(&self, action: Action, _: &Snapshot) -> bool {
        match action {
            Action::Move(_) => self.last_offset() > 0,
            _ => action == Action::Filter,
        }
    }
}
