//! Findings and gates of a run whose earliest processes the store has folded into one row.

use super::{Rule, find, undecided};
use crate::model::*;
use crate::store::Store;

const PROCESSES: u32 = 2_500;

fn run(store: &mut Store, pid: u32, events: Vec<ProgramEvent>, ending: Ending) {
    let (command, at) = (vec!["test".into()], u64::from(pid) * 10);
    let started = ProgramEvent::Started { pid, role: Role::Traced, command, rank: None, at };
    let exit = matches!(ending, Ending::Exited { .. }).then_some(ProgramEvent::RanExitHandlers);
    let ended = ProgramEvent::Ended { ending, last_calls: Vec::new(), at: at + 5 };
    let events = [started].into_iter().chain(events).chain(exit).chain([ended]);
    store.apply(events.map(|event| Event::Program(ProcessId(pid.into()), event)));
}

#[test]
fn the_row_has_real_times_and_neither_repeats_a_finding_nor_hides_a_death() {
    let (mut store, success) = (Store::new(), Ending::Exited { status: Some(0) });
    let failure = FailedCall { call: "clFlush".into(), error: "CL_INVALID_VALUE".into(), count: 1 };
    let libraries =
        ProgramEvent::LibrariesUsed { loader: "loader".into(), driver: "driver".into() };
    run(&mut store, 1, vec![libraries, ProgramEvent::Failed(failure)], success);
    run(&mut store, 2, Vec::new(), Ending::Killed { signal: libc::SIGSEGV });
    store.set_findings(find(store.snapshot()), Vec::new());
    (3..=PROCESSES).for_each(|pid| run(&mut store, pid, Vec::new(), success));

    let snapshot = store.snapshot();
    let folded = snapshot.processes.iter().find(|process| process.is_folded()).unwrap();
    let listed = snapshot.processes.iter().filter(|process| process.pid > 2);
    let last_folded = u64::from(listed.map(|process| process.pid).min().unwrap() - 1);
    assert_eq!((folded.started_ns, folded.ended_ns), (10, Some(last_folded * 10 + 5)));
    assert_eq!(folded.ending, Some(success));

    let findings = find(snapshot);
    let errors = findings.iter().filter(|finding| finding.rule == Rule::ApiError.name());
    assert_eq!(Vec::from_iter(errors.map(|finding| finding.pid)), [Some(1)]);
    let [(Rule::Crash, reason)] = &undecided(snapshot, &[Rule::Crash])[..] else { panic!() };
    assert!(reason.starts_with("test (2) was killed by SIGSEGV"), "{reason}");
}
