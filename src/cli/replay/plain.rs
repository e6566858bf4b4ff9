//! `cltop replay` without the screen: text or JSON on standard output.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::bail;
use indicatif::ProgressBar;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::outcome;
use crate::cli::Status;
use crate::model::text;
use crate::replay::{
    ReplayOptions, ReplayUpdate, Report, SessionThread, UnpackedCapture, sections,
};
use crate::report::Document;

const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn run(data: UnpackedCapture, options: ReplayOptions, is_json: bool) -> anyhow::Result<Status> {
    let signal = Arc::<AtomicUsize>::default();
    for number in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
    }
    let (only_repeats, wants_lines) = (options.repeats.is_some(), options.wants_lines);
    let lines = if wants_lines { sections::lines } else { |_: &Report| Document::default() };
    let (watches, (sender, updates)) = (options.watches, mpsc::channel());
    let _session =
        SessionThread::start(|| Ok(data), options, move |update| _ = sender.send(update))?;
    // It draws only on a terminal.
    let progress = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    let (out, mut is_first) = (&mut io::stdout(), true);
    loop {
        if let signal @ 1.. = signal.load(Ordering::Relaxed) {
            return Ok(Status::from_signal(signal as i32));
        }
        let update = match updates.recv_timeout(SIGNAL_POLL_INTERVAL) {
            Ok(update) => update,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => bail!("the replay ended without a report"),
        };
        match update {
            ReplayUpdate::Working(work) => progress.set_message(text::line(&work)),
            ReplayUpdate::Refused(why) => progress.suspend(|| warn(&why)),
            ReplayUpdate::Failed(error) => return Err(error),
            ReplayUpdate::Answered(report) if !is_first && !is_json => {
                progress.suspend(|| write_answer(out, &report))?
            }
            ReplayUpdate::Answered(_) | ReplayUpdate::Progressed(_) => {}
            ReplayUpdate::Finished(report) => {
                progress.suspend(|| match (is_json, is_first) {
                    _ if only_repeats => writeln!(out, "{}", text::lines(&report.notes.join("\n"))),
                    (true, _) => write_json(out, &report),
                    (false, true) => write_whole(out, &report, lines),
                    (false, false) => write(
                        out,
                        &Document::from_iter([sections::verdict(&report), lines(&report)]),
                    ),
                })?;
                if !watches {
                    return Ok(outcome::status(&report));
                }
                let watched = report.watched.as_deref().unwrap_or_default();
                if std::mem::take(&mut is_first) {
                    progress.suspend(|| warn(&format!("watching {watched}; Ctrl-C ends it")));
                }
                progress.set_message(text::line(&format!("Waiting for a save of {watched}")));
            }
        }
    }
}

fn warn(message: &str) {
    // After a hang-up there is nowhere left to report a failed write.
    let _ = writeln!(io::stderr(), "cltop: {}", text::lines(message));
}

fn write_json(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    report.error.iter().for_each(|error| warn(error));
    writeln!(out, "{}", serde_json::to_string(report)?)
}

fn write_whole(
    out: &mut dyn Write,
    report: &Report,
    lines: fn(&Report) -> Document,
) -> io::Result<()> {
    use sections::{buffers, evidence, faults, launch, result, tuning, verdict};
    writeln!(out, "{}", sections::title(report))?;
    let parts = [verdict, lines, result, faults, tuning, evidence, buffers, launch];
    write(out, &parts.map(|part| part(report)).into_iter().collect())
}

fn write_answer(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let heading = format!("Saved at {}", report.change.as_ref().map_or("", |it| &it.at));
    let parts = [sections::result(report).titled(heading), sections::faults(report)];
    write(out, &Document::from_iter(parts))
}

fn write(out: &mut dyn Write, document: &Document) -> io::Result<()> {
    write!(out, "\n{}", crate::report::text::render(document))
}
