//! Findings as text.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use crate::model::{Finding, Frame, Role, Snapshot, Stack, text};

/// A site is often a helper, and its callers tell more.
const CALLERS_SHOWN: usize = 3;
const EXCUSED_SHOWN: usize = 8;

/// Writes nothing if there are none.
pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> io::Result<()> {
    if !snapshot.findings.is_empty() {
        writeln!(out, "\nFINDINGS")?;
    }
    let has_many = snapshot.processes.iter().filter(|it| it.role == Role::Traced).count() > 1;
    for finding in &snapshot.findings {
        let process = snapshot.process(finding.process).filter(|_| has_many);
        let owner = process.map(|process| format!(" in {} ({})", process.name(), process.pid));
        let headline =
            format!("{}{}: {}", finding.rule, owner.unwrap_or_default(), finding.message);
        writeln!(out, "{}", text::line(&headline))?;
        let stack = finding.stack.and_then(|id| snapshot.stack(finding.process, id));
        let library = stack.and_then(Stack::library_text).map(|place| format!("Inside {place}."));
        let places = [library, stack.and_then(|it| callers(it).or_else(|| named_neighbours(it)))];
        for detail in places.iter().flatten().chain(&finding.commands).chain(&finding.advice) {
            writeln!(out, "  {}", text::line(detail))?;
        }
    }
    excused(snapshot).iter().try_for_each(|line| writeln!(out, "\n{}", text::line(line)))
}

/// `Excused: leak at load (sim.c:30), api-error at probe (sim.c:12).`
fn excused(snapshot: &Snapshot) -> Option<String> {
    let name = |it: &Finding| format!("{} at {}", it.rule, it.place.as_deref().unwrap_or("?"));
    let names = BTreeSet::from_iter(snapshot.excused.iter().map(name));
    let more = names.len().checked_sub(EXCUSED_SHOWN).filter(|&more| more > 0);
    let shown =
        names.into_iter().take(EXCUSED_SHOWN).chain(more.map(|it| format!("and {it} more")));
    shown.reduce(|list, name| format!("{list}, {name}")).map(|list| format!("Excused: {list}."))
}

/// The user's functions that lead to the site, up to `main` or the first one without a name.
fn callers(stack: &Stack) -> Option<String> {
    let own: Vec<_> =
        stack.frames[stack.site_index()?..].iter().filter(|frame| !frame.is_skipped).collect();
    let pairs = own.windows(2).take(CALLERS_SHOWN).take_while(|pair| {
        pair[0].function.as_deref() != Some("main") && pair[1].function.is_some()
    });
    let callers: Vec<_> = pairs.map(|pair| pair[1].to_string()).collect();
    (!callers.is_empty()).then(|| format!("Called from {}.", callers.join(", from ")))
}

/// For a site that is only an offset, as in a stripped program: the nearest exported functions.
fn named_neighbours(stack: &Stack) -> Option<String> {
    let (inner, outer) = stack.frames.split_at(stack.site_index()?);
    let site = outer.first().filter(|site| site.function.is_none())?;
    // A name in another file, such as the C library, does not say where this is.
    let is_named = |frame: &&Arc<Frame>| frame.function.is_some() && frame.module == site.module;
    match (inner.iter().rfind(is_named), outer.iter().find(is_named)) {
        (Some(callee), Some(caller)) => Some(format!("On the way from {caller} to {callee}.")),
        (Some(callee), None) => Some(format!("On the way to {callee}.")),
        (None, Some(caller)) => Some(format!("On the way from {caller}.")),
        (None, None) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The innermost first, with the site second. `-` has no name.
    fn neighbours(frames: &[(&str, &str)]) -> Option<String> {
        let frame = |(&(function, module), offset): (&(&str, &str), u64)| {
            let function = (function != "-").then(|| function.to_owned());
            let (module, offset) = (Some(module.to_owned()), Some(offset));
            Arc::new(Frame { function, module, offset, ..Frame::default() })
        };
        let frames = Vec::from_iter(frames.iter().zip(1..).map(frame));
        named_neighbours(&Stack { site: Some(frames[1].clone()), frames, ..Stack::default() })
    }

    #[test]
    fn a_site_without_a_name_is_placed_between_the_named_functions_of_its_file() {
        let (bare, start) = (("-", "app"), ("__libc_start_main", "libc"));
        assert_eq!(
            neighbours(&[("alloc", "app"), bare, bare, ("export", "app"), start]).unwrap(),
            "On the way from export (app+0x4) to alloc (app+0x1)."
        );
        assert_eq!(neighbours(&[bare, bare, start]), None);
        assert_eq!(neighbours(&[("alloc", "app"), ("step", "app"), bare]), None);
    }
}
