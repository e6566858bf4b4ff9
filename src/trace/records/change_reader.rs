//! What one process says of the run's changes.

use std::sync::atomic::Ordering::Relaxed;

use super::kernel_names::KernelNames;
use crate::model::{ChangeNews, ChangedKernel, CodeHash, Event, OTHER_KERNELS, text};
use crate::wire::change::ChangeOutcome;
use crate::wire::{ChangeMet, Record, Region};

#[derive(Default)]
pub struct ChangeReader {
    /// The launches that have been reported, by change. It ends at the last that has applied.
    counted: Vec<u64>,
}

impl ChangeReader {
    pub fn observe(&mut self, record: &Record, names: &KernelNames) -> Option<Event> {
        let Record::ChangeMet(ChangeMet { change, kernel, identity, outcome, cause }) = record
        else {
            return None;
        };
        let index =
            Some(*change as usize).filter(|&index| index < crate::wire::change::MAX_CHANGES)?;
        self.counted.resize(self.counted.len().max(index + 1), 0);
        let id = kernel.and_then(|number| names.id(number).cloned());
        let label = id.unwrap_or_else(|| OTHER_KERNELS.into()).to_string();
        let news = match outcome {
            ChangeOutcome::Applied | ChangeOutcome::Unconfirmed => {
                let is_unconfirmed = *outcome == ChangeOutcome::Unconfirmed;
                ChangeNews::Applied(ChangedKernel {
                    label,
                    code: CodeHash(*identity),
                    is_unconfirmed,
                })
            }
            ChangeOutcome::OtherCode => ChangeNews::LeftAlone(label),
            ChangeOutcome::Refused => ChangeNews::Failed(format!(
                "cannot change {label}: {}",
                text::from_c(cause).trim_end()
            )),
        };
        Some(Event::Change { index, news })
    }

    pub fn poll(&mut self, region: &Region, out: &mut Vec<Event>) {
        for (index, counted) in self.counted.iter_mut().enumerate() {
            let more = region.changed_launches[index].load(Relaxed).saturating_sub(*counted);
            *counted += more;
            out.extend(
                (more > 0).then_some(Event::Change { index, news: ChangeNews::Launches(more) }),
            );
        }
    }
}
