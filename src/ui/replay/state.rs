//! What a replay has found so far, as its backend and its pages share it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use crate::replay::{ReplayUpdate, Report};
use crate::ui::effect::Notice;
use crate::ui::prelude::*;

/// Clones share the state.
#[derive(Clone, Default)]
pub struct SharedReplay(Rc<RefCell<Progress>>);

#[derive(Default)]
struct Progress {
    report: Option<Arc<Report>>,
    /// What the session is doing. `None` while it waits.
    work: Option<String>,
}

impl SharedReplay {
    /// Returns what to tell the user. Fails if the session has.
    pub fn apply(&self, update: ReplayUpdate) -> anyhow::Result<Option<Notice>> {
        let progress = &mut *self.0.borrow_mut();
        match update {
            ReplayUpdate::Working(work) => progress.work = Some(work),
            ReplayUpdate::Refused(why) => return Ok(Some(Notice::Failed(why))),
            ReplayUpdate::Failed(error) => return Err(error),
            ReplayUpdate::Answered(report) | ReplayUpdate::Progressed(report) => {
                progress.report = Some(report);
            }
            ReplayUpdate::Finished(report) => {
                *progress = Progress { report: Some(report), work: None };
            }
        }
        Ok(None)
    }

    pub fn report(&self) -> Option<Arc<Report>> {
        self.0.borrow().report.clone()
    }

    pub(super) fn work(&self) -> Option<String> {
        self.0.borrow().work.clone()
    }

    /// Until there is a report, says in `area` what the session is doing.
    pub(super) fn report_or_note(&self, canvas: &mut Canvas, area: Rect) -> Option<Arc<Report>> {
        self.report().or_else(|| {
            prose::note(canvas, area, &self.work()?);
            None
        })
    }
}
