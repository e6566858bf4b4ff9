//! Only launches the kernel, so that a vendor's profiler sees nothing else.

use anyhow::Result;

use super::Session;
use crate::replay::sections;
use crate::units::plural;

impl Session<'_> {
    /// The report's notes say what was done.
    pub(super) fn repeat_for_a_profiler(&mut self, launches: u64) -> Result<()> {
        let variant = self.candidate()?.variant;
        self.announce("Repeating the launch");
        for _ in 0..launches {
            self.runner.repeat(&variant, false, 0)?;
        }
        let times = plural(launches, "time", "times");
        self.report.notes.push(format!("Launched {} {times}.", sections::title(&self.report)));
        Ok(())
    }
}
