//! What follows a process through time: its spans, its steps and its window.

use std::sync::Arc;

use super::steps::StepTracker;
use super::{ProcessIndex, Programs};
use crate::model::{DeviceId, Nanos, ProcessId, Role, Snapshot, Span, WindowEdge};

impl Programs {
    /// Call it before any process starts.
    pub fn mark_steps_by(&mut self, kernel: Arc<str>) {
        self.step_marker = Some(kernel);
    }

    pub(super) fn add_spans(
        &mut self,
        snapshot: &mut Snapshot,
        (id, queue): (ProcessId, Option<u32>),
        device: Option<DeviceId>,
        spans: impl AsRef<[Span]> + IntoIterator<Item = Span>,
    ) {
        if let Some(index) = self.indexes.get_mut(&id) {
            let new = || StepTracker::new(self.step_marker.clone());
            index.steps.get_or_insert_with(new).add(queue, device, spans.as_ref());
        }
        self.timeline.add(snapshot, (id, queue), device, spans);
    }

    /// Restarts what `reset` does not: the timeline, the steps and the window.
    pub(super) fn open_window(&mut self, snapshot: &mut Snapshot) {
        self.timeline.clear(snapshot);
        self.window = Some(WindowEdge::Open);
        for index in self.indexes.values_mut() {
            let process = &mut snapshot.processes[index.row];
            index.window.open(process, snapshot.now_ns);
            (index.steps, process.loops) = (None, Vec::new());
        }
    }

    pub fn close_window(&mut self, snapshot: &mut Snapshot, at: Nanos) {
        self.window = Some(WindowEdge::Close);
        for index in self.indexes.values_mut() {
            let process = &mut snapshot.processes[index.row];
            if process.role == Role::Traced {
                index.window.close(process, at);
            }
        }
    }

    /// A process that starts after the window has no part in it. One that starts inside is whole.
    pub(super) fn join_window(&mut self, snapshot: &mut Snapshot, id: ProcessId) {
        let Some((edge, index)) = self.window.zip(self.indexes.get_mut(&id)) else { return };
        let process = &mut snapshot.processes[index.row];
        if edge == WindowEdge::Close && process.role == Role::Traced {
            index.window.close(process, process.started_ns);
        }
    }

    pub(super) fn restore_peaks(&self, snapshot: &mut Snapshot) {
        if self.window == Some(WindowEdge::Close) {
            for index in self.indexes.values() {
                index.window.restore_peaks(&mut snapshot.processes[index.row]);
            }
        }
    }
}

impl ProcessIndex {
    pub(super) fn update_steps(&mut self, snapshot: &mut Snapshot) {
        let process = &mut snapshot.processes[self.row];
        if let Some(ended) = self.steps.take_if(|_| !process.is_running()) {
            process.loops = ended.finish(process.started_ns);
        } else if let Some(steps) = &mut self.steps {
            process.loops = steps.loops(process.started_ns);
        }
    }
}
