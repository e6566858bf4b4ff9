//! Panel 3: kernels by their cost.

use std::rc::Rc;

use ratatui::layout::Rect;
use ratatui::text::Line;
use rustc_hash::FxHashMap;

use super::common::{count_in, device_rank, how_to_trace};
use super::kernel_detail;
use super::owners::Owners;
use crate::model::{DeviceId, EMPTY_KERNEL, Kernel, Nanos, ProcessId, Snapshot, add_known};
use crate::ui::baseline::{self, Baseline};
use crate::ui::canvas::Canvas;
use crate::ui::filter::Filter;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::{Cell, Column, Rank, Source, Table};
use crate::ui::widgets::{bars, history};
use crate::units;

struct Kernels(Table<KernelList>);

pub fn open() -> Box<dyn Page> {
    Box::new(Kernels(Table::default()))
}

impl Page for Kernels {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.0]
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.0.selected(snapshot).map(|kernel| kernel.device)
    }

    fn compare_with(&mut self, baseline: &Rc<Baseline>) {
        self.0.source.baseline = Some(Rc::clone(baseline));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let has_selection = self.0.selected(canvas.snapshot).is_some();
        let preview = Rows::between(7, (area.height / 3).clamp(8, 16));
        let [table, preview] =
            layout::stack(area, [Rows::exactly(8).growing(1), preview.only_if(has_selection)]);
        let frame = self.0.source.frame();
        self.0.draw(canvas, table, frame);
        if let Some(kernel) = self.0.selected(canvas.snapshot) {
            kernel_detail::draw_charts(
                canvas,
                preview,
                kernel,
                self.0.source.baseline_of(kernel).map(|old| &**old),
            );
        }
    }
}

#[derive(Default)]
pub struct KernelList {
    pub baseline: Option<Rc<Baseline>>,
    owners: Owners,
    has_several_devices: bool,
    launches: u64,
    total: Option<Nanos>,
    is_estimated: bool,
    was_reset: bool,
    has_untimed_worker: bool,
}

impl KernelList {
    fn baseline_of(&self, kernel: &Kernel) -> Option<&Rc<Baseline>> {
        self.baseline.as_ref().filter(|_| !self.owners.is_worker(kernel.process))
    }

    pub fn frame(&self) -> Frame {
        let compared =
            self.baseline.as_ref().map(|old| format!("CHANGE is of P50, since {}", old.name));
        let untimed =
            self.has_untimed_worker.then(|| "dashes: timed on the host, in Bench".to_owned());
        let frame = Frame::new(Role::KernelsBorder, "Kernels")
            .foot_corner(compared.or(untimed).unwrap_or_default());
        let total =
            units::estimate(units::or_unknown(self.total, units::duration), self.is_estimated);
        match self.launches {
            0 => frame,
            count => {
                let since = if self.was_reset { " since the reset" } else { "" };
                frame.summary(format!(
                    "{}{since}  {total}",
                    units::plural(count, "launch", "launches")
                ))
            }
        }
    }
}

impl Source for KernelList {
    type Row = Kernel;
    type Key = (String, DeviceId, ProcessId);
    const SORTED_BY: Option<&str> = Some("TOTAL");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::left("NAME", 20, name).up_to(44).ranked(|row, _| Rank::Text(&row.name)),
        Column::<Self>::left("PROCESS", 11, |cell| cell.dim(cell.source.owners.label(cell.row.process)))
            .up_to(20).optional(4).ranked(|row, list| Rank::Text(list.owners.label(row.process))),
        Column::<Self>::left("DEV", 3, |cell| cell.dim(cell.row.device.to_string()))
            .up_to(4).optional(3).ranked(|row, _| device_rank(row.device)),
        Column::<Self>::right("LAUNCHES", 10, |cell| cell.text(count_in(cell.row.launches, cell.width)))
            .up_to(11).optional(1).ranked(|row, _| Rank::Most(row.launches)),
        Column::<Self>::right("/s", 5, |cell| cell.known(cell.row.launches_per_second.latest(), units::count))
            .optional(6).ranked(|row, _| Rank::most_real(row.launches_per_second.latest())),
        Column::<Self>::right("TOTAL", 8, |cell| time(cell, cell.row.total_ns))
            .ranked(|row, _| Rank::most(row.total_ns)),
        Column::<Self>::right("SHARE", 10, share).up_to(26).optional(2),
        Column::<Self>::right("P50", 8, |cell| time(cell, cell.row.p50_ns))
            .ranked(|row, _| Rank::most(row.p50_ns)),
        Column::<Self>::right("CHANGE", 6, change)
            .ranked(|row, list| Rank::most_real(list.baseline_of(row).and_then(|old| old.rough_ratio(row)))),
        Column::<Self>::right("P90", 8, |cell| time(cell, cell.row.p90_ns))
            .optional(9).ranked(|row, _| Rank::most(row.p90_ns)),
        Column::<Self>::right("P99", 8, |cell| time(cell, cell.row.p99_ns))
            .optional(5).ranked(|row, _| Rank::most(row.p99_ns)),
        Column::<Self>::right("MAX", 8, |cell| time(cell, cell.row.max_ns))
            .optional(8).ranked(|row, _| Rank::most(row.max_ns)),
        Column::<Self>::right("LAST MINUTE", 12, |cell| {
            history::last_minute(cell.look, &cell.row.launches_per_second, cell.snapshot.now_ns, cell.width)
        }).up_to(40).optional(7),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Kernel] {
        &snapshot.kernels
    }

    fn key(&self, kernel: &Kernel) -> Self::Key {
        (kernel.name.clone(), kernel.device, kernel.process)
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        let (baseline, owners) = (self.baseline.take(), Owners::of(snapshot));
        *self =
            Self { baseline, owners, was_reset: snapshot.reset_ns.is_some(), ..Self::default() };
        for kernel in &snapshot.kernels {
            self.has_several_devices |= kernel.device != snapshot.kernels[0].device;
            self.has_untimed_worker |= kernel.timed == 0 && self.owners.is_worker(kernel.process);
            self.launches = self.launches.saturating_add(kernel.launches);
            self.total = add_known(self.total, kernel.total_ns);
            self.is_estimated |= kernel.is_estimated();
        }
    }

    fn is_pinned(&self, kernel: &Kernel) -> bool {
        kernel.name == EMPTY_KERNEL && self.owners.is_worker(kernel.process)
    }

    fn has_column(&self, title: &str) -> bool {
        match title {
            "PROCESS" => self.owners.have_own_commands(),
            "DEV" => self.has_several_devices,
            "CHANGE" => self.baseline.is_some(),
            _ => true,
        }
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Kernel) -> bool {
        let mut devices = FxHashMap::default();
        move |kernel| {
            let device = devices.entry(kernel.device).or_insert_with(|| kernel.device.to_string());
            filter.accepts_parts(&[&kernel.name, self.owners.label(kernel.process), device])
        }
    }

    fn how_to_fill(&self, snapshot: &Snapshot) -> &'static str {
        how_to_trace(snapshot)
    }

    fn when_empty(&self, _: &Snapshot) -> String {
        "No kernel has run.".to_owned()
    }

    fn open(&self, kernel: &Kernel) -> Option<Box<dyn Page>> {
        Some(kernel_detail::open(kernel, self.baseline_of(kernel).cloned()))
    }
}

fn name(cell: &Cell<KernelList>) -> Line<'static> {
    match cell.source.is_pinned(cell.row) {
        true => cell.ink(Role::Accent, format!("◆ {}", cell.row.name)),
        false => cell.text(&cell.row.name),
    }
}

fn time(cell: &Cell<KernelList>, time: Option<Nanos>) -> Line<'static> {
    cell.text(kernel_detail::time(cell.row, time))
}

fn share(cell: &Cell<KernelList>) -> Line<'static> {
    let times = cell.row.total_ns.zip(cell.source.total.filter(|&total| total > 0));
    bars::percent_meter(cell.look, times.map(|(own, all)| own as f64 / all as f64), cell.width)
}

fn change(cell: &Cell<KernelList>) -> Line<'static> {
    match cell.source.baseline_of(cell.row) {
        Some(old) if !old.has_kernel(&cell.row.name) => cell.ink(Role::Warning, "new"),
        old => {
            let changes = old.map(|old| old.of_kernel(cell.snapshot, cell.row));
            baseline::cell(cell.look, changes.and_then(baseline::median).as_ref())
        }
    }
}
