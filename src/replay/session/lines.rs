//! The steps of a replay that find the cost of each line.

use std::sync::Arc;

use super::Session;
use crate::model::Vendor;
use crate::protocol::Variant;
use crate::replay::lines::{LineMeasurements, LineMethod, LineProfile};
use crate::replay::updates::ReplayUpdate;
use crate::replay::verdict::{self, CostModel};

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
            self.judge_lines();
        }
    }

    /// The verdict needs the counts, so they are taken even if nobody has asked for lines.
    pub(super) fn count_lines(&mut self) {
        if self.line_method() == Some(LineMethod::Ptx) {
            self.announce("Counting what each line does");
            let Some(lines) = &mut self.lines else { return };
            lines.count(&mut self.runner, &self.blank.buffers);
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
        self.judge_lines();
        self.send(ReplayUpdate::Progressed);
    }

    /// Weighs the lines and gives the verdict, by all that has been measured so far.
    pub(super) fn judge_lines(&mut self) {
        let counts = self.lines.as_ref().and_then(LineMeasurements::total_counts);
        let measured = self.report.evidence.as_ref().zip(counts);
        let model = measured.and_then(|(evidence, counts)| CostModel::new(evidence, &counts));
        let profile = self.lines.as_ref().map(|lines| match &model {
            Some(model) => LineProfile::of(
                lines,
                |counts| model.cost(counts),
                |counts| (model.causes(counts), model.busiest_unit(counts)),
            ),
            None => LineProfile::of(
                lines,
                |counts| counts.instructions.total() as f64,
                |_| (Vec::new(), None),
            ),
        });
        self.report.profile = profile.map(Arc::new);
        if let Some(evidence) = &mut self.report.evidence {
            evidence.units = verdict::unit_uses(evidence, model.as_ref());
            let profile = self.report.profile.clone().unwrap_or_default();
            self.report.verdict = verdict::of(evidence, model.as_ref(), &profile);
        }
    }

    fn no_profile_note(&self) -> String {
        let device = &self.runner.worker.device;
        let command = format!("cltop replay {}", shell_words::quote(&self.runner.data.name));
        let on_a_cpu = match self.runner.cpu {
            Some(id) => format!("For a CPU's: {command} -d {id} --lines"),
            None => format!("For a CPU's, install PoCL and run: {command} -d cpu --lines"),
        };
        let mut note = format!("There is no line profile on {}.\n{on_a_cpu}", device.name);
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
