//! A process's kernels, programs, queues and contexts: their totals, and who created them.

use rustc_hash::FxHashMap;

use super::document::{Document, Tone};
use crate::analysis::object_sites;
use crate::model::{ObjectKind, Process, Snapshot};
use crate::units;

const MAX_SITES_PER_KIND: usize = 8;

pub fn write(document: &mut Document, snapshot: &Snapshot, process: &Process) {
    let Some(live) = process.live_objects else { return };
    let stacks = snapshot.stacks.iter().filter(|stack| stack.process == process.id);
    let frames: FxHashMap<_, _> = stacks.map(|stack| (stack.id, stack.site.as_deref())).collect();
    let sites = object_sites::by_site(process, |stack| *frames.get(&stack)?);

    document.heading("Live objects");
    document.known("Events", Some(live.events).filter(|&count| count > 0), units::grouped);
    for (label, kind, live) in [
        ("Queues", ObjectKind::Queue, live.queues),
        ("Kernels", ObjectKind::Kernel, live.kernels),
        ("Programs", ObjectKind::Program, live.programs),
        ("Contexts", ObjectKind::Context, live.contexts),
    ] {
        let sites = Vec::from_iter(sites.iter().filter(|site| site.kind == kind));
        let created =
            sites.iter().map(|site| site.sum(|it| it.created)).fold(0, u64::saturating_add);
        if live == 0 && created == 0 {
            continue;
        }
        let count = |count| units::estimate(units::grouped(count), process.memory_incomplete);
        let live = units::grouped(live);
        document.fact(
            label,
            if created > 0 { format!("{live} live, {} created", count(created)) } else { live },
        );
        for site in sites.iter().take(MAX_SITES_PER_KIND) {
            let [live, created] = [site.sum(|it| it.live), site.sum(|it| it.created)].map(count);
            let names = site.kernels(|it| it.created).map(|names| format!(": {names}"));
            let text =
                format!("{live} of {created} from {}{}", site.name(), names.unwrap_or_default());
            document.toned_fact(Tone::Dim, "", text);
        }
        document.remainder(sites.len(), MAX_SITES_PER_KIND, "sites");
    }
}
