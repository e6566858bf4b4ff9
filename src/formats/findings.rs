//! Findings as text.

use std::io::{self, Write};

use crate::model::{Role, Snapshot, Stack, text};

/// A site is often a helper, and its callers tell more.
const CALLERS_SHOWN: usize = 3;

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
        let places = [library, stack.and_then(callers)];
        for detail in places.iter().flatten().chain(&finding.commands).chain(&finding.advice) {
            writeln!(out, "  {}", text::line(detail))?;
        }
    }
    Ok(())
}

/// The user's functions that lead to the site, up to `main` or the first one without a name.
fn callers(stack: &Stack) -> Option<String> {
    let site = stack.frames.iter().position(|frame| Some(frame) == stack.site.as_ref())?;
    let own: Vec<_> = stack.frames[site..].iter().filter(|frame| !frame.is_skipped).collect();
    let pairs = own.windows(2).take(CALLERS_SHOWN).take_while(|pair| {
        pair[0].function.as_deref() != Some("main") && pair[1].function.is_some()
    });
    let callers: Vec<_> = pairs.map(|pair| pair[1].to_string()).collect();
    (!callers.is_empty()).then(|| format!("Called from {}.", callers.join(", from ")))
}
