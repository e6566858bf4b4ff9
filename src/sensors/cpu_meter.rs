//! Measures who used the host's cores during a run.

use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::{SysconfVar, sysconf};

use super::kernel_files;
use crate::model::{CpuUse, Nanos, clock};

/// The most that Linux can be built for.
const MAX_CORES: usize = 8192;
const WORD_BITS: usize = libc::c_ulong::BITS as usize;

/// The running totals at one moment.
pub struct CpuMeter {
    at: Instant,
    cores: u32,
    busy_ns: Nanos,
    cltop_ns: Nanos,
    children_ns: Nanos,
}

impl CpuMeter {
    pub fn start() -> Option<Self> {
        let stat = kernel_files::text("/proc/stat")?;
        let (cores, ticks) = busy_ticks(&stat, allowed_cores()?)?;
        let ticks_per_second = u64::try_from(sysconf(SysconfVar::CLK_TCK).ok()??).ok()?;
        Some(Self {
            at: Instant::now(),
            cores,
            busy_ns: ticks.checked_mul(clock::SECOND.checked_div(ticks_per_second)?)?,
            cltop_ns: cpu_time(UsageWho::RUSAGE_SELF)?,
            children_ns: cpu_time(UsageWho::RUSAGE_CHILDREN)?,
        })
    }

    /// The use since the start. A child's time is known only once it has been waited for.
    pub fn read(&self) -> Option<CpuUse> {
        let now = Self::start().filter(|now| now.cores == self.cores)?;
        let cltop_ns = now.cltop_ns.saturating_sub(self.cltop_ns);
        let program_ns = now.children_ns.saturating_sub(self.children_ns);
        Some(CpuUse {
            cores: self.cores,
            elapsed_ns: (now.at - self.at).as_nanos() as Nanos,
            program_ns,
            others_ns: now.busy_ns.saturating_sub(self.busy_ns + cltop_ns + program_ns),
        })
    }
}

/// A cluster's job is not disturbed by those on the node's other cores.
fn allowed_cores() -> Option<impl Fn(usize) -> bool> {
    let mut mask = [0 as libc::c_ulong; MAX_CORES / WORD_BITS];
    // SAFETY: it writes at most the given number of bytes.
    let status =
        unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let is_allowed = move |core: usize| {
        mask.get(core / WORD_BITS).is_some_and(|word| word >> (core % WORD_BITS) & 1 == 1)
    };
    (status == 0).then_some(is_allowed)
}

fn cpu_time(who: UsageWho) -> Option<Nanos> {
    let usage = getrusage(who).ok()?;
    (usage.user_time() + usage.system_time()).num_nanoseconds().try_into().ok()
}

/// The number of allowed cores in `/proc/stat`, and the ticks in which they were not idle.
fn busy_ticks(stat: &str, is_allowed: impl Fn(usize) -> bool) -> Option<(u32, u64)> {
    let of_core = |line: &str| {
        let (core, fields) = line.strip_prefix("cpu")?.split_once(' ')?;
        core.parse().ok().filter(|&core| is_allowed(core))?;
        let fields: Result<Vec<u64>, _> = fields.split_whitespace().map(str::parse).collect();
        // The guests' times, which follow, are part of `user` and `nice`.
        let [user, nice, system, _idle, _iowait, irq, softirq, steal, ..] = fields.ok()?[..] else {
            return None;
        };
        Some([user, nice, system, irq, softirq, steal].into_iter().fold(0, u64::saturating_add))
    };
    let cores = stat.lines().filter_map(of_core).map(|ticks| (1, ticks));
    cores.reduce(|(cores, sum), (_, ticks)| (cores + 1, sum.saturating_add(ticks)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAT: &str = "cpu  30 0 3 900 90 0 0 500 7 0\ncpu0 10 0 1 400 40 0 0 200 7 0\n\
                        cpu2 20 0 2 500 50 0 0 300 0 0\nintr 9 9 9 9 9 9 9 9 9\n";

    #[test]
    fn allowed_cores_count_with_the_time_that_the_hypervisor_took() {
        assert_eq!(busy_ticks(STAT, |_| true), Some((2, 533)));
        assert_eq!(busy_ticks(STAT, |core| core == 2), Some((1, 322)));
        assert_eq!(busy_ticks(STAT, |_| false), None);
    }

    #[test]
    fn a_damaged_line_adds_no_core() {
        let mut random = fastrand::Rng::with_seed(21);
        for _ in 0..500 {
            let mut damaged = STAT.to_owned();
            let at = random.usize(..STAT.len());
            damaged.replace_range(at..=at, random.choice(["", " ", "-", "x", "\n"]).unwrap());
            assert!(matches!(busy_ticks(&damaged, |_| true), None | Some((1 | 2, _))), "{damaged}");
        }
    }
}
