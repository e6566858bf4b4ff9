//! The tables of the Steps view.

use std::cmp::Reverse;

use ratatui::text::Span as Text;

use super::palette::Palette;
use crate::model::{Loop, Process, ProcessId, SlowStep, Span, StepCommand};
use crate::report::{process, steps};
use crate::ui::prelude::*;

#[derive(Clone)]
pub struct LoopRow {
    process: ProcessId,
    pub owner: String,
    pub found: Loop,
}

/// Every process's loops, the longest first.
#[derive(Default)]
pub struct LoopList(Vec<LoopRow>);

impl LoopList {
    pub fn are_several(&self) -> bool {
        self.0.len() > 1
    }
}

impl RowSource for LoopList {
    type Row = LoopRow;
    type Key = (ProcessId, u64);
    const SORTED_BY: Option<&str> = None;
    const EMPTY_MESSAGE: &str = "No sequence of commands repeats. `cltop run --step KERNEL` begins a step at each launch of \
         that kernel.";
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::left("MARKED BY", 16, |cell| cell.text(cell.row.found.marker_text())).max_width(50),
        Column::<Self>::left("PROCESS", 11, |cell| cell.dim(&cell.row.owner)).max_width(24).optional(2),
        Column::<Self>::right("BEGAN", 8, |cell| cell.text(units::duration(cell.row.found.after_ns))).optional(1),
        Column::<Self>::right("STEPS", 9, |cell| cell.text(units::grouped(cell.row.found.steps))),
        Column::<Self>::right("PER STEP", 8, |cell| cell.text(steps::time(&cell.row.found, Some(cell.row.found.step_ns)))),
        Column::<Self>::right("TOTAL", 8, |cell| cell.text(units::duration(cell.row.found.total_ns))),
    ];

    fn rows<'a>(&'a self, _: &'a Snapshot) -> &'a [LoopRow] {
        &self.0
    }

    fn key(&self, row: &LoopRow) -> Self::Key {
        (row.process, row.found.after_ns)
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        let row = |process: &Process, found: &Loop| LoopRow {
            process: process.id,
            owner: process::label(process),
            found: found.clone(),
        };
        let processes = snapshot.processes.iter();
        self.0 = processes
            .flat_map(|process| process.loops.iter().map(move |found| row(process, found)))
            .collect();
        self.0.sort_by_key(|row| Reverse(row.found.total_ns));
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a LoopRow) -> bool {
        |row| filter.accepts(&format!("{} {}", row.found.marker_text(), row.owner))
    }
}

#[derive(Default)]
pub struct CommandList {
    pub palette: Palette,
    found: Loop,
    /// Each with its position in the step.
    rows: Vec<(u64, StepCommand)>,
}

impl CommandList {
    pub fn show(&mut self, found: &Loop) {
        self.found.clone_from(found);
        self.rows = (1..).zip(found.commands.iter().cloned()).collect();
    }
}

impl RowSource for CommandList {
    type Row = (u64, StepCommand);
    type Key = u64;
    const SORTED_BY: Option<&str> = Some("#");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("#", 3, |cell| cell.dim(cell.row.0.to_string()))
            .sortable(|row, _| SortKey::Descending(u64::MAX - row.0)),
        Column::<Self>::left("COMMAND", 20, command_name).max_width(40),
        Column::<Self>::left("ON", 7, |cell| cell.dim(steps::lane(&cell.row.1))).optional(1),
        Column::<Self>::right("PER STEP", 9, |cell| cell.text(steps::frequency(&cell.source.found, &cell.row.1))),
        Column::<Self>::right("GAP", 8, |cell| cell.dim(steps::gap(&cell.row.1)))
            .sortable(|row, _| SortKey::Descending(row.1.usual().gap_ns)),
        Column::<Self>::right("EACH", 8, |cell| cell.text(steps::each(&cell.row.1))),
        Column::<Self>::right("SHARE", 6, share).max_width(24).optional(2)
            .sortable(|row, _| SortKey::descending(row.1.typical.map_or(row.1.total_ns, |it| it.total_ns))),
    ];

    fn rows<'a>(&'a self, _: &'a Snapshot) -> &'a [Self::Row] {
        &self.rows
    }

    fn key(&self, row: &Self::Row) -> u64 {
        row.0
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Self::Row) -> bool {
        |(_, command)| filter.accepts(&format!("{} {}", steps::name(command), steps::lane(command)))
    }
}

fn command_name(cell: &CellContext<CommandList>) -> Line<'static> {
    let (_, command) = cell.row;
    let span = Span { kind: command.kind, name: command.name.clone(), ..Span::default() };
    let (texture, style) = cell.source.palette.style(cell.styles, &span);
    let name = steps::name(command);
    let mut line =
        if cell.source.found.is_occasional(command) { cell.dim(name) } else { cell.text(name) };
    line.spans.insert(0, Text::styled(format!("{texture} "), style));
    line
}

fn share(cell: &CellContext<CommandList>) -> Line<'static> {
    let share = cell.source.found.share(&cell.row.1);
    let mut line =
        bars::meter(cell.styles, GradientRole::Load, share, cell.width.saturating_sub(6));
    line.extend(cell.text(format!("{:>6}", units::or_unknown(share, units::percent))));
    line
}

#[derive(Default)]
pub struct SlowestList {
    pub found: Loop,
}

impl RowSource for SlowestList {
    type Row = SlowStep;
    type Key = u64;
    const SORTED_BY: Option<&str> = None;
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("STEP", 7, |cell| cell.text(units::grouped(cell.row.number))),
        Column::<Self>::right("BEGAN", 7, |cell| cell.dim(units::duration(cell.row.after_ns))).optional(1),
        Column::<Self>::right("TOOK", 8, |cell| cell.text(steps::time(&cell.source.found, Some(cell.row.duration_ns)))),
        Column::<Self>::right("COMMANDS", 8, |cell| cell.dim(units::grouped(cell.row.commands))).optional(2),
        Column::<Self>::left("LONGEST PART", 34, |cell| cell.text(units::or_unknown(steps::cause(&cell.source.found, cell.row), String::from))).max_width(70),
    ];

    fn rows<'a>(&'a self, _: &'a Snapshot) -> &'a [SlowStep] {
        &self.found.slowest
    }

    fn key(&self, step: &SlowStep) -> u64 {
        step.number
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a SlowStep) -> bool {
        |step| filter.accepts(&step.longest)
    }
}
