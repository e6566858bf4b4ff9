//! `growth`: a site held more and more as the program worked, whatever became of it at the exit.

use super::event_leaks::{self, EventSite};
use super::object_leaks::{at_site, names};
use super::phrases::buffers;
use super::{Rule, TracedProcess, rises};
use crate::analysis::object_sites::{self, ObjectSite};
use crate::analysis::sites::Site;
use crate::model::{CountAndBytes, Finding, Growth, ObjectKind};
use crate::units;

/// Small buffers count only in numbers.
const MIN_BYTES: u64 = 1 << 20;

const ADVICE: &str = "Look for a list or cache that keeps each one. Release what is no longer \
                      needed, or give it a limit.";

pub struct GrowingSite {
    pub finding: Finding,
    /// The finding's message, for another finding that has named the site.
    pub evidence: String,
}

/// The rise of one kind of object at one site.
struct Rise {
    /// `memory`, ``kernels (`scale`)``.
    subject: String,
    from: String,
    to: String,
    launches: u64,
    /// `64 kernels`.
    held: String,
    is_released: bool,
    /// A sentence on other places that the figures include, or nothing.
    other_places: String,
    /// Without its message.
    finding: Finding,
}

pub fn find(traced: &TracedProcess) -> Vec<GrowingSite> {
    // A lost release looks like growth.
    if traced.process.memory_incomplete {
        return Vec::new();
    }
    let memory = traced.sites.iter().filter_map(|site| of_memory(traced, site));
    let objects = object_sites::by_site(traced.process, |stack| traced.site_of(stack));
    let objects = objects.into_iter().filter_map(|site| of_objects(traced, site));
    let events =
        event_leaks::by_site(traced).into_iter().filter_map(|site| of_events(traced, &site));
    // What grows at one place has one cause, so the place's first rise lists the rest.
    let mut places: Vec<(Rise, Vec<String>)> = Vec::new();
    for rise in memory.chain(objects).chain(events) {
        let is_here = |(first, _): &&mut (Rise, _)| {
            rise.finding.stack.is_some() && first.finding.place == rise.finding.place
        };
        match places.iter_mut().find(is_here) {
            Some((_, others)) => others.push(rise.held),
            None => places.push((rise, Vec::new())),
        }
    }
    places.into_iter().map(|(rise, others)| describe(rise, &others)).collect()
}

fn describe(rise: Rise, others: &[String]) -> GrowingSite {
    let Rise { subject, from, to, launches, is_released, other_places, finding, held: _ } = rise;
    let launches = units::plural(launches, "launch", "launches");
    let mut grew = format!("grew steadily, from {from} to {to}, over {launches}.");
    if is_released {
        grew += " They were released, but only after the growth had ended.";
    }
    if !others.is_empty() {
        grew += &format!(" That place also came to hold {}.", others.join(", "));
    }
    let message =
        format!("Live {subject} from {} {grew}", finding.place.as_deref().unwrap_or_default())
            + &other_places;
    let evidence = format!("Its live {subject} {grew}");
    GrowingSite { finding: Finding { message, ..finding }, evidence }
}

/// The sum of some rises: where they began and ended, and the launches of the longest.
fn total(rises: impl Iterator<Item = Growth>) -> Option<(CountAndBytes, CountAndBytes, u64)> {
    let (mut from, mut to, mut span) = (CountAndBytes::default(), CountAndBytes::default(), None);
    for rise in rises {
        from.add(rise.from);
        to.add(rise.to);
        span = span.max(Some(rise.last_launch.saturating_sub(rise.first_launch)));
    }
    Some((from, to, span?))
}

fn steady(traced: &TracedProcess, growth: Option<Growth>) -> Option<Growth> {
    growth.filter(|&rise| rises::is_steady(traced, rise))
}

fn blank_finding(traced: &TracedProcess) -> Finding {
    traced.finding(Rule::Growth, String::new(), ADVICE)
}

fn of_memory(traced: &TracedProcess, site: &Site) -> Option<Rise> {
    let rising = site.stacks.iter().filter_map(|stack| {
        let rise = steady(traced, stack.growth).filter(|_| !rises::is_data(traced, stack))?;
        Some((stack.id, rise))
    });
    let (stack, _) = rising.clone().max_by_key(|(_, rise)| rise.to.bytes)?;
    let (from, to, launches) = total(rising.map(|(_, rise)| rise))?;
    let bytes = to.bytes.saturating_sub(from.bytes);
    (bytes >= MIN_BYTES || to.count >= rises::MANY).then(|| Rise {
        subject: "memory".to_owned(),
        from: buffers(from),
        to: buffers(to),
        launches,
        held: buffers(to),
        is_released: site.stats.live.count == 0,
        other_places: String::new(),
        finding: Finding {
            place: Some(site.name()),
            stack: site.frame.map(|_| stack),
            bytes: Some(bytes),
            ..blank_finding(traced)
        },
    })
}

fn of_objects(traced: &TracedProcess, mut site: ObjectSite) -> Option<Rise> {
    site.groups.retain(|group| steady(traced, group.growth).is_some());
    let (from, to, launches) = total(site.groups.iter().filter_map(|group| group.growth))?;
    Some(Rise {
        subject: format!("{}s{}", site.kind.name(), names(&site, |it| it.peak)),
        from: units::grouped(from.count),
        to: units::grouped(to.count),
        launches,
        held: site.kind.counted(to.count),
        is_released: site.sum(|it| it.live) == 0,
        other_places: String::new(),
        finding: at_site(traced, &site, |it| it.peak, blank_finding(traced)),
    })
}

/// The tracer reports only some of the highs, so the last one may fall short of the peak.
fn of_events(traced: &TracedProcess, site: &EventSite) -> Option<Rise> {
    let rising = site.groups.iter().filter_map(|group| steady(traced, group.growth));
    let (from, to, launches) = total(rising)?;
    (to.count >= rises::MANY).then(|| Rise {
        subject: "events".to_owned(),
        from: units::grouped(from.count),
        to: format!("at least {}", units::grouped(to.count)),
        launches,
        held: format!("at least {}", ObjectKind::Event.counted(to.count)),
        is_released: site.live() == 0,
        other_places: site.others_text(traced),
        finding: site.place(blank_finding(traced)),
    })
}
