//! Panel 2: every device, with the selected one's history and users.

use ratatui::layout::Rect;

use super::common::WIDE;
use super::device_list::DeviceList;
use super::{device_detail, gauges, latency, problems};
use crate::model::{DeviceId, DeviceUser, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::filter::Filter;
use crate::ui::look::Role;
use crate::ui::page::{List, Page};
use crate::ui::widgets::document::{Content, Document};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::{Column, Rank, Source, Table};
use crate::units;

struct Devices {
    devices: Table<DeviceList>,
    about: Document,
    users: Table<Users>,
    problems: Document,
}

pub fn open() -> Box<dyn Page> {
    Box::new(Devices {
        devices: Table::default(),
        about: Document::new(about(None)),
        users: Table::default(),
        problems: Document::new(problems::write),
    })
}

fn about(device: Option<DeviceId>) -> impl Fn(&mut Content, &Snapshot) {
    move |content, snapshot| {
        if let Some(device) = device.and_then(|id| snapshot.device(id)) {
            device_detail::write_status(content, snapshot, device);
        }
        write_platforms(content, snapshot);
    }
}

fn write_platforms(content: &mut Content, snapshot: &Snapshot) {
    content.heading("Platforms");
    for platform in &snapshot.platforms {
        let devices = units::plural(platform.device_count.into(), "device", "devices");
        content.fact(platform.index.to_string(), format!("{}, {devices}", platform.name));
    }
}

impl Page for Devices {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.devices, &mut self.about, &mut self.users, &mut self.problems]
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.devices.selected(snapshot).map(|device| device.id)
    }

    fn device_choice(&mut self) -> Option<&mut Option<DeviceId>> {
        Some(&mut self.devices.followed)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let snapshot = canvas.snapshot;
        if problems::are_all_there_is(snapshot) {
            return problems::draw(&mut self.problems, canvas, area);
        }
        let device = self.device(snapshot);
        self.follow(device, snapshot);
        let problems = self.problems.height(area.width).min(area.height / 4);
        let [devices, details, charts, problems] = layout::stack(
            area,
            [
                Rows::between(5, self.devices.height().min(area.height / 2)),
                Rows::between(5, (area.height / 4).clamp(7, 14)),
                Rows::exactly(5).growing(1),
                Rows::between(4, problems).only_if(!snapshot.problems.is_empty()),
            ],
        );
        let frame = Frame::new(Role::DevicesBorder, "Devices");
        self.devices.draw(
            canvas,
            devices,
            frame.footnote(gauges::host_line(canvas.look, snapshot)),
        );
        let [_, charts, details] = layout::reorder(area, [devices, charts, details]);
        draw_charts(canvas, charts, device);
        let [about, users] = layout::split(details, if area.width < WIDE { 55 } else { 50 });
        let title = device.map_or("Device".to_owned(), |id| format!("Device {id}"));
        self.about.draw(canvas, about, Frame::new(Role::Border, title));
        self.users.draw(canvas, users, Frame::new(Role::Border, "Processes on it"));
        problems::draw(&mut self.problems, canvas, problems);
    }
}

impl Devices {
    /// Turns the lower boxes to the selected device.
    fn follow(&mut self, device: Option<DeviceId>, snapshot: &Snapshot) {
        if std::mem::replace(&mut self.users.source.0, device) != device {
            self.about.rewrite(about(device), snapshot);
            self.users.refresh(snapshot);
        }
    }
}

/// Charts the sensors that the device has. The table shows a dash for the others.
fn draw_charts(canvas: &mut Canvas, area: Rect, device: Option<DeviceId>) {
    let snapshot = canvas.snapshot;
    let Some(id) = device else { return };
    let sensors = gauges::charts(snapshot, device).into_iter();
    let mut charts: Vec<_> = sensors
        .chain([("Empty kernel", latency::chart(snapshot, id))])
        .filter(|(title, chart)| *title == "Load" || gauges::has_readings(chart))
        .map(|(title, chart)| (title.to_owned(), chart))
        .collect();
    let per_row = usize::from(area.width / 26).clamp(1, 3);
    charts.truncate(per_row * usize::from(area.height / 4));
    gauges::draw_grid(canvas, area, &charts, per_row);
}

/// The processes that the operating system or the driver sees on a device.
#[derive(Default)]
struct Users(Option<DeviceId>);

impl Source for Users {
    type Row = DeviceUser;
    type Key = u32;
    const SORTED_BY: Option<&str> = Some("MEMORY");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("PID", 7, |cell| cell.dim(cell.row.pid.to_string()))
            .ranked(|user, _| Rank::Least(user.pid.into())),
        Column::<Self>::left("NAME", 8, |cell| cell.known(cell.row.name.clone(), String::from))
            .up_to(40).ranked(|user, _| user.name.as_deref().map_or(Rank::Unknown, Rank::Text)),
        Column::<Self>::right("LOAD", 5, |cell| cell.known(cell.row.load_fraction, units::percent))
            .optional(1).ranked(|user, _| Rank::most_real(user.load_fraction)),
        Column::<Self>::right("MEMORY", 9, |cell| cell.known(cell.row.memory_bytes, units::bytes))
            .ranked(|user, _| Rank::most(user.memory_bytes)),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [DeviceUser] {
        let sensors = self.0.and_then(|id| snapshot.sensors(Some(id)));
        sensors.map_or(&[], |sensors| &sensors.latest.users)
    }

    fn key(&self, user: &DeviceUser) -> u32 {
        user.pid
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a DeviceUser) -> bool {
        |user| filter.accepts(&format!("{} {}", user.pid, user.name.as_deref().unwrap_or_default()))
    }

    fn when_empty(&self, _: &Snapshot) -> String {
        "None is reported.".to_owned()
    }
}
