//! The launches that the user has asked for, and what has become of each.

use std::collections::{BTreeMap, BTreeSet};

use super::LaunchSelector;
use crate::model::{KernelId, ProcessId, Snapshot};
use crate::units;
use crate::wire::capture::NEVER;

/// One launch in one process.
#[derive(Debug, Clone)]
pub struct OfferedLaunch {
    pub process: ProcessId,
    pub kernel: KernelId,
    /// Among the launches of its variant, and of its name.
    pub numbers: [u64; 2],
}

type Subject = (ProcessId, KernelId);

pub struct CaptureRequest {
    selector: LaunchSelector,
    /// The one process that it is for, if it comes from the screen.
    process: Option<ProcessId>,
    /// Those that are being captured, or have been, or cannot be.
    settled: BTreeSet<Subject>,
    /// Why the latest try came to nothing, where a later launch may do.
    postponed: BTreeMap<Subject, String>,
}

/// The requests that a launch fulfils.
pub struct Claim {
    requests: Vec<usize>,
    subject: Subject,
    /// The launch's number, if it is known, and the number that was asked for.
    pub numbers: Option<[u64; 2]>,
    /// Why that one was not captured.
    pub delay: Option<String>,
}

#[derive(Default)]
pub struct Requests(Vec<CaptureRequest>);

impl CaptureRequest {
    fn is_open(&self, process: ProcessId) -> bool {
        self.process.is_none_or(|own| own == process)
            && (self.selector.is_wildcard() || self.settled.is_empty())
    }

    fn wants(&self, launch: &OfferedLaunch) -> bool {
        self.is_open(launch.process)
            && self.selector.matches(&launch.kernel)
            && !self.settled.contains(&(launch.process, launch.kernel.clone()))
    }

    fn counter(&self) -> usize {
        self.selector.counts_by_name().into()
    }

    /// Why it has not been fulfilled by the end, a sentence for each kernel.
    fn disappointments(&self, snapshot: &Snapshot) -> Vec<String> {
        let Self { selector, settled, postponed, .. } = self;
        if !selector.is_wildcard() && !settled.is_empty() {
            return Vec::new();
        }
        if !postponed.is_empty() {
            let explain =
                |((_, kernel), why): (&Subject, _)| format!("cannot capture {kernel}: {why}");
            return postponed.iter().map(explain).collect();
        }
        if !settled.is_empty() {
            return Vec::new();
        }
        let mut launches = BTreeMap::new();
        for kernel in snapshot.kernels.iter().filter(|kernel| selector.matches(&kernel.id())) {
            let variant = (!selector.counts_by_name()).then_some(kernel.variant);
            *launches.entry((kernel.process, &kernel.name, variant)).or_insert(0) +=
                kernel.launches;
        }
        let why = match launches.into_values().max().unwrap_or(0) {
            _ if self.process.is_some() => "it was not launched again".to_owned(),
            0 => format!(
                "no such kernel was launched{}",
                self.selector.kernel.suggestion(&snapshot.kernels)
            ),
            count if count < selector.number => {
                let times = units::plural(count, "time", "times");
                let launched = if selector.is_wildcard() {
                    "no kernel was launched more than"
                } else {
                    "it was launched"
                };
                format!("{launched} {times}, so there was no launch {}", selector.number)
            }
            _ => "cltop did not answer the program in time".to_owned(),
        };
        vec![format!("cannot capture {selector}: {why}")]
    }
}

impl Requests {
    pub fn add(&mut self, selector: LaunchSelector, process: Option<ProcessId>) {
        let (settled, postponed) = Default::default();
        self.0.push(CaptureRequest { selector, process, settled, postponed });
    }

    /// Takes back a request from the screen that is still open, and says whether there was one.
    pub fn withdraw(&mut self, process: ProcessId, kernel: &KernelId) -> bool {
        let launch = OfferedLaunch { process, kernel: kernel.clone(), numbers: [0; 2] };
        let request =
            self.0.iter_mut().find(|request| request.process.is_some() && request.wants(&launch));
        request.map(|request| request.settled.insert((process, launch.kernel))).is_some()
    }

    /// Whether the command line has asked for anything.
    pub fn were_made_for_all(&self) -> bool {
        self.0.iter().any(|request| request.process.is_none())
    }

    pub fn are_open(&self, process: ProcessId) -> bool {
        self.0.iter().any(|request| request.is_open(process))
    }

    /// The reply to the tracer: the first launch that is wanted, by each of its two counts.
    pub fn schedule(&self, launch: &OfferedLaunch) -> [u64; 2] {
        let mut due = [NEVER; 2];
        for request in self.0.iter().filter(|request| request.wants(launch)) {
            due[request.counter()] = due[request.counter()].min(request.selector.number);
        }
        due
    }

    /// `None` if nobody wants the launch, as when another process came first.
    pub fn claim(&mut self, launch: &OfferedLaunch) -> Option<Claim> {
        let subject = (launch.process, launch.kernel.clone());
        let mut claim = Claim { requests: Vec::new(), subject, numbers: None, delay: None };
        for (index, request) in self.0.iter_mut().enumerate() {
            let numbers @ [number, asked] =
                [launch.numbers[request.counter()], request.selector.number];
            if request.wants(launch) && number >= asked {
                request.settled.insert(claim.subject.clone());
                claim.delay = request.postponed.remove(&claim.subject).or(claim.delay);
                claim.numbers = claim.numbers.or(request.process.is_none().then_some(numbers));
                claim.requests.push(index);
            }
        }
        (!claim.requests.is_empty()).then_some(claim)
    }

    /// Opens the requests again, for a later launch.
    pub fn postpone(&mut self, claim: Claim, why: &str) {
        for index in claim.requests {
            self.0[index].settled.remove(&claim.subject);
            self.0[index].postponed.insert(claim.subject.clone(), why.to_owned());
        }
    }

    /// What has not been captured, and whether the command line asked for it.
    pub fn disappointments(&self, snapshot: &Snapshot) -> Vec<(String, bool)> {
        let of_request = |request: &CaptureRequest| {
            let is_required = request.process.is_none();
            request.disappointments(snapshot).into_iter().map(move |why| (why, is_required))
        };
        self.0.iter().flat_map(of_request).collect()
    }
}
