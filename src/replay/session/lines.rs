//! The steps of a replay that find the cost of each line.

use std::sync::Arc;

use super::Session;
use crate::model::Vendor;
use crate::protocol::Variant;
use crate::replay::lines::{LineMeasurements, LineMethod, LineProfile};
use crate::replay::updates::ReplayUpdate;

const REPEATS_FOR_A_PROFILER: u32 = 100;

impl Session<'_> {
    fn line_method(&self) -> Option<LineMethod> {
        LineMethod::of(&self.runner.worker.device)
    }

    /// Before the kernel runs, so that the source is there even if it fails.
    pub(super) fn read_lines(&mut self, variant: &Variant) {
        if self.options.wants_lines || self.line_method() == Some(LineMethod::Ptx) {
            let mut lines = LineMeasurements::new(&self.runner, variant);
            lines.notes.extend(self.line_method().is_none().then(|| self.no_profile_note()));
            self.lines = Some(lines);
            self.update_profile();
        }
    }

    /// The verdict needs the counts, so they are taken even if nobody has asked for lines.
    pub(super) fn count_lines(&mut self) {
        if self.line_method() == Some(LineMethod::Ptx) {
            self.announce("Counting what each line does");
            let Some(lines) = &mut self.lines else { return };
            lines.count(&mut self.runner, &self.blank.buffers);
            self.update_profile();
        }
    }

    pub(super) fn sample_lines(&mut self) {
        let sample = match self.line_method() {
            _ if !self.options.wants_lines || self.current.is_none() => return,
            Some(LineMethod::SampleWorker) => LineMeasurements::sample_worker,
            Some(LineMethod::Ptx) if self.options.uses_counters => {
                LineMeasurements::sample_with_cupti
            }
            _ => return,
        };
        self.announce("Timing each line");
        let Some(lines) = self.lines.as_mut().filter(|lines| lines.has_source()) else { return };
        sample(lines, &mut self.runner, &self.blank.buffers);
        self.update_profile();
        self.send(ReplayUpdate::Progressed);
    }

    fn update_profile(&mut self) {
        let Some(lines) = &self.lines else { return };
        let profile =
            LineProfile::of(lines, |counts| counts.instructions.total() as f64, |_| Vec::new());
        self.report.profile = Some(Arc::new(profile));
    }

    fn no_profile_note(&self) -> String {
        let device = &self.runner.worker.device;
        let command = format!("cltop replay {}", shell_words::quote(&self.runner.data.name));
        let mut note = format!(
            "There is no line profile on {}.\nFor a CPU's: {command} -d cpu --lines",
            device.name
        );
        if !self.is_simulated {
            let profiler = match device.vendor {
                Vendor::Amd => "Radeon GPU Profiler or rocprofv3",
                Vendor::Intel => "VTune",
                Vendor::Arm => "Streamline",
                _ => "the vendor's profiler",
            };
            let id = device.id;
            note +=
                &format!("\nUnder {profiler}: {command} -d {id} --repeat {REPEATS_FOR_A_PROFILER}");
        }
        note
    }
}
