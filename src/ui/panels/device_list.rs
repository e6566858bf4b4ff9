//! The table of devices.

use rustc_hash::FxHashMap;

use super::{device_detail, gauges};
use crate::model::{Device, DeviceId, DeviceType, Reading, WorkerState};
use crate::ui::prelude::*;

#[derive(Default)]
pub struct DeviceList {
    readings: FxHashMap<DeviceId, Reading>,
    has_worker: bool,
}

impl DeviceList {
    fn reading<T>(&self, device: &Device, value: fn(&Reading) -> Option<T>) -> Option<T> {
        self.readings.get(&device.id).and_then(value)
    }

    fn has<T>(&self, value: fn(&Reading) -> Option<T>) -> bool {
        self.readings.values().any(|reading| value(reading).is_some())
    }

    fn load(&self, device: &Device) -> Option<f64> {
        self.reading(device, |reading| reading.load_fraction)
    }

    fn temperature(&self, device: &Device) -> Option<f64> {
        self.reading(device, |reading| reading.temperature_celsius)
    }

    fn power(&self, device: &Device) -> Option<f64> {
        self.reading(device, |reading| reading.power_watts)
    }

    fn clock(&self, device: &Device) -> Option<f64> {
        self.reading(device, |reading| reading.core_clock_mhz.map(f64::from))
    }

    fn used(&self, device: &Device) -> Option<u64> {
        self.reading(device, |reading| reading.memory_used_bytes)
    }
}

impl RowSource for DeviceList {
    type Row = Device;
    type Key = DeviceId;
    const SORTED_BY: Option<&str> = Some("ID");
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::left("ID", 4, |cell| cell.styled(StyleRole::Accent, cell.row.id.to_string()))
            .sortable(|_, _| SortKey::Ascending(0)),
        Column::<Self>::left("NAME", 20, name).max_width(48).sortable(|row, _| SortKey::Text(&row.name)),
        Column::<Self>::left("PLATFORM", 16, |cell| cell.dim(&cell.row.platform_name))
            .max_width(28).optional(7).sortable(|row, _| SortKey::Text(&row.platform_name)),
        Column::<Self>::left("TYPE", 4, |cell| cell.dim(type_name(cell.row.kind)))
            .optional(5).sortable(|row, _| SortKey::Text(row.kind.label())),
        Column::<Self>::right("LOAD", 13, |cell| bars::percent_meter(cell.styles, cell.source.load(cell.row), cell.width))
            .max_width(30).sortable(|row, list| SortKey::descending_f64(list.load(row))).only_if(|list| list.has(|reading| reading.load_fraction)),
        Column::<Self>::right("MEMORY", 16, memory)
            .max_width(32).optional(1).sortable(|row, list| SortKey::descending(list.used(row))),
        Column::<Self>::right("TEMP", 5, |cell| cell.known(cell.source.temperature(cell.row), gauges::celsius))
            .optional(3).sortable(|row, list| SortKey::descending_f64(list.temperature(row))).only_if(|list| list.has(|reading| reading.temperature_celsius)),
        Column::<Self>::right("POWER", 6, |cell| cell.known(cell.source.power(cell.row), gauges::watts))
            .optional(6).sortable(|row, list| SortKey::descending_f64(list.power(row))).only_if(|list| list.has(|reading| reading.power_watts)),
        Column::<Self>::right("CLOCK", 8, |cell| cell.known(cell.source.clock(cell.row), gauges::megahertz))
            .optional(6).sortable(|row, list| SortKey::descending_f64(list.clock(row))).only_if(|list| list.has(|reading| reading.core_clock_mhz)),
        Column::<Self>::left("WORKER", 8, worker).max_width(9).optional(4)
            .only_if(|list| list.has_worker),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Device] {
        &snapshot.devices
    }

    fn key(&self, device: &Device) -> DeviceId {
        device.id
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        let sensors = snapshot.sensors.iter();
        self.readings = sensors.filter_map(|one| Some((one.device?, one.latest.clone()))).collect();
        self.has_worker = snapshot.workers.iter().any(|worker| worker.state != WorkerState::Off);
    }

    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Device) -> bool {
        |device| {
            filter.accepts(&format!(
                "{} {} {} {}",
                device.id,
                device.full_name(),
                device.platform_name,
                device.kind.label()
            ))
        }
    }

    fn empty_message(&self, snapshot: &Snapshot) -> String {
        no_devices_message(snapshot).to_owned()
    }

    fn open(&self, device: &Device) -> Option<Box<dyn ScreenPage>> {
        Some(device_detail::open(device.id))
    }
}

pub fn no_devices_message(snapshot: &Snapshot) -> &'static str {
    match snapshot.discovering {
        true => "Asking the drivers for their devices…",
        false => "No OpenCL device was found. `cltop doctor` says why.",
    }
}

fn type_name(kind: DeviceType) -> &'static str {
    match kind {
        DeviceType::Accelerator => "ACC",
        DeviceType::Other => units::UNKNOWN,
        _ => kind.label(),
    }
}

fn name(cell: &CellContext<DeviceList>) -> Line<'static> {
    match cell.row.duplicate_of {
        Some(original) => cell.dim(format!("duplicate of {original}")),
        None => cell.text(cell.row.full_name()),
    }
}

fn memory(cell: &CellContext<DeviceList>) -> Line<'static> {
    let (list, device) = (cell.source, cell.row);
    let total = list.reading(device, |reading| reading.memory_total_bytes);
    let figure = gauges::used_of_total(list.used(device), total.or(device.global_memory_bytes));
    if cell.width < 21 {
        return cell.text(figure);
    }
    let fraction = list.reading(device, gauges::memory_fraction);
    bars::meter_with(cell.styles, GradientRole::Memory, fraction, &figure, 16, cell.width)
}

fn worker(cell: &CellContext<DeviceList>) -> Line<'static> {
    match cell.snapshot.worker(cell.row.id).map(|worker| &worker.state) {
        None | Some(WorkerState::Off) => cell.dim("off"),
        Some(WorkerState::HeldBack { .. }) => cell.styled(StyleRole::Warning, "held"),
        Some(WorkerState::Measuring { done, total, .. }) => {
            cell.styled(StyleRole::Accent, format!("{done}/{total}"))
        }
        Some(WorkerState::Queued) => cell.dim("queued"),
        Some(WorkerState::Sampling) => cell.styled(StyleRole::Good, "sampling"),
        Some(WorkerState::Failed { .. }) => cell.styled(StyleRole::Error, "failed"),
    }
}
