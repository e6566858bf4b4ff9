//! Panel 5: a lane for each queue and for the host, on one clock.

mod commands;
mod labels;
mod lanes;
mod strip;
mod totals;
mod view;

use std::rc::Rc;

use ratatui::layout::Rect;

use self::view::View;
use super::wall_time;
use crate::model::{DeviceId, Snapshot};
use crate::ui::baseline::Baseline;
use crate::ui::canvas::Canvas;
use crate::ui::keys::{Action, Motion, Step};
use crate::ui::look::Role;
use crate::ui::page::{List, Page, Reaction};
use crate::ui::panels::common::WIDE;
use crate::ui::widgets::frame::Frame;
use crate::ui::widgets::layout::{self, Rows};

#[derive(Default)]
struct Timeline {
    view: View,
    baseline: Option<Rc<Baseline>>,
}

pub fn open() -> Box<dyn Page> {
    Box::<Timeline>::default()
}

fn frame() -> Frame {
    Frame::new(Role::TimelineBorder, "Timeline")
}

/// The newest commands, for another panel. It takes no keys.
#[derive(Default)]
pub struct Glance(View);

impl Glance {
    pub fn refresh(&mut self, snapshot: &Snapshot) {
        self.0.refresh(snapshot);
    }

    pub fn height(&self, most: u16) -> u16 {
        if self.0.listed.is_empty() { 0 } else { lanes::height(self.0.listed.len(), 2, most + 1) }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        if !area.is_empty() {
            lanes::draw(&mut self.0, canvas, area, frame().hotkey('5'));
        }
    }
}

impl Page for Timeline {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.view]
    }

    fn compare_with(&mut self, baseline: &Rc<Baseline>) {
        self.baseline = Some(Rc::clone(baseline));
    }

    fn device(&self, snapshot: &Snapshot) -> Option<DeviceId> {
        self.view.lane(snapshot)?.device
    }

    fn hints(&self) -> &'static [(Action, &'static str)] {
        const HINTS: &[(Action, &str)] = &[
            (Action::Move(Motion::Last), "follow"),
            (Action::Move(Motion::Rows(1)), "lane"),
            (Action::Focus(Step::Next), "step"),
            (Action::Move(Motion::Pages(1)), "pan"),
            (Action::ZoomIn, "zoom"),
            (Action::Open, "open"),
        ];
        match self.view.is_following() {
            _ if self.view.listed.is_empty() => &[],
            true => &HINTS[1..],
            false => HINTS,
        }
    }

    fn act(&mut self, action: Action, snapshot: &Snapshot) -> Option<Reaction> {
        match action {
            Action::Focus(step) => self.view.step(step, snapshot),
            Action::ZoomIn => self.view.zoom(Step::Previous, snapshot),
            Action::ZoomOut => self.view.zoom(Step::Next, snapshot),
            Action::Open => {
                let (lane, at) = (self.view.lane(snapshot)?, self.view.selected(snapshot)?);
                return Some(Reaction::Open(commands::open(lane, at, self.baseline.clone())));
            }
            _ => return None,
        }
        Some(Reaction::Stay)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let snapshot = canvas.snapshot;
        if self.view.listed.is_empty() {
            return lanes::draw(&mut self.view, canvas, area, frame());
        }
        let most = area.height.saturating_sub(8).max(area.height / 2);
        let wanted = lanes::height(self.view.listed.len(), area.height / 6, most);
        let [lanes, below] =
            layout::stack(area, [Rows::between(6, wanted), Rows::between(7, 8).growing(1)]);
        lanes::draw(&mut self.view, canvas, lanes, frame());
        let [commands, time] = layout::split(below, if area.width < WIDE { 52 } else { 50 });
        let Some(lane) = self.view.lane(snapshot) else { return };
        commands::draw(canvas, commands, lane, self.view.selected(snapshot));
        let [time, in_view] = layout::stack(time, [Rows::exactly(7), Rows::exactly(4).growing(1)]);
        let time = if in_view.is_empty() { Rect { height: below.height, ..time } } else { time };
        totals::draw(canvas, in_view, lane, self.view.range(snapshot));
        wall_time::draw(canvas, time, snapshot.process(lane.process));
    }
}
