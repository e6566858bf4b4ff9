//! The drilldown of one device: its status, quirks and properties.

use ratatui::layout::Rect;

use super::{gauges, worker_status};
use crate::model::{Device, DeviceId, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::page::{List, ScreenPage};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::Border;
use crate::ui::widgets::text_view::{TextContent, TextView};
use crate::units;

struct DeviceDetail {
    id: DeviceId,
    properties: TextView,
}

pub fn open(id: DeviceId) -> Box<dyn ScreenPage> {
    let properties = TextView::new(move |content, snapshot| {
        snapshot.device(id).into_iter().for_each(|device| write(content, snapshot, device));
    });
    Box::new(DeviceDetail { id, properties })
}

fn write(content: &mut TextContent, snapshot: &Snapshot, device: &Device) {
    content.heading("Status");
    write_status(content, snapshot, device);
    content.heading("Known quirks");
    for quirk in &device.quirks {
        content.styled_field(StyleRole::Warning, &quirk.name, &quirk.description);
    }
    for group in device.properties.chunk_by(|one, next| one.group == next.group) {
        content.heading(&group[0].group);
        for property in group {
            content.aliased_field(&property.label, &property.text, &property.query);
        }
    }
}

pub fn write_status(content: &mut TextContent, snapshot: &Snapshot, device: &Device) {
    let (role, state) = worker_status::describe(snapshot, device.id);
    content.styled_field(role, "Worker", state);
    if let Some(original) = device.duplicate_of {
        let remark = format!("of {original}: its driver is registered twice");
        content.styled_field(StyleRole::Warning, "Duplicate", remark);
    }
    content.field("Driver", format!("{} {}", device.platform_name, device.driver_version));
    let compute_units = device.compute_units.map(|n| units::plural(n.into(), "unit", "units"));
    let clock = device.max_clock_mhz.map(|clock| gauges::megahertz(clock.into()));
    let parts = [compute_units, clock, device.global_memory_bytes.map(units::bytes)];
    content.field("Size", parts.map(|part| units::or_unknown(part, String::from)).join(", "));
    let reading = snapshot.sensors(Some(device.id)).map(|sensors| &sensors.latest);
    content.field(
        "Sensors",
        reading.map_or("no readings", |it| it.unavailable.as_ref().unwrap_or(&it.source)),
    );
    if let Some(note) = reading.and_then(|reading| reading.note.as_ref()) {
        content.styled_field(StyleRole::Warning, "Note", note);
    }
    if let Some(link) = reading.and_then(|reading| reading.pcie) {
        content.field("PCIe", format!("generation {}, {} lanes", link.generation, link.lanes));
    }
    if let Some(clock) = reading.and_then(|reading| reading.memory_clock_mhz) {
        content.field("Mem clock", gauges::megahertz(clock.into()));
    }
    let quirks: Vec<_> = device.quirks.iter().map(|quirk| &*quirk.name).collect();
    content
        .field("Quirks", if quirks.is_empty() { "none known".into() } else { quirks.join(", ") });
}

impl ScreenPage for DeviceDetail {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.properties]
    }

    fn device(&self, _: &Snapshot) -> Option<DeviceId> {
        Some(self.id)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let name = canvas.snapshot.device(self.id).map(Device::full_name);
        let border = Border::new(StyleRole::DevicesBorder, format!("Device {}", self.id))
            .summary(name.unwrap_or_default())
            .bottom_right("/ searches, also by CL_ name");
        self.properties.draw(canvas, area, border);
    }
}
