//! One device's worker: its plan, and what to say when the worker is lost.

use std::time::{Duration, Instant};

use super::diagnosis::{UPDATE_THE_DRIVER, fix_for};
use super::failure::{Cause, Failure};
use super::link::Link;
use super::protocol::{Reply, Request};
use super::registry::View;
use super::watchdog::Task;
use crate::bench::{self, Plan};
use crate::model::{
    BenchStatus, Benchmark, Device, Ending, Event, ProcessId, ProgramEvent, Role, WorkerState,
    clock,
};

/// Bounds how long one worker can keep the supervisor from the others.
const REPLIES_AT_ONCE: usize = 256;
const TIME_TO_CANCEL: Duration = Duration::from_secs(3);

/// Why a worker cannot go on.
pub enum Loss {
    Failure(Failure),
    Refusal(String),
}

impl Loss {
    pub fn message(&self, device: &Device) -> String {
        match self {
            Self::Failure(failure) => format!("The driver {} {failure}.", device.platform_name),
            Self::Refusal(reason) => {
                format!("The driver {} failed: {reason}.", device.platform_name)
            }
        }
    }

    pub fn fix(&self) -> Option<String> {
        let Self::Failure(failure) = self else { return None };
        failure.is_drivers().then(|| fix_for(failure, UPDATE_THE_DRIVER))
    }
}

/// A plan that a worker has been given.
pub struct Progress {
    pub plan: Plan,
    /// The benchmarks that it has begun. The last is in flight.
    pub begun: Vec<String>,
    pub cancelled_at: Option<Instant>,
}

pub struct Station {
    pub device: Device,
    pub link: Link,
    process: ProcessId,
    pub progress: Option<Progress>,
    /// Whether the last look ended before the worker's replies did.
    pub has_backlog: bool,
}

impl Station {
    pub fn open(
        device: &Device,
        process: ProcessId,
        view: &View,
        options: bench::Options,
        events: &mut Vec<Event>,
    ) -> Result<Self, Failure> {
        let mut link = Link::start(view, Task::Measuring)?;
        let command = vec!["cltop".to_owned(), "worker".to_owned()];
        let (pid, role, at) = (link.pid(), Role::Worker, clock::now());
        let started = ProgramEvent::Started { pid, role, command, rank: None, at };
        events.push(Event::Program(process, started));
        link.send(&Request::ListPlatforms);
        link.send(&Request::Open { device: Box::new(device.clone()), options, process });
        Ok(Self { device: device.clone(), link, process, progress: None, has_backlog: false })
    }

    pub fn run(&mut self, plan: Plan) {
        self.link.send(&Request::Run(plan.clone()));
        self.progress = Some(Progress { plan, begun: Vec::new(), cancelled_at: None });
    }

    pub fn cancel(&mut self) {
        if let Some(progress) = &mut self.progress {
            progress.cancelled_at.get_or_insert_with(Instant::now);
            self.link.send(&Request::Cancel);
        }
    }

    /// It is stuck in the driver, and the user has stopped waiting.
    pub fn ignores_cancel(&self) -> bool {
        let cancelled_at = self.progress.as_ref().and_then(|progress| progress.cancelled_at);
        cancelled_at.is_some_and(|at| at.elapsed() > TIME_TO_CANCEL)
    }

    /// Adds what the worker has sent to `events`, and says whether it has just ended its plan.
    pub fn look(&mut self, events: &mut Vec<Event>) -> Result<bool, Loss> {
        self.has_backlog = true;
        for _ in 0..REPLIES_AT_ONCE {
            match self.link.try_receive().map_err(Loss::Failure)? {
                Some(Reply::Events(batch)) => {
                    batch.iter().for_each(|event| self.follow(event));
                    events.extend(batch);
                }
                Some(Reply::PlanDone) => return Ok(self.progress.take().is_some()),
                Some(Reply::Refused(why) | Reply::NoLoader(why)) => return Err(Loss::Refusal(why)),
                Some(_) => {}
                None => {
                    self.has_backlog = false;
                    break;
                }
            }
        }
        Ok(false)
    }

    fn follow(&mut self, event: &Event) {
        if let Event::Worker { state: WorkerState::Measuring { benchmark, .. }, .. } = event
            && let Some(progress) = &mut self.progress
            && progress.begun.last() != Some(benchmark)
        {
            progress.begun.push(benchmark.clone());
        }
    }

    /// The row for the benchmark that was in flight when the worker was lost.
    pub fn failed_row(&self, note: &str) -> Option<Event> {
        let name = self.progress.as_ref()?.begun.last()?;
        Some(Event::Measured(Benchmark {
            device: self.device.id,
            name: name.clone(),
            status: BenchStatus::Failed,
            note: Some(note.to_owned()),
            ..Benchmark::default()
        }))
    }

    /// Ends the worker, and gives the event that says so.
    pub fn close(self, loss: Option<&Loss>) -> Event {
        let (ending, call) = match loss {
            Some(Loss::Failure(Failure { cause: Cause::Ended(Some(status)), call, .. })) => {
                (Ending::from(*status), call.as_ref())
            }
            Some(Loss::Failure(Failure { call, .. })) => {
                (Ending::Killed { signal: libc::SIGKILL }, call.as_ref())
            }
            _ => (Ending::Exited { status: None }, None),
        };
        let in_flight = call.filter(|call| !call.has_returned());
        let last_calls = in_flight.map(|call| call.name.clone()).into_iter().collect();
        Event::Program(self.process, ProgramEvent::Ended { ending, last_calls, at: clock::now() })
    }
}
