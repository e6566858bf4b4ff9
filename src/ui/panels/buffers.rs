//! Panel 4: live memory objects by call site and one by one, the totals over time, and transfers.

use super::buffer_list::BufferList;
use super::common::WIDE;
use super::gauges;
use super::sites::SiteList;
use super::transfers::{self, TransferList};
use crate::model::{DeviceId, DeviceMemory};
use crate::ui::prelude::*;
use crate::ui::widgets::history::HistoryChart;

#[derive(Default)]
struct BuffersPanel {
    sites: TableView<SiteList>,
    buffers: TableView<BufferList>,
    transfers: TableView<TransferList>,
}

pub fn open() -> Box<dyn ScreenPage> {
    Box::<BuffersPanel>::default()
}

impl ScreenPage for BuffersPanel {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.sites, &mut self.buffers, &mut self.transfers]
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.buffers.selected(snapshot).map(|buffer| buffer.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let devices = &canvas.snapshot.device_memory;
        let has_history = devices.iter().any(|memory| memory.history.latest().is_some());
        let below =
            if has_history { (area.height / 4).clamp(7, 14) } else { self.transfers.height() };
        let sites = HeightRequest::between(4, self.sites.height().min(area.height / 3));
        let [buffers, sites, below] = layout::stack(
            area,
            [
                if self.buffers.is_empty() {
                    HeightRequest::exactly(3)
                } else {
                    HeightRequest::between(5, 7).growing(1)
                },
                sites.only_if(!self.sites.is_empty()),
                HeightRequest::between(5, below)
                    .growing(u16::from(self.buffers.is_empty() && has_history))
                    .only_if(has_history || !self.transfers.is_empty()),
            ],
        );
        let [sites, buffers, below] = layout::reorder(area, [sites, buffers, below]);
        let percent = match self.transfers.is_empty() {
            true => 100,
            false if area.width < WIDE => 50,
            false => 40,
        };
        let [charts, transfers] = layout::split(below, if has_history { percent } else { 0 });
        self.sites.draw(canvas, sites, Border::new(StyleRole::BuffersBorder, "Call sites"));
        self.buffers.draw(canvas, buffers, border(canvas));
        draw_memory_charts(canvas, charts, devices);
        self.transfers.draw(canvas, transfers, transfers::border());
    }
}

/// Charts the devices that hold the most, as many as fit.
fn draw_memory_charts(canvas: &mut Canvas, area: Rect, devices: &[DeviceMemory]) {
    let mut shown: Vec<_> = devices.iter().collect();
    shown.sort_by_key(|memory| std::cmp::Reverse((memory.live_bytes, memory.peak_bytes)));
    shown.truncate(usize::from(area.width / 38).max(1));
    shown.sort_by_key(|memory| memory.device);
    for (area, memory) in layout::grid(area, shown.len(), shown.len()).into_iter().zip(&shown) {
        let mut processes = canvas.snapshot.processes.iter();
        let is_partial = processes
            .any(|process| process.attached && process.memory.contains_key(&memory.device));
        let meaning = if is_partial { "requested, partial" } else { "requested" };
        let mut border = Border::new(StyleRole::BuffersBorder, format!("On {}", memory.device))
            .summary(format!(
                "{}  peak {}",
                units::bytes(memory.live_bytes),
                units::bytes(memory.peak_bytes)
            ))
            .bottom_left(canvas.styles.span(StyleRole::Dim, meaning));
        if shown.len() < devices.len() {
            border = border.bottom_left(format!("{} of {} devices", shown.len(), devices.len()));
        }
        let (series, format) = (Some(&memory.history), gauges::bytes_f64);
        HistoryChart { series, limit: None, gradient: GradientRole::Memory, format }
            .draw_bordered(canvas, area, border);
    }
}

/// The border of a buffer table, with the totals and any gaps in them.
pub fn border(canvas: &Canvas) -> Border {
    let (styles, snapshot) = (canvas.styles, canvas.snapshot);
    let processes = || snapshot.processes.iter();
    let count = processes().map(|process| process.live_buffers).fold(0, u64::saturating_add);
    let bytes = processes().map(|process| process.live_bytes).fold(0, u64::saturating_add);
    let mut summary = Line::default();
    if !snapshot.processes.is_empty() {
        summary.push_span(format!("{} live  {}", units::grouped(count), units::bytes(bytes)));
    }
    // Peaks on several devices need not have been at the same time, so they are not added.
    if let [only] = &snapshot.device_memory[..] {
        summary.push_span(
            styles.span(StyleRole::Dim, format!("  peak {}", units::bytes(only.peak_bytes))),
        );
    }
    let mut gaps = Vec::new();
    if processes().any(|process| process.memory_incomplete) {
        gaps.push("incomplete: records were lost".to_owned());
    }
    if processes().any(|process| process.attached) {
        gaps.push("partial: only those used since attaching".to_owned());
    }
    if let unlisted @ 1.. = count.saturating_sub(snapshot.buffers.len() as u64) {
        gaps.push(format!("{} more are counted but not listed", units::grouped(unlisted)));
    }
    let border = Border::new(StyleRole::BuffersBorder, "Buffers").summary(summary);
    border.bottom_left(styles.span(StyleRole::Warning, gaps.join("; ")))
}
