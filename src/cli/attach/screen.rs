//! `cltop attach` in the live view.

use super::session;
use crate::cli::collector::Collector;
use crate::cli::status::Status;
use crate::ui::Screen;

/// Returns once the view has been closed and all has been detached.
pub fn run(screen: Screen, collector: &mut Collector) -> anyhow::Result<()> {
    let (outcome, inbox) = screen.run_and_keep_listening(collector);
    if let Err(error) = outcome {
        Status::FAILED.after_reporting(&error);
    }
    session::wait(collector, || true, |timeout| inbox.receive(timeout))
}
