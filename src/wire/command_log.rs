//! Each queue's latest commands, timed or not, in a ring buffer that overwrites its oldest.
//!
//! A command is written before the driver sees it, so it is there if the driver crashes or hangs.

// tests/orderings includes this file with loom's atomics in their place.
use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicU64, fence};

/// Live queues past this many have no log.
pub const COMMAND_LOGS: usize = 32;
pub const LOGGED_COMMANDS: usize = 8_192;
/// In place of a series, for a command that the driver refused.
const REFUSED: u64 = 0xffff;

#[repr(C, align(64))]
pub struct CommandLog<const ENTRIES: usize = LOGGED_COMMANDS> {
    /// The queue's number, or 0. A released queue's log stays until another queue needs it.
    pub queue: AtomicU64,
    /// Differs for each queue that gets a log. Queues' numbers start again at each attachment.
    pub tenancy: AtomicU64,
    pub device: AtomicU64,
    pub is_in_order: AtomicU64,
    /// How many commands have been written. A command's sequence number is the count before it.
    pub enqueued: AtomicU64,
    /// The commands with lower sequence numbers are known to have finished.
    pub finished: AtomicU64,
    entries: [[AtomicU64; 2]; ENTRIES],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LoggedCommand {
    /// When the call that enqueued it began.
    pub enqueued_at: u64,
    pub series: u16,
    /// 0 unless it was taken, which it is for timed commands.
    pub stack: u16,
    /// For a launch, its position in the [`super::ArgumentLog`]. For a transfer, its bytes, up to
    /// `u32::MAX`.
    pub detail: u32,
}

impl<const ENTRIES: usize> CommandLog<ENTRIES> {
    #[cfg(test)]
    pub fn empty() -> Self {
        let [queue, tenancy, device, is_in_order, enqueued, finished] = Default::default();
        let entries = std::array::from_fn(|_| Default::default());
        Self { queue, tenancy, device, is_in_order, enqueued, finished, entries }
    }

    /// Gives the log to another queue.
    pub fn restart(&self, tenancy: u64, queue: u32, device: u32, is_in_order: bool) {
        self.queue.store(0, Relaxed);
        fence(Release);
        self.enqueued.store(0, Relaxed);
        self.finished.store(0, Relaxed);
        self.tenancy.store(tenancy, Relaxed);
        self.device.store(device.into(), Relaxed);
        self.is_in_order.store(is_in_order.into(), Relaxed);
        self.queue.store(queue.into(), Release);
    }

    /// For one writer at a time, with consecutive sequence numbers.
    #[inline]
    pub fn write(&self, sequence: u64, command: LoggedCommand) {
        let LoggedCommand { enqueued_at, series, stack, detail } = command;
        let [time, rest] = self.entry(sequence);
        fence(Release);
        time.store(enqueued_at, Relaxed);
        rest.store(u64::from(series) | u64::from(stack) << 16 | u64::from(detail) << 32, Relaxed);
        self.enqueued.store(sequence + 1, Release);
    }

    /// Of the cache line after a command's. cltop has read it last, so a write to it would stall.
    #[inline]
    pub fn address_ahead(&self, sequence: u64) -> usize {
        std::ptr::from_ref(self.entry(sequence)) as usize + 64
    }

    pub fn mark_refused(&self, sequence: u64) {
        if self.holds(sequence) {
            self.entry(sequence)[1].store(REFUSED, Relaxed);
        }
    }

    /// The sequence numbers of the commands that have not been overwritten.
    pub fn sequences(&self) -> std::ops::Range<u64> {
        let end = self.enqueued.load(Acquire);
        // The oldest entry is the one that is being replaced.
        end.saturating_sub(ENTRIES as u64 - 1)..end
    }

    /// `None` if the command was refused or has been overwritten. Check `queue` afterwards.
    pub fn read(&self, sequence: u64) -> Option<LoggedCommand> {
        let was_held = self.holds(sequence);
        let [enqueued_at, rest] = self.entry(sequence).each_ref().map(|word| word.load(Relaxed));
        fence(Acquire);
        let (series, stack, detail) = (rest as u16, (rest >> 16) as u16, (rest >> 32) as u32);
        (was_held && self.holds(sequence) && u64::from(series) != REFUSED)
            .then_some(LoggedCommand { enqueued_at, series, stack, detail })
    }

    fn holds(&self, sequence: u64) -> bool {
        self.sequences().contains(&sequence)
    }

    fn entry(&self, sequence: u64) -> &[AtomicU64; 2] {
        &self.entries[sequence as usize % ENTRIES]
    }
}
