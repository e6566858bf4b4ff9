//! Which kernels `--check=KERNEL,…` means.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use crate::state::Tracer;
use crate::system;
use crate::wire::capture::TIMEOUT_SECONDS;
use crate::wire::{CHECK_SEPARATOR, CheckOutcome, ChoiceAsked};

const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// They are counted, since the clock runs on while a process is stopped.
const MAX_POLLS: u64 = TIMEOUT_SECONDS * 1_000;

#[derive(Default)]
pub struct Choice {
    /// As the user typed them, or empty for all kernels.
    names: Vec<Vec<u8>>,
    questions: u32,
    is_unanswered: bool,
}

impl Choice {
    pub fn new(list: &[u8]) -> Self {
        let names = list.split(|&byte| byte == CHECK_SEPARATOR).filter(|name| !name.is_empty());
        Self { names: names.map(Vec::from).collect(), ..Self::default() }
    }

    pub fn admit(
        &mut self,
        tracer: &Tracer,
        name: impl FnOnce() -> Vec<u8>,
    ) -> Result<(), CheckOutcome> {
        if self.names.is_empty() {
            return Ok(());
        }
        let name = name();
        let is_chosen = self.names.contains(&name)
            || name.starts_with(b"_Z") && self.ask(tracer, name).ok_or(CheckOutcome::TimedOut)?;
        is_chosen.then_some(()).ok_or(CheckOutcome::NotChosen)
    }

    /// The tracer has no demangler, so cltop compares a mangled name.
    fn ask(&mut self, tracer: &Tracer, name: Vec<u8>) -> Option<bool> {
        self.questions += 1;
        let question = self.questions;
        tracer.channel.send(ChoiceAsked { question, name, chosen: self.names.clone() });
        // One long wait is enough, since cltop may be gone.
        let polls = if self.is_unanswered { 0 } else { MAX_POLLS };
        let answer = (0..polls).find_map(|_| {
            system::without_cancellation(|| std::thread::sleep(POLL_INTERVAL));
            let answer = tracer.channel.region.choice.load(Acquire);
            (answer >> 1 == u64::from(question)).then_some(answer & 1 == 1)
        });
        self.is_unanswered = answer.is_none();
        answer
    }
}
