//! Panel 1: a little of everything.

use std::rc::Rc;

use ratatui::layout::Rect;

use super::buffer_list::BufferList;
use super::common::WIDE;
use super::device_list::DeviceList;
use super::kernels::KernelList;
use super::programs::ProgramList;
use super::ranks::RankList;
use super::timeline::Glance;
use super::transfers::{self, TransferList};
use super::{buffers, gauges, latency, problems, wall_time};
use crate::model::{DeviceId, Process, Snapshot};
use crate::ui::baseline::Baseline;
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::document::Document;
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::Table;

struct Overview {
    devices: Table<DeviceList>,
    kernels: Table<KernelList>,
    buffers: Table<BufferList>,
    transfers: Table<TransferList>,
    programs: Table<ProgramList>,
    ranks: Table<RankList>,
    timeline: Glance,
    problems: Document,
}

pub fn open() -> Box<dyn Page> {
    Box::new(Overview {
        devices: Table::default(),
        kernels: Table::default(),
        buffers: Table::default(),
        transfers: Table::default(),
        programs: Table::default(),
        ranks: Table::default(),
        timeline: Glance::default(),
        problems: Document::new(problems::write),
    })
}

impl Page for Overview {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        let Self { devices, ranks, kernels, buffers, transfers, programs, problems, .. } = self;
        vec![devices, ranks, kernels, buffers, transfers, programs, problems]
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        self.lists().into_iter().for_each(|list| list.refresh(snapshot));
        self.timeline.refresh(snapshot);
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.devices.selected(snapshot).map(|device| device.id)
    }

    fn device_choice(&mut self) -> Option<&mut Option<DeviceId>> {
        Some(&mut self.devices.followed)
    }

    fn compare_with(&mut self, baseline: &Rc<Baseline>) {
        self.kernels.source.baseline = Some(Rc::clone(baseline));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let snapshot = canvas.snapshot;
        if problems::are_all_there_is(snapshot) {
            return problems::draw(&mut self.problems, canvas, area);
        }
        let (fifth, third) = (area.height / 5, area.height / 3);
        let memory = self.buffers.height().max(self.transfers.height());
        let is_tracing = !self.programs.is_empty();
        let kernels = self.kernels.height();
        let lanes = self.timeline.height(area.height / 4);
        let [devices, kernels, charts, memory, programs, timeline] = layout::stack(
            area,
            [
                Rows::between(4, self.devices.height().min(third.max(5))),
                Rows::between(4, kernels.clamp(5, third.max(5)))
                    .growing(u16::from(kernels > third)),
                Rows::between(7, (area.height / 4).clamp(7, 14)).growing(1),
                Rows::between(4, memory.clamp(5, fifth.max(5))).growing(u16::from(memory > fifth)),
                match is_tracing {
                    true => Rows::between(4, self.programs.height().min(fifth.max(4)))
                        .only_if(area.height > 24),
                    false => Rows::exactly(3).only_if(area.height > 30 && canvas.file.is_none()),
                },
                Rows::between(7, lanes).only_if(area.height > 34),
            ],
        );
        // They were dealt their rows in order of need, and stand in this order.
        let [devices, charts, kernels, timeline, memory, programs] =
            layout::reorder(area, [devices, charts, kernels, timeline, memory, programs]);

        let frame = Frame::new(Role::DevicesBorder, "Devices").hotkey('2');
        self.devices.draw(
            canvas,
            devices,
            frame.footnote(gauges::host_line(canvas.look, snapshot)),
        );
        match self.ranks.is_empty() {
            true => {
                draw_charts(canvas, charts, self.device(snapshot), self.programs.selected(snapshot))
            }
            // A merged snapshot has no sensors to chart.
            false => self.ranks.draw(canvas, charts, Frame::new(Role::BenchBorder, "Ranks")),
        }
        let frame = self.kernels.source.frame().hotkey('3');
        self.kernels.draw(canvas, kernels, frame);
        self.timeline.draw(canvas, timeline);
        let [buffers, transfers] = layout::split(memory, 52);
        self.buffers.draw(canvas, buffers, buffers::frame(canvas).hotkey('4'));
        self.transfers.draw(canvas, transfers, transfers::frame());
        self.programs.draw(canvas, programs, Frame::new(Role::Border, "Traced programs"));
    }
}

/// The selected device's load and latency, and the selected program's time. Where the device has no
/// sensors, the host's stand in.
fn draw_charts(
    canvas: &mut Canvas,
    area: Rect,
    device: Option<DeviceId>,
    program: Option<&Process>,
) {
    let snapshot = canvas.snapshot;
    let sensed = device.filter(|&id| snapshot.sensors(Some(id)).is_some());
    let name = sensed.map_or("Host".to_owned(), |id| id.to_string());
    let is_sampled =
        device.and_then(|id| snapshot.worker(id)).is_some_and(|it| it.round_trips.weight() > 0);
    let (count, sensor_percent, time_percent) = match (area.width >= WIDE, program) {
        (false, None) => (1, 36, 0),
        (false, Some(_)) => (1, 36, 100),
        (true, None) => (2, 52, 0),
        (true, Some(_)) if is_sampled => (1, 28, 50),
        (true, Some(_)) => (2, 56, 100),
    };
    let charts = gauges::charts(snapshot, sensed).into_iter().take(count);
    let charts: Vec<_> =
        charts.map(|(title, chart)| (format!("{name} {}", title.to_lowercase()), chart)).collect();
    let [sensors, rest] = layout::split(area, sensor_percent);
    let [time, latency] = layout::split(rest, time_percent);
    gauges::draw_grid(canvas, sensors, &charts, count);
    wall_time::draw(canvas, time, program);
    latency::draw(canvas, latency, device);
}
