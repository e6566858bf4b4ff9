//! How a worker was lost, in words.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::opencl::call::LastCall;
use crate::units;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
    Ended(Option<ExitStatus>),
    Hung(Duration),
    /// It sent something that is not a reply.
    Garbled,
    /// The system could not start it.
    NotStarted(String),
    /// cltop is quitting, and no longer waits for it.
    Abandoned,
}

/// Its text follows a subject: "The driver {failure}".
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub cause: Cause,
    pub call: Option<LastCall>,
    /// The last line that the worker's process printed.
    pub last_words: Option<String>,
}

impl Failure {
    pub fn is_hang(&self) -> bool {
        matches!(self.cause, Cause::Hung(_))
    }

    /// Whether a driver can be to blame.
    pub fn is_drivers(&self) -> bool {
        !matches!(self.cause, Cause::NotStarted(_) | Cause::Abandoned)
    }

    /// Adds to the call's name what it was asked.
    pub fn asking(mut self, query: &str) -> Self {
        if let Some(call) = &mut self.call {
            call.name = format!("{}({query})", call.name);
        }
        self
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, call: None, last_words: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match &self.call {
            Some(call) if call.has_returned() => format!("after {}", call.name),
            Some(call) => format!("in {}", call.name),
            None => "before its first call".to_owned(),
        };
        let what = match &self.cause {
            Cause::Ended(status) => match status.map(|status| (status.signal(), status.code())) {
                Some((Some(libc::SIGKILL), _)) => format!("was killed (SIGKILL) {place}"),
                Some((Some(signal), _)) => {
                    let name = Signal::try_from(signal).map_or("a signal", Signal::as_str);
                    format!("crashed ({name}) {place}")
                }
                Some((_, Some(code))) => format!("exited (status {code}) {place}"),
                _ => format!("ended {place}"),
            },
            Cause::Hung(limit) => {
                format!("hung {place} (no answer for {})", units::duration(limit.as_nanos() as u64))
            }
            Cause::Garbled => format!("garbled its worker's messages {place}"),
            Cause::NotStarted(reason) => format!("got no worker process: {reason}"),
            Cause::Abandoned => format!("was left {place}"),
        };
        match &self.last_words {
            Some(words) => write!(formatter, "{what}; it last printed “{words}”"),
            None => formatter.write_str(&what),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(cause: Cause, step: u64) -> String {
        let call = Some(LastCall { name: "clFinish".to_owned(), step });
        Failure { cause, call, last_words: None }.to_string()
    }

    #[test]
    fn it_says_what_happened_and_where() {
        let ended = |raw| Cause::Ended(Some(ExitStatus::from_raw(raw)));
        assert_eq!(text(ended(libc::SIGSEGV), 1), "crashed (SIGSEGV) in clFinish");
        assert_eq!(text(ended(3 << 8), 2), "exited (status 3) after clFinish");
        let hung = Cause::Hung(Duration::from_secs(20));
        assert_eq!(text(hung, 1), "hung in clFinish (no answer for 20.0 s)");
    }
}
