//! The progress bar and warnings on standard error while one device is benchmarked.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::analysis::busy;
use crate::model::{DeviceId, Event, Snapshot, WorkerState};

const TEMPLATE: &str = "{prefix} [{bar:24}] {pos:>2}/{len} {wide_msg}";

pub struct BenchProgress {
    device: DeviceId,
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    is_contended: bool,
    has_warned: bool,
}

impl BenchProgress {
    pub fn start(snapshot: &Snapshot, device: DeviceId) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(1)
            .with_style(style.progress_chars("=> "))
            .with_prefix(device.to_string())
            .with_finish(ProgressFinish::AndClear);
        let mut progress = Self { device, bar, is_contended: false, has_warned: false };
        progress.check_contention(snapshot);
        progress
    }

    pub fn show(&mut self, snapshot: &Snapshot) {
        let state = snapshot.worker(self.device).map(|worker| &worker.state);
        let Some(WorkerState::Measuring { benchmark, done, total }) = state else { return };
        self.bar.set_length(u64::from(*total));
        self.bar.set_position(u64::from(*done));
        self.bar.set_message(benchmark.clone());
        if busy::is_known_while_measuring(snapshot, self.device) {
            self.check_contention(snapshot);
        }
    }

    pub fn annotate(&self, batch: &mut [Event]) {
        for event in batch.iter_mut().filter(|_| self.is_contended) {
            if let Event::Measured(row) = event {
                row.note_disturbance();
            }
        }
    }

    fn check_contention(&mut self, snapshot: &Snapshot) {
        let reason = busy::reason(snapshot, self.device);
        self.is_contended = reason.is_some();
        if let Some(reason) = reason.filter(|_| !self.has_warned) {
            self.has_warned = true;
            let warning = format!("warning: device {} is busy ({reason})", self.device);
            let _ = self.bar.suspend(|| writeln!(io::stderr(), "{warning}, so figures may be low"));
        }
    }
}
