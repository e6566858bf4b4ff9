//! What a session learns once, from the captured kernel as it is.

use std::sync::Arc;

use super::Session;
use super::candidate::Candidate;
use crate::capture::CodeKind;
use crate::opencl::replay::{Grid, KernelDescription};
use crate::replay::buffers::{self, BufferReport};
use crate::replay::report::{Captured, ReplayedOn, Report};
use crate::replay::runner::Runner;
use crate::replay::unpacked_capture::RunOutput;
use crate::replay::verdict::Verdict;
use crate::replay::{matching, setup};

impl Session<'_> {
    /// Runs the captured kernel, and finds how closely it repeats itself.
    pub(super) fn run_original(&mut self) -> anyhow::Result<(Arc<RunOutput>, KernelDescription)> {
        self.announce("Building and running the captured kernel");
        let first_run = self.runner.run(&self.original.variant);
        let note = |error: &anyhow::Error| format!("The captured kernel itself fails: {error}");
        self.blank.notes.extend(first_run.as_ref().err().filter(|_| self.has_changes()).map(note));
        let (output, description) = first_run?;
        self.describe_arguments(Some(&description), &self.original.clone());
        self.announce("Comparing the kernel with itself");
        let (variant, buffers) = (&mut self.original.variant, &mut self.blank.buffers);
        let uses_atomics = self.original.scan.as_ref().is_none_or(|scan| scan.uses_atomics());
        matching::derive_tolerances(&mut self.runner, (variant, &output), uses_atomics, buffers)?;
        self.options
            .tolerance
            .into_iter()
            .for_each(|share| matching::widen_tolerances(buffers, share));
        let matches = matching::all_match(&matching::compare_all(buffers, &output));
        if matches && !buffers.is_empty() && buffers.iter().all(|it| it.changed_bytes == 0) {
            variant.cleared = matching::find_outputs(&mut self.runner, variant, buffers);
            self.blank.notes.push(unchanged_note(buffers, &variant.cleared));
        }
        self.original_matches = Some(matches);
        Ok((output, description))
    }

    /// Names and types come from the first build that succeeds.
    pub(super) fn describe_arguments(
        &mut self,
        description: Option<&KernelDescription>,
        candidate: &Candidate,
    ) {
        if self.has_parameters {
            return;
        }
        self.has_parameters = description.is_some();
        let (data, parameters) =
            (&self.runner.data, description.map_or(&[][..], |it| &it.parameters));
        self.blank.arguments =
            buffers::arguments(&data.launch, parameters, candidate.scan.as_deref());
        self.blank.buffers = buffers::of(data, &self.blank.arguments, parameters);
    }
}

pub fn blank_report(runner: &Runner) -> Report {
    let (launch, device) = (&runner.data.launch, &runner.worker.device);
    let is_captured_device = setup::is_same_model(device, &launch.device);
    let mut notes = launch.omissions.clone();
    if launch.program.kind == CodeKind::Binary && !is_captured_device {
        notes.push(format!(
            "The program is a binary for {}. Another device needs --source.",
            launch.device.name
        ));
    }
    Report {
        kernel: launch.kernel.clone(),
        median_ns: None,
        matches: None,
        verdict: Verdict::unknown(""),
        best: None,
        error: None,
        change: None,
        device: ReplayedOn { id: device.id, name: device.name.clone(), is_captured_device },
        grid: Grid { global: launch.global.clone(), local: launch.local.clone() },
        options: launch.program.options.clone(),
        time: None,
        captured: Captured {
            command: launch.command.clone(),
            launch: launch.number,
            device: launch.device.clone(),
            timing: runner.data.timing,
        },
        time_note: None,
        evidence: None,
        faults: Vec::new(),
        tuning: None,
        notes,
        arguments: Vec::new(),
        buffers: Vec::new(),
        history: Vec::new(),
        watched: None,
    }
}

fn unchanged_note(buffers: &[BufferReport], cleared: &[usize]) -> String {
    let names: Vec<_> =
        buffers.iter().filter(|it| cleared.contains(&it.allocation)).map(|it| &*it.name).collect();
    match names.join(", ") {
        names if names.is_empty() => "The captured launch changed no buffer, so a kernel that does nothing would match too. Capture an earlier launch.".to_owned(),
        names => format!("The captured launch only rewrote what was there, so each run starts with zeros in {names}."),
    }
}
