//! `growth`: a site held more and more as the program worked, whatever became of it at the exit.

use super::objects::{at_site, names};
use super::phrases::buffers;
use super::{Rule, TracedProcess};
use crate::analysis::objects::{self, ObjectSite};
use crate::analysis::sites::Site;
use crate::model::{CountAndBytes, Finding, Growth};
use crate::units;

const MIN_STEPS: u64 = 32;
/// Small buffers count only in numbers.
const MIN_BYTES: u64 = 1 << 20;
const MIN_SMALL_BUFFERS: u64 = 1000;

const ADVICE: &str = "Look for a list or cache that keeps each one. Release what is no longer \
                      needed, or give it a limit.";

pub fn find(traced: &TracedProcess) -> Vec<Finding> {
    // A lost release looks like growth.
    if traced.process.memory_incomplete {
        return Vec::new();
    }
    let mut findings =
        Vec::from_iter(traced.sites.iter().filter_map(|site| of_memory(traced, site)));
    // What grows at one place has one cause, so the place's first finding lists the rest.
    let mut others = vec![Vec::new(); findings.len()];
    for mut site in objects::by_site(traced.process, |stack| traced.site_of(stack)) {
        site.groups.retain(|group| steady(traced, group.growth).is_some());
        let Some(rise) = total(site.groups.iter().filter_map(|group| group.growth)) else {
            continue;
        };
        let place = site.frame.map(|_| site.name());
        match findings.iter().position(|it| place.is_some() && it.place == place) {
            Some(at) => {
                let count = units::grouped(rise.1.count);
                others[at].push(format!("{count} {}s", site.kind.name()));
            }
            None => {
                findings.push(of_objects(traced, &site, rise));
                others.push(Vec::new());
            }
        }
    }
    for (finding, others) in findings.iter_mut().zip(others).filter(|(_, it)| !it.is_empty()) {
        finding.message += &format!(" That place also came to hold {}.", others.join(", "));
    }
    findings
}

/// Loading data ends early, and a cache that fills up levels off.
fn steady(traced: &TracedProcess, growth: Option<Growth>) -> Option<Growth> {
    growth.filter(|growth| {
        let launches = traced.process.evidence.objects.launches.max(growth.last_launch);
        let span = growth.last_launch.saturating_sub(growth.first_launch);
        growth.steps >= MIN_STEPS
            && span >= launches - launches / 3
            && launches - growth.last_launch <= launches / 10
            && growth.longest_pause <= span / 4
    })
}

/// The sum of some rises: where they began and ended, and the launches of the longest.
type TotalRise = (CountAndBytes, CountAndBytes, String);

fn total(rises: impl Iterator<Item = Growth>) -> Option<TotalRise> {
    let (mut from, mut to, mut span) = (CountAndBytes::default(), CountAndBytes::default(), None);
    for rise in rises {
        from.add(rise.from);
        to.add(rise.to);
        span = span.max(Some(rise.last_launch.saturating_sub(rise.first_launch)));
    }
    Some((from, to, units::plural(span?, "launch", "launches")))
}

fn of_memory(traced: &TracedProcess, site: &Site) -> Option<Finding> {
    let rises = site.stacks.iter().filter_map(|it| Some((it.id, steady(traced, it.growth)?)));
    let (stack, _) = rises.clone().max_by_key(|(_, rise)| rise.to.bytes)?;
    let (from, to, launches) = total(rises.map(|(_, rise)| rise))?;
    let bytes = to.bytes.saturating_sub(from.bytes);
    (bytes >= MIN_BYTES || to.count >= MIN_SMALL_BUFFERS).then(|| {
        let message = format!(
            "Live memory from {} grew steadily, from {} to {}, over {launches}.{}",
            site.name(),
            buffers(from),
            buffers(to),
            fate(site.stats.live.count)
        );
        Finding {
            place: Some(site.name()),
            stack: site.frame.map(|_| stack),
            bytes: Some(bytes),
            ..traced.finding(Rule::Growth, message, ADVICE)
        }
    })
}

fn of_objects(
    traced: &TracedProcess,
    site: &ObjectSite,
    (from, to, launches): TotalRise,
) -> Finding {
    let message = format!(
        "Live {}s{} from {} grew steadily, from {} to {}, over {launches}.{}",
        site.kind.name(),
        names(site, |it| it.peak),
        site.name(),
        units::grouped(from.count),
        units::grouped(to.count),
        fate(site.sum(|it| it.live))
    );
    at_site(traced, site, |it| it.peak, traced.finding(Rule::Growth, message, ADVICE))
}

fn fate(live: u64) -> &'static str {
    if live == 0 { " They were released only after that." } else { "" }
}
