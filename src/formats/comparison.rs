//! What `cltop diff --json` prints.

use std::io::{self, Write};

use serde::Serialize;

use crate::analysis::diff::{Comparison, GateOutcome};

#[derive(Serialize)]
struct DiffFile<'a> {
    format: &'static str,
    version: u64,
    fail_above_percent: Option<f64>,
    gate_tripped: bool,
    /// Why the gate does not pass, even if it has not tripped.
    cannot_judge: Option<&'a str>,
    #[serde(flatten)]
    comparison: &'a Comparison,
}

pub fn write_json(
    out: &mut dyn Write,
    comparison: &Comparison,
    fail_above_percent: Option<f64>,
    gate: &GateOutcome,
) -> io::Result<()> {
    let file = DiffFile {
        format: "cltop-diff",
        version: 1,
        fail_above_percent,
        gate_tripped: !gate.regressions.is_empty(),
        cannot_judge: gate.cannot_judge.as_deref(),
        comparison,
    };
    serde_json::to_writer_pretty(&mut *out, &file)?;
    writeln!(out)
}
