//! Whether the cltop that started the program is still there to answer it.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use crate::side_stack;
use crate::state::Tracer;
use crate::system;
use crate::wire::DIRECTORY_VARIABLE;
use crate::wire::capture::TIMEOUT_SECONDS;

const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(2);
/// A live cltop usually answers sooner, and is then not looked for.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Listener {
    /// The run's directory, which cltop keeps locked for as long as it lives.
    directory: Option<PathBuf>,
}

impl Default for Listener {
    fn default() -> Self {
        Self { directory: env::var_os(DIRECTORY_VARIABLE).map(PathBuf::from) }
    }
}

impl Listener {
    /// Repeats `attempt` until it gives something, cltop is dead, or [`TIMEOUT_SECONDS`] have passed.
    /// Sleeps are added up, since the clock runs on while a process is stopped.
    pub fn poll<R>(&self, tracer: &Tracer, mut attempt: impl FnMut() -> Option<R>) -> Option<R> {
        let (mut slept, mut look_at) = (Duration::ZERO, LOOK_INTERVAL);
        loop {
            let outcome = attempt();
            if outcome.is_some() || slept.as_secs() >= TIMEOUT_SECONDS {
                return outcome;
            } else if slept >= look_at {
                look_at += LOOK_INTERVAL;
                if !tracer.is_attached() && self.is_dead() {
                    return attempt();
                }
            }
            let sleep = (slept / 8).clamp(SHORTEST_SLEEP, LONGEST_SLEEP);
            side_stack::sleep(sleep);
            slept += sleep;
        }
    }

    fn is_dead(&self) -> bool {
        let is_unlocked = |path| File::open(path).is_ok_and(|it| it.try_lock_shared().is_ok());
        system::without_cancellation(|| self.directory.as_ref().is_some_and(is_unlocked))
    }
}
