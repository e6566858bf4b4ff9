//! A grid of the small boxes about one device. Only those with something to show get a place.

use ratatui::layout::{Constraint, Layout};

use super::{gauges, latency, utilization, wall_time};
use crate::model::{DeviceId, Process, Utilization};
use crate::ui::prelude::*;
use crate::ui::widgets::history::HistoryChart;

pub enum Tile<'a> {
    Chart(String, HistoryChart<'a>),
    Utilization(String, Utilization),
    WallTime(&'a Process),
    Latency(DeviceId),
}

impl Tile<'_> {
    /// Its share of a row's width, relative to its neighbours'.
    fn weight(&self) -> u16 {
        match self {
            Self::Chart(..) | Self::Utilization(..) => 9,
            Self::Latency(_) => 12,
            Self::WallTime(_) => 16,
        }
    }

    fn draw(self, canvas: &mut Canvas, area: Rect) {
        match self {
            Self::Chart(title, chart) => {
                chart.draw_titled(canvas, area, Border::new(StyleRole::DevicesBorder, title));
            }
            Self::Utilization(title, parts) => utilization::draw(canvas, area, title, parts),
            Self::WallTime(process) => wall_time::draw(canvas, area, Some(process)),
            Self::Latency(device) => latency::draw(canvas, area, device),
        }
    }
}

/// The sensors of a device, or with `None` the host's, the most telling first. `title` makes a
/// box's title of a sensor's name.
pub fn of_sensors(
    snapshot: &Snapshot,
    device: Option<DeviceId>,
    title: impl Fn(&str) -> String,
) -> Vec<Tile<'_>> {
    let charts = gauges::charts(snapshot, device).into_iter();
    let mut tiles: Vec<_> = charts
        .filter(|(_, chart)| gauges::has_readings(chart))
        .map(|(name, chart)| Tile::Chart(title(name), chart))
        .collect();
    if let Some(parts) = snapshot.sensors(device).and_then(|sensors| sensors.latest.utilization) {
        tiles.insert(tiles.len().min(1), Tile::Utilization(title("Utilization"), parts));
    }
    tiles
}

/// Draws as many of the first tiles as fit, in rows at least `row_height` high.
pub fn draw(canvas: &mut Canvas, area: Rect, mut tiles: Vec<Tile>, per_row: u16, row_height: u16) {
    let rows = usize::from(area.height / row_height).max(1);
    tiles.truncate(usize::from(per_row.max(1)) * rows);
    // A history reads better wide than tall.
    let per_row = tiles.len().div_ceil(rows);
    let cells = layout::grid(area, tiles.len(), per_row);
    for row in cells.chunk_by(|one, next| one.y == next.y) {
        let tiles: Vec<_> = tiles.drain(..row.len()).collect();
        let widths = Layout::horizontal(tiles.iter().map(|tile| Constraint::Fill(tile.weight())));
        let areas = widths.split(Rect { x: area.x, width: area.width, ..row[0] });
        tiles.into_iter().zip(areas.iter()).for_each(|(tile, &area)| tile.draw(canvas, area));
    }
}
