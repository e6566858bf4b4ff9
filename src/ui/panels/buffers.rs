//! Panel 4: live memory objects by call site and one by one, the totals over time, and transfers.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::buffer_list::BufferList;
use super::common::WIDE;
use super::gauges;
use super::sites::SiteList;
use super::transfers::{self, TransferList};
use crate::model::{DeviceId, DeviceMemory, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::look::{Role, Shade};
use crate::ui::page::{List, Page};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::history::Chart;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::Table;
use crate::units;

#[derive(Default)]
struct Buffers {
    sites: Table<SiteList>,
    buffers: Table<BufferList>,
    transfers: Table<TransferList>,
}

pub fn open() -> Box<dyn Page> {
    Box::<Buffers>::default()
}

impl Page for Buffers {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.sites, &mut self.buffers, &mut self.transfers]
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.buffers.selected(snapshot).map(|buffer| buffer.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let accounts = &canvas.snapshot.device_memory;
        let has_history = accounts.iter().any(|account| account.history.latest().is_some());
        let below =
            if has_history { (area.height / 4).clamp(7, 14) } else { self.transfers.height() };
        let sites = Rows::between(4, self.sites.height().min(area.height / 3));
        let [buffers, sites, below] = layout::stack(
            area,
            [
                Rows::between(5, 7).growing(1),
                sites.only_if(!self.sites.is_empty()),
                Rows::between(5, below),
            ],
        );
        let [sites, buffers, below] = layout::reorder(area, [sites, buffers, below]);
        let percent = if area.width < WIDE { 50 } else { 40 };
        let [charts, transfers] = layout::split(below, if has_history { percent } else { 0 });
        self.sites.draw(canvas, sites, Frame::new(Role::BuffersBorder, "Call sites"));
        self.buffers.draw(canvas, buffers, frame(canvas));
        draw_accounts(canvas, charts, accounts);
        self.transfers.draw(canvas, transfers, transfers::frame());
    }
}

/// Charts the devices that hold the most, as many as fit.
fn draw_accounts(canvas: &mut Canvas, area: Rect, accounts: &[DeviceMemory]) {
    let mut shown: Vec<_> = accounts.iter().collect();
    shown.sort_by_key(|account| std::cmp::Reverse((account.live_bytes, account.peak_bytes)));
    shown.truncate(usize::from(area.width / 38).max(1));
    shown.sort_by_key(|account| account.device);
    for (area, account) in layout::grid(area, shown.len(), shown.len()).into_iter().zip(&shown) {
        let mut frame = Frame::new(Role::BuffersBorder, format!("On {}", account.device))
            .summary(format!(
                "{}  peak {}",
                units::bytes(account.live_bytes),
                units::bytes(account.peak_bytes)
            ))
            .footnote(canvas.look.ink(Role::Dim, "requested"));
        if shown.len() < accounts.len() {
            frame = frame.footnote(format!("{} of {} devices", shown.len(), accounts.len()));
        }
        let (series, format) = (Some(&account.history), gauges::real_bytes);
        Chart { series, limit: None, shade: Shade::Memory, format }
            .draw_framed(canvas, area, frame);
    }
}

/// The frame of a table of buffers, with their totals and what is missing from them.
pub fn frame(canvas: &Canvas) -> Frame {
    let (look, snapshot) = (canvas.look, canvas.snapshot);
    let processes = || snapshot.processes.iter();
    let count = processes().map(|process| process.live_buffers).fold(0, u64::saturating_add);
    let bytes = processes().map(|process| process.live_bytes).fold(0, u64::saturating_add);
    let mut summary = Line::default();
    if !snapshot.processes.is_empty() {
        summary.push_span(format!("{} live  {}", units::grouped(count), units::bytes(bytes)));
    }
    // Peaks on several devices need not have been at the same time, so they are not added.
    if let [only] = &snapshot.device_memory[..] {
        summary.push_span(look.ink(Role::Dim, format!("  peak {}", units::bytes(only.peak_bytes))));
    }
    let mut gaps = Vec::new();
    if processes().any(|process| process.memory_incomplete) {
        gaps.push("incomplete: records were lost".to_owned());
    }
    if let unlisted @ 1.. = count.saturating_sub(snapshot.buffers.len() as u64) {
        gaps.push(format!("{} more are counted but not listed", units::grouped(unlisted)));
    }
    let frame = Frame::new(Role::BuffersBorder, "Buffers").summary(summary);
    frame.footnote(look.ink(Role::Warning, gaps.join("; ")))
}
