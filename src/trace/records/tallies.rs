//! Reads the counters of repeated transfers.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use crate::model::{BufferTransfer, ProgramEvent};
use crate::wire::{MAX_TALLIES, Record, Region, Tally, TallyOpened};

#[derive(Default)]
pub struct TallyReader {
    /// By the id of a live memory object.
    open: FxHashMap<u64, Vec<OpenTally>>,
    opened: usize,
}

struct OpenTally {
    meaning: TallyOpened,
    reported: [u64; Tally::PATTERNS.len()],
}

impl TallyReader {
    /// Comes before the record's own event, since a released object takes no more transfers.
    pub fn observe(&mut self, record: &Record, region: &Region, out: &mut Vec<ProgramEvent>) {
        match record {
            Record::TallyOpened(meaning) if self.opened < MAX_TALLIES => {
                self.opened += 1;
                let tally = OpenTally { meaning: meaning.clone(), reported: Default::default() };
                self.open.entry(meaning.id).or_default().push(tally);
            }
            Record::Released(released) => {
                for mut tally in self.open.remove(&released.id).unwrap_or_default() {
                    tally.read(region, out);
                }
            }
            _ => {}
        }
    }

    pub fn read(&mut self, region: &Region, out: &mut Vec<ProgramEvent>) {
        self.open.values_mut().flatten().for_each(|tally| tally.read(region, out));
    }
}

impl OpenTally {
    fn read(&mut self, region: &Region, out: &mut Vec<ProgramEvent>) {
        let TallyOpened { tally, id, is_read, bytes } = self.meaning;
        let Some(tally) = region.tallies.get(tally as usize) else { return };
        let (from, to) = if is_read { (Some(id), None) } else { (None, Some(id)) };
        for (pattern, reported) in Tally::PATTERNS.into_iter().zip(&mut self.reported) {
            let count = tally.counter(pattern).load(Relaxed).saturating_sub(*reported);
            if count > 0 {
                *reported += count;
                let transfer = BufferTransfer { from, to, bytes, pattern };
                out.push(ProgramEvent::TransferRepeated { transfer, count });
            }
        }
    }
}
