//! What is said on standard error while one device is measured.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::analysis::busy;
use crate::model::{DeviceId, Event, Snapshot, WorkerState};

const TEMPLATE: &str = "{prefix} [{bar:24}] {pos:>2}/{len} {wide_msg}";
const DISTURBED: &str = "another program was using the device";

pub struct Progress {
    device: DeviceId,
    /// Hidden unless standard error is a terminal.
    bar: ProgressBar,
    is_disturbed: bool,
    has_warned: bool,
}

impl Progress {
    pub fn start(snapshot: &Snapshot, device: DeviceId) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
        let bar = ProgressBar::new(1)
            .with_style(style.progress_chars("=> "))
            .with_prefix(device.to_string())
            .with_finish(ProgressFinish::AndClear);
        let mut progress = Self { device, bar, is_disturbed: false, has_warned: false };
        progress.look_for_others(snapshot);
        progress
    }

    pub fn show(&mut self, snapshot: &Snapshot) {
        let state = snapshot.worker(self.device).map(|worker| &worker.state);
        let Some(WorkerState::Measuring { benchmark, done, total }) = state else { return };
        self.bar.set_length(u64::from(*total));
        self.bar.set_position(u64::from(*done));
        self.bar.set_message(benchmark.clone());
        // Where cltop's own load cannot be told from the rest, the look before the start must do.
        let sensors = snapshot.sensors(Some(self.device));
        if sensors.is_some_and(|sensors| sensors.latest.own_load_fraction.is_some()) {
            self.look_for_others(snapshot);
        }
    }

    /// A warning scrolls away, so the figures that it is about carry a note into files and caches.
    pub fn annotate(&self, batch: &mut [Event]) {
        for event in batch.iter_mut().filter(|_| self.is_disturbed) {
            if let Event::Measured(row) = event
                && row.median.is_some()
            {
                row.add_note(DISTURBED);
            }
        }
    }

    fn look_for_others(&mut self, snapshot: &Snapshot) {
        let reason = busy::reason(snapshot, self.device);
        self.is_disturbed = reason.is_some();
        if let Some(reason) = reason.filter(|_| !self.has_warned) {
            self.has_warned = true;
            let warning = format!("warning: device {} is busy ({reason})", self.device);
            let _ = self.bar.suspend(|| writeln!(io::stderr(), "{warning}, so figures may be low"));
        }
    }
}
