//! The monotonic clock at the price of one instruction, for one thread.
//!
//! The C library's takes several cache lines and pages, which the driver has evicted by the next
//! call. This one reads it once a millisecond, and counts the processor's ticks in between. It is
//! never ahead of that clock, and mostly less than a microsecond behind.

use std::cell::Cell;

use super::system;

const WINDOW_NS: u64 = 1_000_000;
/// Rates are fixed-point numbers.
const FRACTION_BITS: u32 = 32;
/// A rate is made lower by this fraction, which is more than NTP changes it.
const MARGIN_DIVISOR: u64 = 1024;
/// The margin and two wide readings each take their share of a window.
pub const MAX_LAG_NS: u64 = 3 * WINDOW_NS / MARGIN_DIVISOR;
/// Two rates in a row must agree to this fraction. Ticks may jump, as when a machine has slept.
const AGREEMENT_DIVISOR: u64 = 128;

#[derive(Default)]
#[repr(C)]
pub struct Clock {
    anchor_ticks: Cell<u64>,
    anchor_ns: Cell<u64>,
    /// How long the anchor lasts. It is 0 while the rate is in doubt.
    window_ticks: Cell<u64>,
    ns_per_tick: Cell<u64>,
    /// What it has last returned.
    latest_ns: Cell<u64>,
    /// Where the next measurement of the rate starts.
    baseline: Cell<Reading>,
}

/// The C library's clock, and the ticks just before and after it.
#[derive(Default, Clone, Copy)]
struct Reading {
    before: u64,
    ns: u64,
    after: u64,
}

impl Clock {
    #[inline(always)]
    pub fn now(&self) -> u64 {
        let now = self.at(ticks()).unwrap_or_else(|| self.read_slowly());
        self.latest_ns.set(now);
        now
    }

    /// Without the lag. Unlike [`system::now`], it keeps this thread's later readings from being earlier.
    pub fn exact_now(&self) -> u64 {
        let now = self.read_slowly();
        self.latest_ns.set(now);
        now
    }

    #[inline(always)]
    fn at(&self, ticks: u64) -> Option<u64> {
        let elapsed = ticks.wrapping_sub(self.anchor_ticks.get());
        (elapsed < self.window_ticks.get())
            .then(|| self.anchor_ns.get() + ((elapsed * self.ns_per_tick.get()) >> FRACTION_BITS))
    }

    #[cold]
    #[inline(never)]
    fn read_slowly(&self) -> u64 {
        self.anchor(Reading { before: ticks(), ns: system::now(), after: ticks() })
    }

    fn anchor(&self, reading: Reading) -> u64 {
        self.anchor_ticks.set(reading.after);
        // It has run ahead if the ticks have sped up, as in a virtual machine that has moved.
        self.anchor_ns.set(reading.ns.max(self.latest_ns.get()));
        let baseline = self.baseline.get();
        let (ns, ticks) =
            (reading.ns.wrapping_sub(baseline.ns), reading.after.wrapping_sub(baseline.before));
        let width = |Reading { before, after, .. }| after.wrapping_sub(before);
        // A reading is wide if the thread was interrupted in it.
        if ns >= WINDOW_NS && width(reading).max(width(baseline)) < ticks / MARGIN_DIVISOR {
            let rate = ((u128::from(ns) << FRACTION_BITS) / u128::from(ticks)) as u64;
            let rate = rate - rate / MARGIN_DIVISOR;
            let agrees = self.ns_per_tick.replace(rate).abs_diff(rate) < rate / AGREEMENT_DIVISOR;
            self.window_ticks.set(if agrees { (WINDOW_NS << FRACTION_BITS) / rate } else { 0 });
            self.baseline.set(reading);
        } else if ns >= WINDOW_NS && width(reading) < width(baseline) / 2 {
            self.baseline.set(reading);
        }
        if self.anchor_ns.get() > reading.ns {
            self.window_ticks.set(0);
        }
        self.anchor_ns.get()
    }
}

#[inline(always)]
fn ticks() -> u64 {
    // SAFETY: the C library's clock runs the same instruction.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        return std::arch::x86_64::_rdtsc();
        #[cfg(target_arch = "aarch64")]
        {
            let ticks;
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack));
            ticks
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_just_behind_the_truth_through_pauses_interruptions_and_jumps_of_the_ticks() {
        for (seed, ticks_per_us) in [(1, 1_000), (2, 2_445), (3, 5_000)] {
            let (clock, mut random) = (Clock::default(), fastrand::Rng::with_seed(seed));
            let (mut truth, mut offset, mut latest, mut slow_reads) = (1u64 << 40, 0u64, 0, 0);
            for _ in 0..200_000 {
                truth += if random.u32(..5_000) == 0 { 50_000_000 } else { random.u64(..8_000) };
                if random.u32(..20_000) == 0 {
                    offset = random.u64(1 << 40..);
                }
                let ticks = |ns: u64| (ns * ticks_per_us / 1_000).wrapping_add(offset);
                let now = clock.at(ticks(truth)).unwrap_or_else(|| {
                    let interruption = if random.u32(..50) == 0 { 3_000_000 } else { 0 };
                    let before = ticks(truth);
                    (truth, slow_reads) = (truth + 20 + interruption, slow_reads + 1);
                    clock.anchor(Reading { before, ns: truth, after: ticks(truth + 20) })
                });
                assert!(
                    latest <= now && now <= truth && truth - now < MAX_LAG_NS,
                    "{now} at {truth}"
                );
                latest = now;
            }
            assert!(slow_reads < 20_000, "{slow_reads}");
        }
    }

    #[test]
    fn it_does_not_go_back_when_the_ticks_speed_up() {
        let (clock, mut ticks) = (Clock::default(), 0);
        for step in 1..3_000u64 {
            let ns = step * 10_000;
            ticks += if step < 1_020 { 10_000 } else { 30_000 };
            let reading = Reading { before: ticks, ns, after: ticks };
            let now = clock.at(ticks).unwrap_or_else(|| clock.anchor(reading));
            assert!(clock.latest_ns.replace(now) <= now && (step < 1_500 || now <= ns), "{step}");
        }
    }

    #[test]
    fn no_reading_is_earlier_than_an_exact_one_before_it() {
        let (clock, start) = (Clock::default(), system::now());
        while clock.window_ticks.get() == 0 || system::now() - start < 10 * WINDOW_NS {
            let lagging = (0..1000).map(|_| clock.now()).last();
            let (before, exact, next) = (system::now(), clock.exact_now(), clock.now());
            assert!(lagging <= Some(exact) && before <= exact && exact <= next);
        }
    }

    #[test]
    fn it_follows_the_real_clock() {
        let (clock, start) = (Clock::default(), system::now());
        while clock.window_ticks.get() == 0 || system::now() - start < 10 * WINDOW_NS {
            let (before, now, after) = (system::now(), clock.now(), system::now());
            assert!((before - WINDOW_NS / 16..=after).contains(&now));
        }
    }
}
