//! Only launches the kernel, so that a vendor's profiler sees nothing else.

use anyhow::Result;

use super::Session;
use crate::replay::lines::LineMethod;
use crate::replay::sections;
use crate::units::plural;

impl Session<'_> {
    /// The report's notes say what was done.
    pub(super) fn repeat_for_a_profiler(&mut self, launches: u64) -> Result<()> {
        let variant = self.candidate()?.variant;
        self.announce("Repeating the launch");
        let times = plural(launches, "time", "times");
        let launched = format!("Launched {} {times}", sections::title(&self.report));
        if LineMethod::of(&self.runner.worker.device) == Some(LineMethod::Ptx) {
            let Err(cause) = self.runner.repeat_in_cuda(&variant, launches) else {
                self.report.notes.push(format!("{launched} through CUDA, for Nsight Compute."));
                return Ok(());
            };
            let note =
                format!("Nsight Compute sees only CUDA, where the kernel did not run: {cause}.");
            self.report.notes.push(note);
        }
        for _ in 0..launches {
            self.runner.repeat(&variant, false, 0)?;
        }
        self.report.notes.push(format!("{launched}."));
        Ok(())
    }
}
