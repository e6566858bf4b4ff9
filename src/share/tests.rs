use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use super::{Publisher, Subscriber, directory};
use crate::model::*;

const TIMEOUT: Duration = Duration::from_secs(60);

fn traced_snapshot(launches: u64, ending: Option<Ending>) -> Snapshot {
    let process = |id, role| Process { id: ProcessId(id), role, ending, ..Process::default() };
    Snapshot {
        processes: vec![process(1, Role::Traced), process(2, Role::Worker)],
        kernels: vec![Kernel { process: ProcessId(1), launches, ..Kernel::default() }],
        ..Snapshot::default()
    }
}

/// A publisher, and a subscriber that has received its first snapshot.
fn connected(directory: &Path) -> (Publisher, Subscriber, mpsc::Receiver<Vec<Event>>) {
    let mut publisher = Publisher::start_in(directory).unwrap();
    let (sender, batches) = mpsc::channel();
    let subscriber = Subscriber::start_in(
        directory.into(),
        EventSink::new(move |batch| drop(sender.send(batch))),
    );
    let first = (0..3000).find_map(|_| {
        publisher.publish(&traced_snapshot(5, None));
        batches.recv_timeout(Duration::from_millis(20)).ok()
    });
    let [Event::Shared(first)] = &first.unwrap()[..] else { panic!("no snapshot") };
    assert_eq!((first.processes.len(), first.kernels[0].launches), (1, 5));
    (publisher, subscriber, batches)
}

fn events(batches: &mpsc::Receiver<Vec<Event>>) -> impl Iterator<Item = Event> {
    std::iter::from_fn(|| batches.recv_timeout(TIMEOUT).ok()).flatten()
}

#[test]
fn a_viewer_gets_the_final_snapshot_and_the_socket_goes() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("cltop");
    let (publisher, _subscriber, batches) = connected(&directory);
    publisher.finish(&traced_snapshot(9, Some(Ending::Exited { status: Some(0) })));
    assert!(
        events(&batches)
            .any(|event| matches!(event, Event::Shared(last) if last.kernels[0].launches == 9))
    );
    assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
}

#[test]
fn a_program_whose_cltop_died_is_marked_incomplete() {
    let root = tempfile::tempdir().unwrap();
    let (publisher, _subscriber, batches) = connected(&root.path().join("cltop"));
    drop(publisher);
    assert!(
        events(&batches).any(
            |event| matches!(event, Event::Shared(last) if last.processes[0].memory_incomplete)
        )
    );
}

#[test]
fn a_viewer_that_never_reads_does_not_stop_the_publisher() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("cltop");
    let mut publisher = Publisher::start_in(&directory).unwrap();
    let _stuck = UnixStream::connect(directory::sockets(&directory).next().unwrap()).unwrap();
    let mut large = traced_snapshot(1, None);
    large.kernels[0].name = "k".repeat(4 << 20);
    publisher.publish(&large);
    publisher.publish(&large);
    publisher.finish(&large);
    assert_eq!(directory::sockets(&directory).count(), 0);
}

#[test]
fn the_next_start_clears_a_killed_cltops_socket() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("cltop");
    let _running = Publisher::start_in(&directory).unwrap();
    let left_behind = directory.join("4294967295-0.sock");
    drop(UnixListener::bind(&left_behind).unwrap());
    let _next = Publisher::start_in(&directory).unwrap();
    assert!(!left_behind.exists());
    assert_eq!(directory::sockets(&directory).count(), 2);
}

#[test]
fn a_directory_that_others_can_enter_is_neither_used_nor_read() {
    let root = tempfile::tempdir().unwrap();
    let directory = root.path().join("cltop");
    let _running = Publisher::start_in(&directory).unwrap();
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(Publisher::start_in(&directory).is_err());
    assert_eq!(directory::sockets(&directory).count(), 0);
}
