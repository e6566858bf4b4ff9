//! The Tuning tab: the work-group sizes and build options that were tried.

use super::state::SharedReplay;
use super::text_box;
use crate::replay::sections;
use crate::ui::prelude::*;

const HOW_TO_TUNE: &str = "Press u to search work-group sizes and build options.\n\
    A setting is recommended only if its output matches.";

struct TuningPage {
    replay: SharedReplay,
    trials: TextView,
}

pub fn open(replay: &SharedReplay) -> Box<dyn ScreenPage> {
    let trials = text_box::new(replay, sections::tuning);
    Box::new(TuningPage { replay: replay.clone(), trials })
}

impl ScreenPage for TuningPage {
    fn lists(&mut self) -> Vec<&mut dyn List> {
        vec![&mut self.trials]
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let Some(report) = self.replay.report_or_note(canvas, area) else { return };
        match report.tuning {
            Some(_) => {
                self.trials.draw(canvas, area, Border::new(StyleRole::BenchBorder, "Tuning"))
            }
            None => prose::note(canvas, area, HOW_TO_TUNE),
        }
    }
}
