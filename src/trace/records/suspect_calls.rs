//! Picks out the calls that findings report: misuse and repeated builds.

use rustc_hash::FxHashMap;

use crate::model::{CallIssue, ProgramEvent, SuspectCall};
use crate::wire::{self, Misuse, Record};

const MAX_FINGERPRINTS: usize = 10_000;

#[derive(Default)]
pub struct SuspectCallDetector {
    /// The id of the first build with each fingerprint.
    first_builds: FxHashMap<u64, u64>,
}

impl SuspectCallDetector {
    pub fn observe(&mut self, record: &Record) -> Option<ProgramEvent> {
        let (issue, call, stack, total_ns) = match *record {
            Record::Suspected(wire::Suspected { call, misuse, stack }) => {
                let issue = match misuse {
                    Misuse::ZeroSize => CallIssue::ZeroSize,
                    Misuse::UnbuiltProgram => CallIssue::UnbuiltProgram,
                };
                (issue, call, stack, None)
            }
            Record::Built(ref built) => {
                let issue = CallIssue::Rebuild { of: self.earlier_build(built)? };
                (issue, built.call, built.stack, Some(built.duration_ns))
            }
            _ => return None,
        };
        let call = call.name().to_owned();
        Some(ProgramEvent::Suspect(SuspectCall {
            issue,
            call,
            stack,
            count: 1,
            total_ns,
            ..SuspectCall::default()
        }))
    }

    /// The id of the build that this one repeats. A build that repeats none is remembered.
    fn earlier_build(&mut self, built: &wire::Built) -> Option<u64> {
        let fingerprint = built.fingerprint?;
        let first = self.first_builds.get(&fingerprint).copied();
        if first.is_none() && self.first_builds.len() < MAX_FINGERPRINTS {
            self.first_builds.insert(fingerprint, built.build);
        }
        first
    }
}
