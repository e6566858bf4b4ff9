//! Why a worker process died or was killed, and the message that says so.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::protocol::LastCall;
use crate::units;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FailureCause {
    Ended(Option<ExitStatus>),
    Hung(Duration),
    /// It sent something that is not a reply.
    InvalidReply,
    /// The system could not start it.
    NotStarted(String),
    /// cltop is quitting, and no longer waits for it.
    Interrupted,
}

/// Displays as the rest of a sentence: "The driver {failure}".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WorkerFailure {
    pub cause: FailureCause,
    pub call: Option<LastCall>,
    /// The last line that the worker's process printed.
    pub last_output_line: Option<String>,
}

impl WorkerFailure {
    pub fn is_hang(&self) -> bool {
        matches!(self.cause, FailureCause::Hung(_))
    }

    /// Whether a driver may have caused it.
    pub fn is_driver_fault(&self) -> bool {
        !matches!(self.cause, FailureCause::NotStarted(_) | FailureCause::Interrupted)
    }

    /// Appends the query to the call's name, as in `clGetDeviceInfo(CL_DEVICE_NAME)`.
    pub fn with_query(mut self, query: &str) -> Self {
        if let Some(call) = &mut self.call {
            call.name = format!("{}({query})", call.name);
        }
        self
    }
}

impl From<FailureCause> for WorkerFailure {
    fn from(cause: FailureCause) -> Self {
        Self { cause, call: None, last_output_line: None }
    }
}

impl fmt::Display for WorkerFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match &self.call {
            Some(call) if call.has_returned() => format!("after {}", call.name),
            Some(call) => format!("in {}", call.name),
            None => "before its first call".to_owned(),
        };
        let what = match &self.cause {
            FailureCause::Ended(status) => {
                match status.map(|status| (status.signal(), status.code())) {
                    Some((Some(libc::SIGKILL), _)) => format!("was killed (SIGKILL) {place}"),
                    Some((Some(signal), _)) => {
                        let name = Signal::try_from(signal).map_or("a signal", Signal::as_str);
                        format!("crashed ({name}) {place}")
                    }
                    Some((_, Some(code))) => format!("exited (status {code}) {place}"),
                    _ => format!("ended {place}"),
                }
            }
            FailureCause::Hung(limit) => {
                format!("hung {place} (no answer for {})", units::duration(limit.as_nanos() as u64))
            }
            FailureCause::InvalidReply => format!("corrupted its worker's messages {place}"),
            FailureCause::NotStarted(reason) => {
                format!("was not tried, since no worker process started: {reason}")
            }
            FailureCause::Interrupted => format!("was interrupted {place}"),
        };
        match &self.last_output_line {
            Some(words) => write!(formatter, "{what}; it last printed “{words}”"),
            None => formatter.write_str(&what),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(cause: FailureCause, step: u64) -> String {
        let call = Some(LastCall { name: "clFinish".to_owned(), step });
        WorkerFailure { cause, call, last_output_line: None }.to_string()
    }

    #[test]
    fn it_says_what_happened_and_where() {
        let ended = |raw| FailureCause::Ended(Some(ExitStatus::from_raw(raw)));
        assert_eq!(text(ended(libc::SIGSEGV), 1), "crashed (SIGSEGV) in clFinish");
        assert_eq!(text(ended(3 << 8), 2), "exited (status 3) after clFinish");
        let hung = FailureCause::Hung(Duration::from_secs(20));
        assert_eq!(text(hung, 1), "hung in clFinish (no answer for 20.0 s)");
    }
}
