//! A variant of the launch, and what its source says.

use std::sync::Arc;

use crate::protocol::{BuildInput, Grid, Variant};
use crate::replay::code_files::StagedCode;
use crate::replay::source_scan::SourceScan;

#[derive(Clone)]
pub struct Candidate {
    pub variant: Variant,
    pub scan: Option<Arc<SourceScan>>,
    is_scan_whole: bool,
}

impl Candidate {
    pub fn new(kernel: &str, code: &StagedCode, options: String, grid: Grid) -> Self {
        let scan = code.text.as_ref().map(|text| Arc::new(SourceScan::new(kernel, text, &options)));
        let is_scan_whole = !code.is_partial && !options.contains("-include");
        let build = BuildInput { kind: code.kind, code: code.path.clone(), options };
        Self { variant: Variant { build, grid, cleared: Vec::new() }, scan, is_scan_whole }
    }

    /// `None` if the answer may lie in code that was not scanned.
    pub fn uses(&self, question: fn(&SourceScan) -> bool) -> Option<bool> {
        self.scan.as_deref().map(question).filter(|&uses| uses || self.is_scan_whole)
    }
}
