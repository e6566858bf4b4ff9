//! Panel 2: every device, with the selected one's history and users.

use super::device_list::DeviceList;
use super::device_users::{self, DeviceUserList};
use super::tiles::{self, Tile};
use super::{gauges, latency, problems};
use crate::model::DeviceId;
use crate::report::{Document, device};
use crate::ui::prelude::*;

struct DevicesPanel {
    devices: TableView<DeviceList>,
    status: TextView,
    users: TableView<DeviceUserList>,
    problems: TextView,
}

pub fn open() -> Box<dyn ScreenPage> {
    Box::new(DevicesPanel {
        devices: TableView::default(),
        status: TextView::new(status_builder(None)),
        users: TableView::default(),
        problems: TextView::new(device::write_problems),
    })
}

fn status_builder(device: Option<DeviceId>) -> impl Fn(&mut Document, &Snapshot) {
    move |document, snapshot| {
        if let Some(device) = device.and_then(|id| snapshot.device(id)) {
            device::write_status(document, snapshot, device);
        }
        write_platforms(document, snapshot);
    }
}

fn write_platforms(document: &mut Document, snapshot: &Snapshot) {
    document.heading("Platforms");
    for platform in &snapshot.platforms {
        let devices = units::plural(platform.device_count.into(), "device", "devices");
        document.fact(platform.index.to_string(), format!("{}, {devices}", platform.name));
    }
}

impl ScreenPage for DevicesPanel {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.devices, &mut self.status, &mut self.users, &mut self.problems]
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

    fn pid(&mut self, snapshot: &Snapshot) -> Option<u32> {
        device_users::selected_pid(&mut self.users, snapshot)
    }

    fn device_choice(&mut self) -> Option<&mut Option<DeviceId>> {
        Some(&mut self.devices.followed)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let snapshot = canvas.snapshot;
        if problems::fill_the_panel(snapshot) {
            return problems::draw(&mut self.problems, canvas, area);
        }
        let device = self.device(snapshot);
        self.show_device(device, snapshot);
        let charts = charts(snapshot, device);
        let has_charts = !charts.is_empty();
        let problems = self.problems.height(area.width).min(area.height / 4);
        let [devices, details, chart_area, problems] = layout::stack(
            area,
            [
                HeightRequest::between(5, self.devices.height().min(area.height / 2)),
                HeightRequest::between(5, (area.height / 4).clamp(7, 14))
                    .growing(u16::from(!has_charts)),
                HeightRequest::exactly(5).growing(1).only_if(has_charts),
                HeightRequest::between(4, problems).only_if(!snapshot.problems.is_empty()),
            ],
        );
        let border = Border::new(StyleRole::DevicesBorder, "Devices");
        self.devices.draw(
            canvas,
            devices,
            border.bottom_left(gauges::host_line(canvas.styles, snapshot)),
        );
        let [_, chart_area, details] = layout::reorder(area, [devices, chart_area, details]);
        let has_meters = charts.iter().any(|tile| matches!(tile, Tile::Utilization(..)));
        tiles::draw(
            canvas,
            chart_area,
            charts,
            (area.width / 26).min(3),
            if has_meters { 7 } else { 4 },
        );
        let [status, users] = layout::split(details, if self.users.is_empty() { 100 } else { 40 });
        let title = device.map_or("Device".to_owned(), |id| format!("Device {id}"));
        self.status.draw(canvas, status, Border::new(StyleRole::Border, title));
        self.users.draw(canvas, users, Border::new(StyleRole::Border, "Processes on it"));
        problems::draw(&mut self.problems, canvas, problems);
    }
}

impl DevicesPanel {
    /// Updates the lower boxes when the selected device changes.
    fn show_device(&mut self, device: Option<DeviceId>, snapshot: &Snapshot) {
        if std::mem::replace(&mut self.users.source.only, device) != device {
            self.status.set_content(status_builder(device), snapshot);
            self.users.refresh(snapshot);
        }
    }
}

/// Charts the sensors that the device has.
fn charts(snapshot: &Snapshot, device: Option<DeviceId>) -> Vec<Tile<'_>> {
    let Some(id) = device else { return Vec::new() };
    let mut all = tiles::of_sensors(snapshot, device, str::to_owned);
    let round_trips = Some(latency::chart(snapshot, id)).filter(gauges::has_readings);
    all.extend(round_trips.map(|chart| Tile::Chart("Empty kernel".to_owned(), chart)));
    all
}
