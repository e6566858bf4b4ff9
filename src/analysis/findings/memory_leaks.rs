//! `leak` for memory: what a program never released, or holds a growing amount of.

use super::phrases::{buffers, were};
use super::{Rule, TracedProcess, rises};
use crate::analysis::sites::Site;
use crate::model::clock::SECOND;
use crate::model::{CountAndBytes, Finding, Nanos, Process, Stack};
use crate::units;

/// Growth is steady if each of this many periods ends above where it began, and none has a dip.
const PERIODS: u64 = 4;
/// The lengths of period to try. The longer one catches a slow leak.
const PERIOD_SECONDS: [u64; 2] = [2, 12];

const RELEASE_BUFFERS: &str =
    "Release each one when it is no longer needed, or create it once and reuse it.";

/// One site's objects of one kind that are not released.
pub struct Leak {
    pub finding: Finding,
    /// Names them and the site, if they were merely held until the exit and did not pile up.
    pub held: Option<String>,
}

pub fn find(traced: &TracedProcess) -> Vec<Leak> {
    match traced.process.memory_incomplete {
        true => Vec::from_iter(of_totals(traced).map(|finding| Leak { finding, held: None })),
        false => traced.sites.iter().filter_map(|site| of_site(traced, site)).collect(),
    }
}

/// At a site, a lost release looks like a leak. The program's own totals stay exact.
fn of_totals(traced: &TracedProcess) -> Option<Finding> {
    let Process { live_buffers: count, live_bytes: bytes, .. } = *traced.process;
    // After attaching, the totals have older objects too.
    (count > 0 && traced.process.has_exited() && !traced.process.attached).then(|| {
        let message = format!(
            "{} {} never released. Records were lost, so the place is not known.",
            buffers(CountAndBytes { count, bytes }),
            were(count)
        );
        Finding { bytes: Some(bytes), ..traced.finding(Rule::Leak, message, RELEASE_BUFFERS) }
    })
}

fn of_site(traced: &TracedProcess, site: &Site) -> Option<Leak> {
    let live = site.stats.live;
    let piles_up = |stack: &&Stack| {
        let count = stack.stats.live.count;
        let has_not_fallen = stack.growth.is_some_and(|rise| count > rise.to.count / 2);
        let is_rising = has_not_fallen && rises::goes_on(traced, stack.growth);
        (is_rising || count >= rises::MANY && traced.process.has_exited())
            && !rises::is_data(traced, stack)
    };
    let piles_up = site.stacks.iter().any(piles_up);
    let what = || match live.count {
        0 => format!("{} from {}", units::bytes(live.bytes), site.name()),
        _ => format!("{} from {}", buffers(live), site.name()),
    };
    let message = match live.count {
        0 if live.bytes > 0 && traced.process.has_exited() => format!(
            "{} stayed allocated for sub-buffers or images that were never released.",
            what()
        ),
        count @ 1.. if traced.process.has_exited() => {
            format!("{} {} never released.", what(), were(count))
        }
        2.. if piles_up => {
            let rate = steady_rate(traced, |time| site.live_bytes_at(time))?;
            let rate = units::bytes(rate.ceil() as u64);
            format!("{} are not released, and keep growing by {rate} a second.", what())
        }
        _ => return None,
    };
    let finding = traced.finding_at(site, |it| it.live.bytes, Rule::Leak, message, RELEASE_BUFFERS);
    let finding = Finding { bytes: Some(live.bytes), ..finding };
    Some(Leak { finding, held: (!piles_up).then(what) })
}

/// How much a running program's quantity grows in a second, if it does so steadily.
pub fn steady_rate(traced: &TracedProcess, value_at: impl Fn(Nanos) -> u64) -> Option<f64> {
    let now = traced.process.is_running().then_some(traced.snapshot.now_ns)?;
    let value = |ago: u64| value_at(now.saturating_sub(ago * SECOND));
    PERIOD_SECONDS.into_iter().find_map(|period| {
        let seconds = period * PERIODS;
        let rises = (0..PERIODS).all(|at| value(at * period) > value((at + 1) * period));
        let is_steady =
            rises && value(seconds) > 0 && (0..seconds).all(|ago| value(ago) >= value(ago + 1));
        is_steady.then(|| (value(0) - value(seconds)) as f64 / seconds as f64)
    })
}
