//! The errors that show only once a changed run has ended.

use crate::model::{KernelSelector, RunChange, Snapshot};

/// `names_its_code` is whether the source has replay's last line.
pub fn late_error(
    kernel: &KernelSelector,
    names_its_code: bool,
    change: &RunChange,
    snapshot: &Snapshot,
) -> Option<String> {
    let RunChange { source, applied_to, left_alone, errors, .. } = change;
    let labels = || Vec::from_iter(applied_to.iter().map(|changed| &*changed.label)).join(", ");
    let is_confirmed = names_its_code && applied_to.iter().all(|changed| !changed.is_unconfirmed);
    let rows = || snapshot.kernels.iter();
    let why = match (&applied_to[..], source) {
        _ if !errors.is_empty() => return None,
        ([], Some(file)) if !left_alone.is_empty() => format!(
            "{file} was written from other code or options than this run has. Capture the kernel \
             again, or delete the file's line `// cltop: written from` to use it regardless"
        ),
        ([], _) if rows().any(|row| kernel.matches(&row.id())) => {
            "no kernel that it fits was created and launched in cltop's sight".to_owned()
        }
        ([], _) if rows().next().is_none() => "no kernel was launched".to_owned(),
        ([], _) => format!("no such kernel was launched{}", kernel.suggestion(&snapshot.kernels)),
        // Each process chooses for itself, and the numbers are the whole run's.
        _ if kernel.variant.is_some_and(|variant| {
            let is_meant = |label: &str| match variant.is_first() {
                true => !label.contains(" #"),
                false => label.ends_with(&variant.suffix()),
            };
            !applied_to.iter().all(|changed| is_meant(&changed.label))
        }) && !is_confirmed =>
        {
            format!(
                "its processes number the kernels of that name differently, so the change went to {}. \
             Use the file that replay writes",
                labels()
            )
        }
        ([first, others @ ..], Some(file))
            if !is_confirmed
                && !kernel.is_wildcard()
                && others.iter().any(|other| other.code != first.code) =>
        {
            format!(
                "{file} went to {}, which differ in their code. Use the file that replay writes, or \
                 '{}*' if it is for all",
                labels(),
                kernel.pattern
            )
        }
        _ => return None,
    };
    Some(format!("cannot change {}: {why}", change.kernel))
}
