//! Panel 4: live memory objects, the totals over time, and transfers.

use ratatui::layout::Rect;
use ratatui::text::Line;
use rustc_hash::FxHashMap;

use super::owners::Owners;
use super::transfers::{self, TransferList};
use super::{HOW_TO_TRACE, buffer_detail, gauges};
use crate::model::{Buffer, DeviceId, DeviceMemory, ProcessId, Snapshot};
use crate::ui::canvas::Canvas;
use crate::ui::filter::Filter;
use crate::ui::look::{Role, Shade};
use crate::ui::page::{List, Page};
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::history::Chart;
use crate::ui::widgets::layout::{self, Rows};
use crate::ui::widgets::table::{Column, Rank, Source, Table};
use crate::units;

#[derive(Default)]
struct Buffers {
    buffers: Table<BufferList>,
    transfers: Table<TransferList>,
}

pub fn open() -> Box<dyn Page> {
    Box::<Buffers>::default()
}

impl Page for Buffers {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.buffers, &mut self.transfers]
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.buffers.selected(snapshot).map(|buffer| buffer.device)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let accounts = &canvas.snapshot.device_memory;
        let [buffers, charts, transfers] = layout::stack(
            area,
            [
                Rows::between(6, 9).growing(1),
                Rows::between(4, (area.height / 4).clamp(5, 14)).only_if(!accounts.is_empty()),
                Rows::between(4, self.transfers.height().min(area.height / 3)),
            ],
        );
        self.buffers.draw(canvas, buffers, frame(canvas));
        draw_accounts(canvas, charts, accounts);
        self.transfers.draw(canvas, transfers, transfers::frame());
    }
}

/// Charts the devices that hold the most, as many as fit.
fn draw_accounts(canvas: &mut Canvas, area: Rect, accounts: &[DeviceMemory]) {
    let mut shown: Vec<_> = accounts.iter().collect();
    shown.sort_by_key(|account| std::cmp::Reverse((account.live_bytes, account.peak_bytes)));
    shown.truncate(usize::from(area.width / 38));
    shown.sort_by_key(|account| account.device);
    for (area, account) in layout::grid(area, shown.len(), shown.len()).into_iter().zip(&shown) {
        let mut frame = Frame::new(Role::BuffersBorder, format!("On {}", account.device))
            .summary(format!(
                "{}  peak {}",
                units::bytes(account.live_bytes),
                units::bytes(account.peak_bytes)
            ))
            .corner("requested");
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

#[derive(Default)]
pub struct BufferList {
    owners: Owners,
    has_several_devices: bool,
}

impl Source for BufferList {
    type Row = Buffer;
    type Key = (u64, ProcessId);
    const SORTED_BY: Option<&str> = Some("SIZE");
    const HOW_TO_FILL: &str = HOW_TO_TRACE;
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        Column::<Self>::right("ID", 7, |cell| cell.dim(format!("#{}", cell.row.id)))
            .up_to(9).optional(2).ranked(|row, _| Rank::Least(row.id)),
        Column::<Self>::right("SIZE", 9, |cell| cell.text(units::bytes(cell.row.size_bytes)))
            .ranked(|row, _| Rank::Most(row.size_bytes)),
        Column::<Self>::right("CAPACITY", 9, |cell| cell.text(units::bytes(cell.row.capacity_bytes)))
            .optional(5).ranked(|row, _| Rank::Most(row.capacity_bytes)),
        Column::<Self>::left("KIND", 10, |cell| cell.text(buffer_detail::kind_name(cell.row.kind)))
            .optional(8).ranked(|row, _| Rank::Least(row.kind as u64)),
        Column::<Self>::left("FLAGS", 5, |cell| cell.text(cell.row.flags.names().join(" ")))
            .up_to(22).optional(4).ranked(|row, _| Rank::Least(row.flags.0)),
        Column::<Self>::left("OWNER", 11, |cell| cell.dim(cell.source.owners.label(cell.row.process)))
            .up_to(20).optional(3).ranked(|row, list| Rank::Text(list.owners.label(row.process))),
        Column::<Self>::left("DEV", 3, |cell| cell.dim(cell.row.device.to_string()))
            .up_to(4).optional(6).ranked(|row, _| super::device_rank(row.device)),
        Column::<Self>::right("AGE", 7, |cell| cell.text(buffer_detail::age(cell.snapshot, cell.row)))
            .optional(1).ranked(|row, _| Rank::Least(row.created_ns)),
        Column::<Self>::right("IN", 9, |cell| cell.text(units::bytes(cell.row.bytes_in)))
            .optional(7).ranked(|row, _| Rank::Most(row.bytes_in)),
        Column::<Self>::right("OUT", 9, |cell| cell.text(units::bytes(cell.row.bytes_out)))
            .optional(7).ranked(|row, _| Rank::Most(row.bytes_out)),
        Column::<Self>::left("FROM", 14, |cell| cell.known(buffer_detail::origin(cell.row), String::from))
            .up_to(60).ranked(|row, _| {
                let function = row.site.as_ref().and_then(|site| site.function.as_deref());
                function.or(row.label.as_deref()).map_or(Rank::Unknown, Rank::Text)
            }),
    ];

    fn rows<'a>(&'a self, snapshot: &'a Snapshot) -> &'a [Buffer] {
        &snapshot.buffers
    }

    fn key(&self, buffer: &Buffer) -> Self::Key {
        (buffer.id, buffer.process)
    }

    fn prepare(&mut self, snapshot: &Snapshot) {
        self.owners = Owners::of(snapshot);
        self.has_several_devices = snapshot.device_memory.len() > 1;
    }

    fn has_column(&self, title: &str) -> bool {
        title != "DEV" || self.has_several_devices
    }

    fn text(&self, buffer: &Buffer) -> String {
        let (kind, flags) = (buffer_detail::kind_name(buffer.kind), buffer.flags.names().join(" "));
        let (owner, origin) = (self.owners.label(buffer.process), buffer_detail::origin(buffer));
        format!("{kind} {flags} {owner} {} {}", buffer.device, origin.unwrap_or_default())
    }

    /// Many buffers have the same text, so each text is judged once. `#17` finds by id.
    fn matcher<'a>(&'a self, filter: &'a Filter) -> impl FnMut(&'a Buffer) -> bool {
        let id = filter.typed().trim().strip_prefix('#').and_then(|id| id.parse::<u64>().ok());
        let mut verdicts = FxHashMap::default();
        move |buffer| {
            if let Some(id) = id {
                return buffer.id == id;
            }
            let site = buffer.site.as_ref().map(std::sync::Arc::as_ptr);
            let likeness =
                (buffer.process, buffer.device, buffer.kind, buffer.flags, site, &buffer.label);
            *verdicts.entry(likeness).or_insert_with(|| filter.accepts(&self.text(buffer)))
        }
    }

    fn when_empty(&self, _: &Snapshot) -> String {
        "No buffer is live.".to_owned()
    }

    fn open(&self, buffer: &Buffer) -> Option<Box<dyn Page>> {
        Some(buffer_detail::open(buffer))
    }
}
