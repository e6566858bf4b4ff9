//! Panel 1: a summary of the other panels.

use std::rc::Rc;

use ratatui::layout::Rect;

use super::buffer_list::BufferList;
use super::common::WIDE;
use super::device_list::DeviceList;
use super::device_users::{self, DeviceUserList};
use super::kernels::KernelList;
use super::programs::ProgramList;
use super::ranks::RankList;
use super::timeline::TimelinePreview;
use super::transfers::{self, TransferList};
use super::{buffers, gauges, latency, problems, wall_time};
use crate::model::{DeviceId, Process, Snapshot};
use crate::ui::baseline::BaselineSnapshot;
use crate::ui::canvas::Canvas;
use crate::ui::keys::Action;
use crate::ui::page::{List, Reaction, ScreenPage};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::ui::widgets::layout::{self, HeightRequest};
use crate::ui::widgets::table::TableView;
use crate::ui::widgets::text_view::TextView;

struct OverviewPanel {
    devices: TableView<DeviceList>,
    users: TableView<DeviceUserList>,
    kernels: TableView<KernelList>,
    buffers: TableView<BufferList>,
    transfers: TableView<TransferList>,
    programs: TableView<ProgramList>,
    ranks: TableView<RankList>,
    timeline: TimelinePreview,
    problems: TextView,
}

pub fn open() -> Box<dyn ScreenPage> {
    Box::new(OverviewPanel {
        devices: TableView::default(),
        users: TableView::default(),
        kernels: TableView::default(),
        buffers: TableView::default(),
        transfers: TableView::default(),
        programs: TableView::default(),
        ranks: TableView::default(),
        timeline: TimelinePreview::default(),
        problems: TextView::new(problems::write),
    })
}

impl ScreenPage for OverviewPanel {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        let Self { users, devices, ranks, kernels, buffers, transfers, programs, problems, .. } =
            self;
        vec![users, devices, ranks, kernels, buffers, transfers, programs, problems]
    }

    fn refresh(&mut self, snapshot: &Snapshot) {
        self.lists().into_iter().for_each(|list| list.refresh(snapshot));
        self.timeline.refresh(snapshot);
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.devices.selected(snapshot).map(|device| device.id)
    }

    fn handle(&mut self, action: Action, snapshot: &Snapshot) -> Option<Reaction> {
        if action == Action::Attach {
            device_users::hold_selection(&mut self.users, snapshot);
        }
        None
    }

    fn pid(&self, snapshot: &Snapshot) -> Option<u32> {
        self.users.selected(snapshot).map(|row| row.user.pid)
    }

    fn device_choice(&mut self) -> Option<&mut Option<DeviceId>> {
        Some(&mut self.devices.followed)
    }

    fn compare_with(&mut self, baseline: &Rc<BaselineSnapshot>) {
        self.kernels.source.baseline = Some(Rc::clone(baseline));
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let snapshot = canvas.snapshot;
        if problems::fill_the_panel(snapshot) {
            return problems::draw(&mut self.problems, canvas, area);
        }
        let (fifth, third) = (area.height / 5, area.height / 3);
        let memory = self.buffers.height().max(self.transfers.height());
        let is_tracing = !self.programs.is_empty();
        let kernels = self.kernels.height();
        let lanes = self.timeline.height(area.height / 4);
        let [devices, users, kernels, charts, memory, programs, timeline] = layout::stack(
            area,
            [
                HeightRequest::between(4, self.devices.height().min(third.max(5))),
                HeightRequest::between(4, self.users.height().min(third))
                    .only_if(!is_tracing || area.height > 30 && self.users.source.has_programs()),
                HeightRequest::between(4, kernels.clamp(5, third.max(5)))
                    .growing(u16::from(kernels > third)),
                HeightRequest::between(7, (area.height / 4).clamp(7, 14)).growing(1),
                HeightRequest::between(4, memory.clamp(5, fifth.max(5)))
                    .growing(u16::from(memory > fifth)),
                match is_tracing {
                    true => HeightRequest::between(4, self.programs.height().min(fifth.max(4)))
                        .only_if(area.height > 24),
                    false => {
                        HeightRequest::exactly(3).only_if(area.height > 30 && canvas.file.is_none())
                    }
                },
                HeightRequest::between(7, lanes).only_if(area.height > 34),
            ],
        );
        // Heights were allocated in order of priority. This is the order on the screen.
        let [devices, users, charts, kernels, timeline, memory, programs] =
            layout::reorder(area, [devices, users, charts, kernels, timeline, memory, programs]);

        let border = Border::new(StyleRole::DevicesBorder, "Devices").hotkey('2');
        self.devices.draw(
            canvas,
            devices,
            border.bottom_left(gauges::host_line(canvas.styles, snapshot)),
        );
        self.users.draw(canvas, users, Border::new(StyleRole::DevicesBorder, "Processes"));
        match self.ranks.is_empty() {
            true => {
                draw_charts(canvas, charts, self.device(snapshot), self.programs.selected(snapshot))
            }
            // A merged snapshot has no sensors to chart.
            false => self.ranks.draw(canvas, charts, Border::new(StyleRole::BenchBorder, "Ranks")),
        }
        let border = self.kernels.source.border().hotkey('3');
        self.kernels.draw(canvas, kernels, border);
        self.timeline.draw(canvas, timeline);
        let [buffers, transfers] = layout::split(memory, 52);
        self.buffers.draw(canvas, buffers, buffers::border(canvas).hotkey('4'));
        self.transfers.draw(canvas, transfers, transfers::border());
        self.programs.draw(canvas, programs, Border::new(StyleRole::Border, "Traced programs"));
    }
}

/// The selected device's load and latency, and the selected program's time. The host's sensors are
/// shown if the device has none.
fn draw_charts(
    canvas: &mut Canvas,
    area: Rect,
    device: Option<DeviceId>,
    program: Option<&Process>,
) {
    let snapshot = canvas.snapshot;
    let with_sensors = device.filter(|&id| snapshot.sensors(Some(id)).is_some());
    let name = with_sensors.map_or("Host".to_owned(), |id| id.to_string());
    let is_sampled =
        device.and_then(|id| snapshot.worker(id)).is_some_and(|it| it.round_trips.weight() > 0);
    let (count, sensor_percent, time_percent) = match (area.width >= WIDE, program) {
        (false, None) => (1, 36, 0),
        (false, Some(_)) => (1, 36, 100),
        (true, None) => (2, 52, 0),
        (true, Some(_)) if is_sampled => (1, 28, 50),
        (true, Some(_)) => (2, 56, 100),
    };
    let charts = gauges::charts(snapshot, with_sensors).into_iter().take(count);
    let charts: Vec<_> =
        charts.map(|(title, chart)| (format!("{name} {}", title.to_lowercase()), chart)).collect();
    let [sensors, rest] = layout::split(area, sensor_percent);
    let [time, latency] = layout::split(rest, time_percent);
    gauges::draw_grid(canvas, sensors, &charts, count);
    wall_time::draw(canvas, time, program);
    latency::draw(canvas, latency, device);
}
