//! The rows that cannot be added up: buffers, stacks, builds and timelines.

use crate::model::{Nanos, Problem, Snapshot, source_bytes};
use crate::units;

/// A small job's detail fits whole. A large one's would grow with the number of files.
const MAX_ROWS: usize = 200_000;
/// A build holds its log and options, which may weigh as much as this many other rows.
const ROWS_PER_BUILD: usize = 100;
const SOURCE_BYTES_PER_ROW: usize = 512;

/// The detail of the first files, as far as it fits, and always that of the slowest.
#[derive(Default)]
pub struct DetailRows {
    kept: Snapshot,
    rows: usize,
    slowest_ns: Option<Nanos>,
    slowest_overflow: Option<Snapshot>,
    files_left_out: u64,
}

impl DetailRows {
    pub fn offer(&mut self, file: Snapshot, device_ns: Option<Nanos>) {
        let spans: usize = file.timeline.iter().map(|lane| lane.spans.len()).sum();
        let frames: usize = file.stacks.iter().map(|stack| stack.frames.len() + 1).sum();
        let sources = source_bytes(&file.builds) / SOURCE_BYTES_PER_ROW;
        let rows =
            file.buffers.len() + spans + frames + file.builds.len() * ROWS_PER_BUILD + sources;
        let is_slowest = device_ns > self.slowest_ns;
        if is_slowest {
            self.slowest_ns = device_ns;
            self.files_left_out += u64::from(self.slowest_overflow.take().is_some());
        }
        if self.rows + rows <= MAX_ROWS {
            self.rows += rows;
            self.kept.append_processes(file);
        } else if is_slowest {
            self.slowest_overflow = Some(file);
        } else {
            self.files_left_out += 1;
        }
    }

    pub fn add_to(self, merged: &mut Snapshot) {
        [self.kept]
            .into_iter()
            .chain(self.slowest_overflow)
            .for_each(|detail| merged.append_processes(detail));
        if self.files_left_out > 0 {
            let files = units::plural(self.files_left_out, "file", "files");
            merged.problems.push(Problem {
                source: "merge".to_owned(),
                message: format!(
                    "the buffer lists and timelines of {files} are left out; totals include them"
                ),
                fix: Some("Open one rank's file alone to see all of it.".to_owned()),
            });
        }
    }
}
