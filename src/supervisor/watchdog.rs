//! Decides when a driver call has hung.

use std::env;
use std::time::{Duration, Instant};

use crate::model::Problem;
use crate::protocol::LastCall;

pub const TIMEOUT_VARIABLE: &str = "CLTOP_DRIVER_TIMEOUT";

/// How often to check on a busy worker.
pub const BUSY_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// Longer than the latency sampling interval, so an idle worker causes no extra wake-ups.
pub const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(1400);
/// A longer gap between checks means that cltop was suspended, and perhaps its worker too.
const MAX_CHECK_GAP: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub enum WorkerTask {
    /// Short deadlines, since the other drivers' devices wait for this one.
    Discovering,
    Measuring,
    /// A captured kernel may be slow, or run in a simulator.
    Replaying {
        deadline: Duration,
    },
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.1..=86_400.0).contains(seconds))?;
    Some(Duration::from_secs_f64(seconds))
}

/// The timeout that the user set in the environment, if any.
pub fn configured_timeout() -> Result<Option<Duration>, Problem> {
    let text = env::var_os(TIMEOUT_VARIABLE).unwrap_or_default();
    let text = text.to_string_lossy();
    let problem = || Problem {
        source: TIMEOUT_VARIABLE.to_owned(),
        message: format!(
            "{text:?} is not a number of seconds, so cltop uses its default deadlines."
        ),
        fix: Some("Set it to a number from 0.1 to 86400, or unset it.".to_owned()),
    };
    (!text.is_empty()).then(|| parse_timeout(&text).ok_or_else(problem)).transpose()
}

pub struct Watchdog {
    task: WorkerTask,
    configured: Option<Duration>,
    step: Option<u64>,
    checked_at: Instant,
    stuck_for: Duration,
}

impl Watchdog {
    pub fn new(task: WorkerTask) -> Self {
        let configured = configured_timeout().unwrap_or_default();
        Self { task, configured, step: None, checked_at: Instant::now(), stuck_for: Duration::ZERO }
    }

    fn deadline(&self, call: Option<&LastCall>) -> Duration {
        const SLOW: Duration = Duration::from_secs(120);
        let in_flight = call.filter(|call| !call.has_returned()).map(|call| call.name.as_str());
        let default = match (self.task, in_flight) {
            // Between calls a worker fills and checks large buffers.
            (_, None | Some("clBuildProgram")) => return self.configured.unwrap_or(SLOW).max(SLOW),
            (WorkerTask::Discovering, Some("clGetDeviceInfo" | "clGetPlatformInfo")) => 3,
            (WorkerTask::Discovering, _) => 6,
            (WorkerTask::Measuring, _) => 20,
            (WorkerTask::Replaying { deadline }, _) => deadline.as_secs(),
        };
        self.configured.unwrap_or(Duration::from_secs(default))
    }

    /// Returns the deadline if the worker has been in one step for longer than that.
    pub fn missed_deadline(&mut self, call: Option<&LastCall>, now: Instant) -> Option<Duration> {
        let gap = now.saturating_duration_since(self.checked_at);
        self.checked_at = now;
        let step = call.map(|call| call.step);
        if step != self.step {
            (self.step, self.stuck_for) = (step, Duration::ZERO);
        } else if gap <= MAX_CHECK_GAP {
            self.stuck_for += gap;
        }
        Some(self.deadline(call)).filter(|&deadline| self.stuck_for >= deadline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks after each gap, in seconds, and returns the index of the check that finds a hang.
    fn hang_at(name: &str, checks: impl IntoIterator<Item = (u64, u64)>) -> Option<usize> {
        let mut watchdog = Watchdog { configured: None, ..Watchdog::new(WorkerTask::Measuring) };
        let mut now = Instant::now();
        checks.into_iter().position(|(gap, step)| {
            now += Duration::from_secs(gap);
            watchdog.missed_deadline(Some(&LastCall { name: name.to_owned(), step }), now).is_some()
        })
    }

    #[test]
    fn builds_get_longer_than_other_calls() {
        assert_eq!(hang_at("clFinish", [(1, 1); 200]), Some(20));
        assert_eq!(hang_at("clBuildProgram", [(1, 1); 200]), Some(120));
    }

    #[test]
    fn progress_is_no_hang() {
        assert_eq!(hang_at("clFinish", (0..200).map(|check| (1, check / 15 * 2 + 1))), None);
    }

    #[test]
    fn time_spent_stopped_does_not_count() {
        assert_eq!(hang_at("clFinish", [(1, 1), (3600, 1), (1, 1)]), None);
    }

    #[test]
    fn a_timeout_is_a_sensible_number_of_seconds() {
        assert_eq!(parse_timeout(" 1.5 "), Some(Duration::from_millis(1500)));
        assert_eq!(["0", "-1", "NaN", "inf", "1e99", "soon"].map(parse_timeout), [None; 6]);
    }
}
