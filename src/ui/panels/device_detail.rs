//! The drilldown of one device: its status, quirks and properties.

use crate::model::{Device, DeviceId};
use crate::report;
use crate::ui::prelude::*;

struct DeviceDetail {
    id: DeviceId,
    properties: TextView,
}

pub fn open(id: DeviceId) -> Box<dyn ScreenPage> {
    let properties = TextView::new(move |document, snapshot| {
        snapshot
            .device(id)
            .into_iter()
            .for_each(|device| report::device::write(document, snapshot, device));
    });
    Box::new(DeviceDetail { id, properties })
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
