//! The log of a queue's commands, which is read while it is overwritten.

#[allow(dead_code, reason = "only the way from writer to reader is checked here")]
#[path = "../../src/wire/command_log.rs"]
mod real;

use std::sync::Arc;

use loom::sync::atomic;
use loom::thread;
use real::{CommandLog, LoggedCommand};

use crate::Reached;

fn command(at: u64) -> LoggedCommand {
    LoggedCommand { enqueued_at: at + 1, series: 1, stack: 2, detail: at as u32 }
}

#[test]
fn a_reader_gets_a_command_whole_or_not_at_all() {
    static OUTCOMES: [Reached; 2] = [const { Reached::new() }; 2];
    loom::model(|| {
        let log = Arc::new(CommandLog::<2>::empty());
        let readers_log = log.clone();
        let reading = thread::spawn(move || readers_log.read(0));
        (0..3).for_each(|sequence| log.write(sequence, command(sequence)));
        let read = reading.join().unwrap();
        assert!(read.is_none_or(|read| read == command(0)), "{read:?}");
        OUTCOMES[usize::from(read.is_some())].note();
    });
    OUTCOMES.iter().for_each(Reached::assert);
}

#[test]
fn the_latest_commands_are_read_back_but_for_refused_ones() {
    loom::model(|| {
        let log = CommandLog::<4>::empty();
        (0..10).for_each(|sequence| log.write(sequence, command(sequence)));
        // The first has been overwritten by command 9.
        [5, 8].into_iter().for_each(|sequence| log.mark_refused(sequence));
        let read = Vec::from_iter((0..12).filter_map(|sequence| log.read(sequence)));
        assert_eq!(read, [command(7), command(9)]);
    });
}
