//! The worker that benchmarks one device: its process, its running plan and its errors.

use std::time::{Duration, Instant};

use super::diagnosis::{UPDATE_THE_DRIVER, fix_for};
use super::failure::{FailureCause, WorkerFailure};
use super::icd::VisibleDrivers;
use super::process::WorkerProcess;
use super::watchdog::WorkerTask;
use crate::model::{
    BenchStatus, Benchmark, Device, Ending, Event, ProcessId, ProgramEvent, Role, WorkerState,
    clock,
};
use crate::protocol::{BenchOptions, Plan, WorkerReply, WorkerRequest};

/// Keeps one worker from starving the others.
const MAX_REPLIES_PER_POLL: usize = 256;
const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);

/// Why a worker cannot go on.
pub enum WorkerError {
    Failed(WorkerFailure),
    Refused(String),
}

impl WorkerError {
    pub fn message(&self, device: &Device) -> String {
        let driver = &device.platform_name;
        match self {
            Self::Failed(failure) => format!("The driver {driver} {failure}."),
            Self::Refused(reason) => format!("The driver {driver} failed: {reason}."),
        }
    }

    pub fn fix(&self) -> Option<String> {
        let Self::Failed(failure) = self else { return None };
        failure.is_driver_fault().then(|| fix_for(failure, UPDATE_THE_DRIVER))
    }
}

/// The plan that a worker is running.
pub struct RunningPlan {
    pub plan: Plan,
    /// In order. The last is still running.
    pub started_benchmarks: Vec<String>,
    pub cancelled_at: Option<Instant>,
}

pub struct BenchWorker {
    pub device: Device,
    pub process: WorkerProcess,
    process_id: ProcessId,
    pub running_plan: Option<RunningPlan>,
    /// Whether the last poll stopped at its limit, so that more replies may be waiting.
    pub has_backlog: bool,
}

impl BenchWorker {
    pub fn open(
        device: &Device,
        process_id: ProcessId,
        visible: &VisibleDrivers,
        options: BenchOptions,
        events: &mut Vec<Event>,
    ) -> Result<Self, WorkerFailure> {
        let mut process = WorkerProcess::start(visible, WorkerTask::Measuring)?;
        let command = vec!["cltop".to_owned(), "worker".to_owned()];
        let (pid, role, at) = (process.pid(), Role::Worker, clock::now());
        let started = ProgramEvent::Started { pid, role, command, rank: None, at };
        events.push(Event::Program(process_id, started));
        process.send(&WorkerRequest::ListPlatforms);
        let device = device.clone();
        process.send(&WorkerRequest::Open { device: device.clone().into(), options, process_id });
        Ok(Self { device, process, process_id, running_plan: None, has_backlog: false })
    }

    pub fn run(&mut self, plan: Plan) {
        self.process.send(&WorkerRequest::Run(plan.clone()));
        self.running_plan =
            Some(RunningPlan { plan, started_benchmarks: Vec::new(), cancelled_at: None });
    }

    pub fn cancel(&mut self) {
        if let Some(running_plan) = &mut self.running_plan {
            running_plan.cancelled_at.get_or_insert_with(Instant::now);
            self.process.send(&WorkerRequest::Cancel);
        }
    }

    /// Whether a cancellation has timed out, because the worker is stuck in the driver.
    pub fn ignores_cancel(&self) -> bool {
        let cancelled_at =
            self.running_plan.as_ref().and_then(|running_plan| running_plan.cancelled_at);
        cancelled_at.is_some_and(|at| at.elapsed() > CANCEL_TIMEOUT)
    }

    /// Adds what the worker has sent to `events`, and says whether it has just ended its plan.
    pub fn poll(&mut self, events: &mut Vec<Event>) -> Result<bool, WorkerError> {
        self.has_backlog = true;
        for _ in 0..MAX_REPLIES_PER_POLL {
            match self.process.try_receive().map_err(WorkerError::Failed)? {
                Some(WorkerReply::Events(batch)) => {
                    batch.iter().for_each(|event| self.track_benchmark(event));
                    events.extend(batch);
                }
                Some(WorkerReply::PlanDone) => return Ok(self.running_plan.take().is_some()),
                Some(WorkerReply::Refused(why) | WorkerReply::NoLoader(why)) => {
                    return Err(WorkerError::Refused(why));
                }
                Some(_) => {}
                None => {
                    self.has_backlog = false;
                    break;
                }
            }
        }
        Ok(false)
    }

    fn track_benchmark(&mut self, event: &Event) {
        if let Event::Worker { state: WorkerState::Measuring { benchmark, .. }, .. } = event
            && let Some(running_plan) = &mut self.running_plan
            && running_plan.started_benchmarks.last() != Some(benchmark)
        {
            running_plan.started_benchmarks.push(benchmark.clone());
        }
    }

    /// The result for the benchmark that was running when the worker failed.
    pub fn failed_row(&self, note: &str) -> Option<Event> {
        let name = self.running_plan.as_ref()?.started_benchmarks.last()?;
        Some(Event::Measured(Benchmark {
            device: self.device.id,
            name: name.clone(),
            status: BenchStatus::Failed,
            note: Some(note.to_owned()),
            ..Benchmark::default()
        }))
    }

    /// Kills the worker, and returns its `Ended` event.
    pub fn close(self, error: Option<&WorkerError>) -> Event {
        let (ending, call) = match error {
            Some(WorkerError::Failed(WorkerFailure {
                cause: FailureCause::Ended(Some(status)),
                call,
                ..
            })) => (Ending::from(*status), call.as_ref()),
            Some(WorkerError::Failed(WorkerFailure { call, .. })) => {
                (Ending::Killed { signal: libc::SIGKILL }, call.as_ref())
            }
            _ => (Ending::Exited { status: None }, None),
        };
        let in_flight = call.filter(|call| !call.has_returned());
        let last_calls = in_flight.map(|call| call.name.clone()).into_iter().collect();
        let ended = ProgramEvent::Ended { ending, last_calls, at: clock::now() };
        Event::Program(self.process_id, ended)
    }
}
