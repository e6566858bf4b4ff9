//! Panel 6: a device's benchmark results, with a chart and the explanation of the selected one.

mod cells;
mod charts;
mod detail;
mod results;

use std::rc::Rc;

use ratatui::layout::Rect;
use ratatui::text::Line;

use self::results::Results;
use super::device_list::{self, DeviceList};
use super::problems;
use crate::model::{DeviceId, Snapshot, WorkerState};
use crate::ui::baseline::Baseline;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Action;
use crate::ui::look::{Role, Shade};
use crate::ui::page::{List, Page};
use crate::ui::panels::common::WIDE;
use crate::ui::widgets::bars;
use crate::ui::widgets::document::Document;
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::Table;

struct Bench {
    results: Table<Results>,
    devices: Table<DeviceList>,
    problems: Document,
}

pub fn open() -> Box<dyn Page> {
    let problems = Document::new(problems::write);
    Box::new(Bench { results: Table::default(), devices: Table::default(), problems })
}

impl Page for Bench {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.results, &mut self.devices, &mut self.problems]
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.devices.selected(snapshot).map(|device| device.id)
    }

    fn device_choice(&mut self) -> Option<&mut Option<DeviceId>> {
        Some(&mut self.devices.followed)
    }

    fn hints(&self) -> &'static [(Action, &'static str)] {
        &[(Action::FullBench, "whole suite")]
    }

    fn compare_with(&mut self, baseline: &Rc<Baseline>) {
        self.results.source.baseline = Some(Rc::clone(baseline));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let snapshot = canvas.snapshot;
        if problems::are_all_there_is(snapshot) {
            return problems::draw(&mut self.problems, canvas, area);
        }
        let device = self.device(snapshot);
        if std::mem::replace(&mut self.results.source.device, device) != device {
            self.results.refresh(snapshot);
        }
        let choice = Rows::between(4, self.devices.height().min((area.height / 5).max(4)));
        let [rest, devices] = layout::stack(
            area,
            [Rows::exactly(6).growing(1), choice.only_if(snapshot.devices.len() > 1)],
        );
        let [devices, rest] = layout::reorder(area, [devices, rest]);
        self.devices.draw(canvas, devices, Frame::new(Role::DevicesBorder, "Devices").hotkey('2'));

        let [table, chart, about] = share_out(rest, self.results.selected(snapshot).is_some());
        self.results.draw(canvas, table, frame(canvas, device));
        if let Some(entry) = self.results.selected(snapshot) {
            charts::draw(canvas, chart, &entry.headline);
            detail::draw_about(canvas, about, &entry.headline);
        }
    }
}

/// The places of a table, a chart and an explanation.
fn share_out(area: Rect, has_selection: bool) -> [Rect; 3] {
    if !has_selection {
        return [area, Rect::ZERO, Rect::ZERO];
    }
    if area.width >= WIDE {
        let [table, side] = layout::split(area, 62);
        let [chart, about] =
            layout::stack(side, [Rows::exactly(6).growing(1), Rows::between(5, 11)]);
        return [table, chart, about];
    }
    let below = Rows::between(7, (area.height * 2 / 5).clamp(10, 18));
    let [table, below] = layout::stack(area, [Rows::between(6, 8).growing(1), below]);
    let [chart, about] = layout::split(below, 56);
    [table, chart, about]
}

fn frame(canvas: &Canvas, device: Option<DeviceId>) -> Frame {
    let (look, snapshot) = (canvas.look, canvas.snapshot);
    let frame = Frame::new(Role::BenchBorder, "Benchmarks");
    let Some(device) = device.and_then(|id| snapshot.device(id)) else { return frame };
    let frame = frame.summary(format!("{} {}", device.id, device.name));
    match snapshot.worker(device.id).map(|worker| &worker.state) {
        Some(WorkerState::Measuring { benchmark, done, total }) => {
            let fraction = f64::from(*done) / f64::from(*total.max(&1));
            let mut progress: Line = bars::meter(look, Shade::Latency, Some(fraction), 16);
            progress.push_span(format!(" {done}/{total} {benchmark}"));
            frame.footnote(progress)
        }
        None | Some(WorkerState::Off | WorkerState::Sampling) => frame,
        Some(_) => {
            let (role, state) = device_list::worker_state(snapshot, device.id);
            frame.footnote(look.ink(role, state))
        }
    }
}
