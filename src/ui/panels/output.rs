//! What the traced program has printed.

use crate::model::ProgramOutput;
use crate::ui::keys::Motion;
use crate::ui::page::ListState;
use crate::ui::prelude::*;
use crate::ui::widgets::border;

pub fn open() -> Box<dyn ScreenPage> {
    Box::new(OutputPanel::default())
}

#[derive(Default)]
struct OutputPanel {
    state: ListState,
    /// The line numbers that pass the filter, counted from the program's first line.
    listed: Vec<u64>,
    /// The number of the bottom line. `None` follows the newest output.
    anchor: Option<u64>,
    /// How many lines the last frame showed.
    shown: usize,
}

fn numbered(program_output: &ProgramOutput) -> impl Iterator<Item = (u64, &String)> {
    let unfinished = Some(&program_output.unfinished_line).filter(|line| !line.is_empty());
    let number = |(index, line)| (program_output.earlier_lines.saturating_add(index), line);
    (0..).zip(program_output.lines.iter().chain(unfinished)).map(number)
}

fn line(program_output: &ProgramOutput, number: u64) -> &str {
    let index = (number - program_output.earlier_lines) as usize;
    program_output.lines.get(index).unwrap_or(&program_output.unfinished_line)
}

impl OutputPanel {
    /// How many of `listed` are at or above the bottom row.
    fn end(&self) -> usize {
        let above = |anchor| self.listed.partition_point(|&number| number <= anchor);
        self.anchor.map_or(self.listed.len(), above)
    }

    /// The rows that end at the anchor, and the range of `listed` that they cover.
    fn rows(&self, program_output: &ProgramOutput, area: Rect) -> (Vec<String>, usize, usize) {
        let wrapped = |index: usize| match prose::wrap(
            line(program_output, self.listed[index]),
            area.width,
        ) {
            rows if rows.is_empty() => vec![String::new()],
            rows => rows,
        };
        let (mut rows, height) = (Vec::new(), usize::from(area.height));
        let (mut start, mut end) = (self.end(), self.end());
        while rows.len() < height && start > 0 {
            start -= 1;
            rows.splice(..0, wrapped(start));
        }
        rows.drain(..rows.len().saturating_sub(height));
        while rows.len() < height && end < self.listed.len() {
            rows.extend(wrapped(end));
            end += 1;
        }
        (rows, start, end)
    }

    fn border(&self, canvas: &Canvas, program_output: &ProgramOutput) -> Border {
        let lines = |count| units::plural(count, "line", "lines");
        let all = numbered(program_output).last().map_or(0, |(number, _)| number.saturating_add(1));
        let earlier = match program_output.earlier_lines {
            0 => String::new(),
            count => format!("{} before these will be kept on quitting", lines(count)),
        };
        Border::new(StyleRole::Border, "Output")
            .summary(canvas.styles.span(StyleRole::Dim, lines(all)))
            .top_right(if self.anchor.is_some() { "press End to follow" } else { "following" })
            .bottom_right(earlier)
    }
}

impl ScreenPage for OutputPanel {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![self]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let (snapshot, styles) = (canvas.snapshot, canvas.styles);
        let Some(program_output) = &snapshot.output else {
            let inside = Border::new(StyleRole::Border, "Output").draw_for_list(
                &mut self.state,
                canvas,
                area,
            );
            let note = "`cltop run -- ./program` shows here what the program prints.";
            return prose::note(canvas, inside, note);
        };
        let inside =
            self.border(canvas, program_output).draw_for_list(&mut self.state, canvas, area);
        if self.listed.is_empty() {
            let note = match self.state.filter.is_empty() {
                true => "The program has printed nothing.",
                false => "Nothing matches. Esc clears the filter.",
            };
            return prose::note(canvas, inside, note);
        }
        let (rows, start, end) = self.rows(program_output, inside);
        self.shown = end - start;
        if self.anchor.is_some() && end > 0 {
            self.anchor = Some(self.listed[end - 1]);
        }
        canvas.lines(
            inside,
            rows.into_iter().map(|row| Line::from(styles.span(StyleRole::Text, row))),
        );
        border::scrollbar(canvas, inside, start, self.shown, self.listed.len());
    }
}

impl List for OutputPanel {
    fn state(&mut self) -> &mut ListState {
        &mut self.state
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        let lines = snapshot.output.iter().flat_map(numbered);
        let accepted = lines.filter(|(_, line)| self.state.filter.accepts(line));
        self.listed = accepted.map(|(number, _)| number).collect();
    }

    fn move_cursor(&mut self, motion: Motion, _: &Snapshot) {
        let last = self.listed.len().saturating_sub(1);
        let bottom = motion.apply(self.end().saturating_sub(1), last, self.shown);
        self.anchor = (bottom < last).then(|| self.listed[bottom]);
    }

    fn supports(&self, action: Action, snapshot: &Snapshot) -> bool {
        match action {
            Action::Move(_) => self.listed.len() > self.shown,
            _ => action == Action::Filter && snapshot.output.is_some(),
        }
    }
}
