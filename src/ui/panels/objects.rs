//! A process's kernels, programs, queues and contexts: their totals, and who created them.

use rustc_hash::FxHashMap;

use crate::analysis::object_sites;
use crate::model::{ObjectKind, Process, Snapshot};
use crate::ui::styles::StyleRole;
use crate::ui::widgets::text_view::TextContent;
use crate::units;

const MAX_SITES_PER_KIND: usize = 8;

pub fn write(content: &mut TextContent, snapshot: &Snapshot, process: &Process) {
    let Some(live) = process.live_objects else { return };
    let stacks = snapshot.stacks.iter().filter(|stack| stack.process == process.id);
    let frames: FxHashMap<_, _> = stacks.map(|stack| (stack.id, stack.site.as_deref())).collect();
    let sites = object_sites::by_site(process, |stack| *frames.get(&stack)?);

    content.heading("Live objects");
    content.field("Events", units::grouped(live.events));
    for (label, kind, live) in [
        ("Queues", ObjectKind::Queue, live.queues),
        ("Kernels", ObjectKind::Kernel, live.kernels),
        ("Programs", ObjectKind::Program, live.programs),
        ("Contexts", ObjectKind::Context, live.contexts),
    ] {
        let sites = Vec::from_iter(sites.iter().filter(|site| site.kind == kind));
        let created = sites.iter().map(|it| it.sum(|it| it.created)).fold(0, u64::saturating_add);
        let count = |count| units::estimate(units::grouped(count), process.memory_incomplete);
        let live = units::grouped(live);
        content.field(
            label,
            if created > 0 { format!("{live} live, {} created", count(created)) } else { live },
        );
        for site in sites.iter().take(MAX_SITES_PER_KIND) {
            let [live, created] = [site.sum(|it| it.live), site.sum(|it| it.created)].map(count);
            let names = site.kernels(|it| it.created).map(|names| format!(": {names}"));
            let text =
                format!("{live} of {created} from {}{}", site.name(), names.unwrap_or_default());
            content.styled_field(StyleRole::Dim, "", text);
        }
        if let more @ 1.. = sites.len().saturating_sub(MAX_SITES_PER_KIND) {
            let more = units::plural(more as u64, "more site", "more sites");
            content.styled_field(StyleRole::Dim, "", format!("and {more}"));
        }
    }
}
