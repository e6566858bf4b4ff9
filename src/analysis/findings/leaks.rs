//! `leak`: what a program never released, or holds a growing amount of.

use super::phrases::{buffers, were};
use super::{Rule, TracedProcess};
use crate::analysis::sites::Site;
use crate::model::clock::SECOND;
use crate::model::{CountAndBytes, Finding, Nanos, Process};
use crate::units;

/// Growth is steady if each of this many periods ends above where it began, and none has a dip.
const PERIODS: u64 = 4;
/// The lengths of period to try. The longer one catches a slow leak.
const PERIOD_SECONDS: [u64; 2] = [2, 12];
/// A deep queue holds some hundreds of events for good reason.
const MIN_GROWING_EVENTS: u64 = 1000;

const RELEASE_BUFFERS: &str =
    "Release each one when it is no longer needed, or create it once and reuse it.";
const RELEASE_EVENTS: &str =
    "Call clReleaseEvent on each event that a command returns, or pass NULL where none is needed.";

pub fn find(traced: &TracedProcess) -> Vec<Finding> {
    let mut findings: Vec<_> = match traced.process.memory_incomplete {
        true => of_totals(traced).into_iter().collect(),
        false => traced.sites.iter().filter_map(|site| of_site(traced, site)).collect(),
    };
    findings.extend(of_events(traced));
    findings
}

/// At a site, a lost release looks like a leak. The program's own totals stay exact.
fn of_totals(traced: &TracedProcess) -> Option<Finding> {
    let Process { live_buffers: count, live_bytes: bytes, .. } = *traced.process;
    // After attaching, the totals have older objects too.
    (count > 0 && traced.has_exited() && !traced.process.attached).then(|| {
        let message = format!(
            "{} {} never released. Records were lost, so the place is not known.",
            buffers(CountAndBytes { count, bytes }),
            were(count)
        );
        Finding { bytes: Some(bytes), ..traced.finding(Rule::Leak, message, RELEASE_BUFFERS) }
    })
}

fn of_site(traced: &TracedProcess, site: &Site) -> Option<Finding> {
    let live = site.stats.live;
    let what = || format!("{} from {}", buffers(live), site.name());
    let message = match live.count {
        0 if live.bytes > 0 && traced.has_exited() => format!(
            "{} from {} stayed allocated for sub-buffers or images that were never released.",
            units::bytes(live.bytes),
            site.name()
        ),
        0 => return None,
        count if traced.has_exited() => format!("{} {} never released.", what(), were(count)),
        1 => return None,
        _ => {
            let rate = steady_growth(traced, |time| site.live_bytes_at(time))?;
            let rate = units::bytes(rate.ceil() as u64);
            format!("{} are not released, and keep growing by {rate} a second.", what())
        }
    };
    let finding = traced.finding_at(site, |it| it.live.bytes, Rule::Leak, message, RELEASE_BUFFERS);
    Some(Finding { bytes: Some(live.bytes), ..finding })
}

fn of_events(traced: &TracedProcess) -> Option<Finding> {
    let live = traced.process.live_objects?.events;
    let events = units::plural(live, "event", "events");
    let mut message = match live {
        1.. if traced.has_exited() => format!("{events} {} never released.", were(live)),
        MIN_GROWING_EVENTS.. => {
            let history = &traced.process.evidence.live_events;
            let rate = units::count(steady_growth(traced, |time| history.at(time))?);
            format!("{events} are not released, and keep growing by {rate} a second.")
        }
        _ => return None,
    };
    let kernels = (traced.kernels.iter())
        .map(|it| (it.live_events, format!("launches of `{}`", it.label()), it.label()));
    let transfers = traced.transfers.iter().map(|it| {
        let place = format!("{} commands", it.kind.name());
        (it.live_events, place.clone(), place)
    });
    let mut place = Some("events".to_owned());
    if let Some((count @ 1.., source, name)) = kernels.chain(transfers).max() {
        message += &format!(" {} came from {source}.", units::grouped(count.min(live)));
        place = Some(name);
    }
    Some(Finding { place, ..traced.finding(Rule::Leak, message, RELEASE_EVENTS) })
}

/// How much a running program's quantity grows in a second, if it does so steadily.
fn steady_growth(traced: &TracedProcess, value_at: impl Fn(Nanos) -> u64) -> Option<f64> {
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
