//! The ring between the tracer and cltop.

#[allow(dead_code, reason = "only the way from writer to reader is checked here")]
#[path = "../../src/wire/ring.rs"]
mod real;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use loom::cell::Cell;
use loom::thread;
use real::{Ring, RingReader, RingWriter};

use crate::Reached;

mod atomic {
    pub(super) use super::AtomicU64;
}

/// Takes the place of the ring's atomics. A relaxed access also touches a plain cell, so loom
/// reports a race if a word is read before it is published, or reused before it has been read.
#[derive(Default)]
struct AtomicU64 {
    value: loom::sync::atomic::AtomicU64,
    witness: Cell<()>,
}

// SAFETY: loom runs one thread at a time, and checks each access to the cell.
unsafe impl Sync for AtomicU64 {}

impl AtomicU64 {
    fn load(&self, order: Ordering) -> u64 {
        if order == Ordering::Relaxed {
            self.witness.get();
        }
        self.value.load(order)
    }

    fn store(&self, value: u64, order: Ordering) {
        if order == Ordering::Relaxed {
            self.witness.set(());
        }
        self.value.store(value, order);
    }
}

/// Three words long, so the third entry wraps around a ring of eight.
fn entry(number: u8) -> [u8; 20] {
    [number; 20]
}

#[test]
fn no_word_is_read_too_early_or_overwritten_too_soon() {
    static HAS_WRAPPED: Reached = Reached::new();
    loom::model(|| {
        let ring = Arc::new(Ring::<8>::empty());
        let writers_ring = ring.clone();
        let writing = thread::spawn(move || {
            let mut writer = RingWriter::default();
            let fits =
                |&number: &u8| writer.push(&writers_ring, 8, |out| out.extend(entry(number)));
            (0..3).filter(fits).map(entry).collect::<Vec<_>>()
        });
        let (mut reader, mut received) = (RingReader::default(), Vec::new());
        let mut drain = || reader.drain(&ring, 9, |bytes| received.push(bytes.to_vec())).unwrap();
        drain();
        let sent = writing.join().unwrap();
        drain();
        assert_eq!(received, sent);
        if sent.len() == 3 {
            HAS_WRAPPED.note();
        }
    });
    HAS_WRAPPED.assert();
}
