//! Captures launches of traced processes. See docs/kernels.md.

mod description;
mod destination;
mod includes;
mod receiver;
mod requests;
mod selector;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::records::kernel_names::SharedVariants;
use super::records::mapped_region::MappedRegion;
use crate::capture::Timing;
use crate::model::{KernelId, ProcessId, Shape, Snapshot, WorkSize};
use crate::wire::capture::FIRST_REQUEST;
use destination::BackgroundWriter;
pub use destination::Destination;
use receiver::Receiver;
use requests::{Claim, Requests};
pub use selector::LaunchSelector;

/// A file is finished this long after its launch, so that later launches count in its traced time.
const TIMING_DELAY: Duration = Duration::from_secs(1);
/// How long [`Captures::finish`] waits for receivers to notice that their processes have ended.
const RECEIVER_TIMEOUT: Duration = Duration::from_secs(1);

/// A traced process.
#[derive(Clone)]
pub struct CaptureSource {
    pub(super) process: ProcessId,
    pub(super) pid: u32,
    pub(super) region: Weak<MappedRegion>,
    /// What its paths start from.
    pub(super) root: PathBuf,
    pub(super) is_attached: bool,
    pub(super) variants: SharedVariants,
}

/// A clause for the user, perhaps with more lines. `Err` is a failure.
pub type CaptureReport = Result<String, String>;

/// A handle on all captures of this cltop.
#[derive(Clone, Default)]
pub struct Captures {
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    requests: Requests,
    /// How often the requests have changed so that tracers must ask again.
    revision: u64,
    destination: Destination,
    paths: HashSet<PathBuf>,
    /// Each has its receiver from when something is first wanted of it.
    sources: Vec<(CaptureSource, Option<JoinHandle<()>>)>,
    received: Vec<Received>,
    commits: Vec<JoinHandle<()>>,
    reports: Vec<CaptureReport>,
    /// Something that the command line asked for has not been captured.
    has_failed: bool,
}

/// A capture that lacks only its timing.
struct Received {
    claim: Claim,
    process: ProcessId,
    kernel: KernelId,
    work_size: WorkSize,
    path: PathBuf,
    writer: BackgroundWriter,
    summary: String,
    was_overlapped: bool,
    at: Instant,
}

impl State {
    fn request(&self, process: ProcessId, is_receiving: bool) -> u64 {
        let is_armed = is_receiving || self.requests.are_open(process);
        if is_armed { FIRST_REQUEST + self.revision } else { 0 }
    }

    /// Other processes may have been told that the launch was taken.
    fn postpone(&mut self, claim: Claim, why: &str) {
        self.requests.postpone(claim, why);
        self.revision += u64::from(self.sources.len() > 1);
    }

    fn reserve_path(&mut self, kernel: &KernelId, pid: u32) -> PathBuf {
        let path = self.destination.path(kernel, pid, &self.paths);
        self.paths.insert(path.clone());
        // A named file takes one capture, and the screen's go beside cltop.
        if matches!(self.destination, Destination::File(_)) {
            self.destination = Destination::default();
        }
        path
    }
}

impl Captures {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call it before any process is traced.
    pub fn want(&self, selectors: &[LaunchSelector], destination: Destination) {
        let mut state = self.state();
        state.destination = destination;
        selectors.iter().for_each(|selector| state.requests.add(selector.clone(), None));
    }

    pub(super) fn wants_of_every_process(&self) -> bool {
        self.state().requests.were_made_for_all()
    }

    /// Asks for a kernel's next launch, or takes that back. Returns what to tell the user.
    pub fn toggle(&self, process: ProcessId, kernel: &KernelId) -> Option<String> {
        let mut state = self.state();
        let is_it =
            |source: &CaptureSource| source.process == process && source.region.strong_count() > 0;
        state.sources.iter().find(|(source, _)| is_it(source))?;
        if state.requests.withdraw(process, kernel) {
            return Some(format!("No longer waiting for {kernel}"));
        }
        state.requests.add(LaunchSelector::next_launch_of(kernel), Some(process));
        state.revision += 1;
        self.start_receivers(&mut state);
        Some(format!("Capturing the next launch of {kernel}. c again cancels."))
    }

    pub(super) fn watch(&self, source: CaptureSource) {
        let mut state = self.state();
        state.sources.retain(|(source, _)| source.region.strong_count() > 0);
        state.sources.push((source, None));
        if state.requests.were_made_for_all() {
            self.start_receivers(&mut state);
        }
    }

    fn start_receivers(&self, state: &mut State) {
        for (source, thread) in state.sources.iter_mut().filter(|(_, thread)| thread.is_none()) {
            let Some(region) = source.region.upgrade() else { continue };
            let receiver = Receiver::new(self.clone(), source.clone());
            let builder = thread::Builder::new().name("capture".into());
            *thread = builder.spawn(move || receiver.run(region)).ok();
        }
    }

    /// It does not wake the event loop, whose queue nobody reads during [`Self::finish`].
    fn report(&self, report: CaptureReport) {
        self.state().reports.push(report);
    }

    fn report_failure(&self, kernel: &KernelId, claim: &Claim, why: &str) {
        self.state().has_failed |= claim.numbers.is_some();
        self.report(Err(format!("cannot capture {kernel}: {why}")));
    }

    /// The reports after the first `seen`, which it counts on.
    pub fn reports_after(&self, seen: &mut usize) -> Vec<CaptureReport> {
        let state = self.state();
        state.reports[std::mem::replace(seen, state.reports.len())..].to_vec()
    }

    /// Finishes the files whose time has come.
    pub fn tick(&self, snapshot: &Snapshot) {
        self.commit(snapshot, |received| received.at.elapsed() >= TIMING_DELAY);
    }

    fn commit(&self, snapshot: &Snapshot, is_due: impl Fn(&Received) -> bool) {
        let mut state = self.state();
        let State { received, commits, .. } = &mut *state;
        commits.retain(|thread| !thread.is_finished());
        for received in received.extract_if(.., |received| is_due(received)) {
            let (timing, captures) = (timing(&received, snapshot), self.clone());
            let Received { claim, kernel, path, writer, summary, .. } = received;
            commits.push(thread::spawn(move || match writer.commit(timing) {
                Ok(()) => captures.report(Ok(summary)),
                Err(error) => {
                    captures.report_failure(
                        &kernel,
                        &claim,
                        &receiver::describe_error(&path, &error),
                    );
                }
            }));
        }
    }

    /// Finishes every file, and reports what never came. Says whether all that the command line
    /// asked for was saved.
    pub fn finish(&self, snapshot: &Snapshot) -> bool {
        let deadline = Instant::now() + RECEIVER_TIMEOUT;
        let is_closing = |(source, thread): &(CaptureSource, Option<JoinHandle<()>>)| {
            source.region.strong_count() <= 1
                && thread.as_ref().is_some_and(|thread| !thread.is_finished())
        };
        while self.state().sources.iter().any(is_closing) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        self.commit(snapshot, |_| true);
        let commits = std::mem::take(&mut self.state().commits);
        commits.into_iter().for_each(|thread| _ = thread.join());
        let mut state = self.state();
        for (why, is_required) in std::mem::take(&mut state.requests).disappointments(snapshot) {
            state.has_failed |= is_required;
            state.reports.push(Err(why));
        }
        !state.has_failed
    }
}

/// The captured launch runs on an idle device with a cold cache, so its own time is the last resort.
fn timing(received: &Received, snapshot: &Snapshot) -> Timing {
    let kernels = snapshot.kernels.iter();
    let kernels =
        kernels.filter(|kernel| kernel.process == received.process && kernel.is(&received.kernel));
    let shapes = kernels.flat_map(|kernel| &kernel.shapes);
    let shapes = shapes.filter(|shape| shape.work_size == Some(received.work_size));
    let was_overlapped = received.was_overlapped;
    match shapes.max_by_key(|shape| shape.timed) {
        Some(Shape { timed: 1, running, .. }) => {
            Timing { duration_ns: running.median(), traced_median_ns: None, was_overlapped }
        }
        shape => Timing {
            duration_ns: None,
            traced_median_ns: shape.and_then(|shape| shape.running.median()),
            was_overlapped,
        },
    }
}
