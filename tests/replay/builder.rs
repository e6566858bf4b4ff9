//! Puts a capture together, argument by argument.

use std::io::Write;
use std::path::Path;

use crate::capture::*;

#[derive(Clone)]
pub struct CaptureBuilder {
    pub launch: Launch,
    pub timing: Timing,
    /// Each allocation before the launch, and after it unless it is read-only.
    pub contents: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl CaptureBuilder {
    pub fn new(kernel: &str, source: &str, global: &[u64]) -> Self {
        let program = Program { code: source.into(), ..Program::default() };
        let launch =
            Launch { kernel: kernel.into(), program, global: global.into(), ..Launch::default() };
        Self { launch, timing: Timing::default(), contents: Vec::new() }
    }

    pub fn local(mut self, local: &[u64]) -> Self {
        self.launch.local = Some(local.into());
        self
    }

    pub fn argument(mut self, value: ArgumentValue) -> Self {
        self.launch.arguments.push(Argument { name: None, type_name: None, value });
        self
    }

    pub fn value(self, value: impl bytemuck::Pod) -> Self {
        self.argument(ArgumentValue::Bytes(bytemuck::bytes_of(&value).into()))
    }

    /// Adds no argument.
    pub fn allocation(mut self, kind: AllocationKind, before: &[u8], after: Option<&[u8]>) -> Self {
        let (bytes, has_after) = (before.len() as u64, after.is_some());
        self.launch.allocations.push(Allocation { kind, bytes, flags: 0, has_after });
        self.contents.push((before.into(), after.map(Vec::from)));
        self
    }

    /// Passes the whole of the last allocation.
    pub fn pass(self) -> Self {
        let allocation = self.contents.len() - 1;
        let bytes = self.launch.allocations[allocation].bytes;
        self.argument(ArgumentValue::Memory { allocation, offset: 0, bytes })
    }

    pub fn input(self, bytes: &[u8]) -> Self {
        self.allocation(AllocationKind::Buffer, bytes, None).pass()
    }

    pub fn output(self, before: &[u8], after: &[u8]) -> Self {
        self.allocation(AllocationKind::Buffer, before, Some(after)).pass()
    }

    pub fn save(&self, path: &Path) {
        let mut writer = Writer::create(path, &self.launch).unwrap();
        let after = self.contents.iter().filter_map(|(_, after)| after.as_ref());
        for bytes in self.contents.iter().map(|(before, _)| before).chain(after) {
            writer.write_all(bytes).unwrap();
        }
        writer.commit(self.timing).unwrap();
    }
}
