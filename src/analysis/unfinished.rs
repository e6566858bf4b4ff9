//! Which unfinished command is the suspect, and the commands as text.

use crate::model::{
    Precedent, Process, Snapshot, UnfinishedCommand, UnfinishedWork, arguments_text,
};
use crate::units;

const NAMES_LISTED: usize = 6;

pub enum Verdict<'a> {
    /// No command that may have started could be the cause.
    Nothing,
    /// The driver's callbacks leave only this one.
    Running(&'a UnfinishedCommand),
    /// With the reason.
    Suspect(&'a UnfinishedCommand, String),
    /// With the oldest of those that it may be.
    CannotTell(&'a UnfinishedCommand),
}

impl<'a> Verdict<'a> {
    /// Chooses among the commands that may have started and that `could_cause` it.
    pub fn of(work: &'a UnfinishedWork, could_cause: impl Fn(&UnfinishedCommand) -> bool) -> Self {
        let started = work.commands.iter().filter(|it| it.may_have_started && could_cause(it));
        let started = Vec::from_iter(started);
        let launches = Vec::from_iter(started.iter().copied().filter(|it| it.is_launch));
        let new = Vec::from_iter(launches.iter().filter(|it| it.precedent != Precedent::Same));
        match (&started[..], &launches[..], &new[..]) {
            ([], ..) => Self::Nothing,
            ([oldest, ..], ..) if work.is_partial => Self::CannotTell(oldest),
            ([only], ..) if only.is_next && work.unset_user_events == 0 => Self::Running(only),
            ([only], ..) => {
                Self::Suspect(only, "the only command that may have been running".into())
            }
            (_, [only], _) => {
                Self::Suspect(only, "the only launch that may have been running".into())
            }
            (_, _, [only]) => {
                Self::Suspect(only, "the others had finished before with like arguments".into())
            }
            ([oldest, ..], ..) => Self::CannotTell(launches.first().unwrap_or(oldest)),
        }
    }

    pub fn suspect(&self) -> Option<&'a UnfinishedCommand> {
        match *self {
            Self::Running(command) | Self::Suspect(command, _) => Some(command),
            Self::Nothing | Self::CannotTell(_) => None,
        }
    }

    /// Its sentences. `verb` is "is" or "was".
    pub fn text(&self, snapshot: &Snapshot, process: &Process, verb: &str) -> Option<String> {
        let describe = |command| describe(snapshot, process, command);
        let verdict = match self {
            Self::Nothing => return None,
            Self::Running(command) => format!("The device {verb} running {}.", describe(command)),
            Self::Suspect(command, why) => format!("The suspect is {}: {why}.", describe(command)),
            Self::CannotTell(oldest) => {
                format!(
                    "cltop cannot tell which command it {verb}. It may be {}.",
                    describe(oldest)
                )
            }
        };
        Some(verdict + &self.suspect().and_then(change).unwrap_or_default())
    }
}

fn change(command: &UnfinishedCommand) -> Option<String> {
    let Precedent::Changed { argument: index, earlier_value } = &command.precedent else {
        return None;
    };
    let name = command.arguments.as_ref()?.get(*index)?.name.as_ref();
    let name = name.map_or_else(|| format!("argument {index}"), |name| format!("`{name}`"));
    Some(format!(" In an earlier launch that finished, {name} was {earlier_value}."))
}

fn name(command: &UnfinishedCommand) -> String {
    if command.is_launch { format!("`{}`", command.name) } else { format!("a {}", command.name) }
}

/// ``kernel `k` (9,216 work-items; x = buffer #1 (4 KiB)), enqueued at main (a.c:9)``.
fn describe(snapshot: &Snapshot, process: &Process, command: &UnfinishedCommand) -> String {
    let size = command.work_size.map(|size| {
        let used = |sides: [u64; 3]| Vec::from_iter(sides.into_iter().take_while(|&side| side > 0));
        let sides = |sides| Vec::from_iter(used(sides).into_iter().map(units::grouped)).join("×");
        let global = match size.global {
            [1, 0, 0] => "1 work-item".to_owned(),
            global => format!("{} work-items", sides(global)),
        };
        if size.local[0] == 0 {
            global
        } else {
            format!("{global} in groups of {}", sides(size.local))
        }
    });
    let arguments =
        command.arguments.as_deref().filter(|list| !list.is_empty()).map(arguments_text);
    let parts = [size, command.bytes.map(units::bytes), arguments];
    let parts = parts.into_iter().flatten().reduce(|all, part| format!("{all}; {part}"));
    let parts = parts.map(|parts| format!(" ({parts})")).unwrap_or_default();
    let at = Some(command.stack.at(snapshot, process)).filter(|at| !at.is_empty());
    let at = at.map(|at| format!(", enqueued{at}")).unwrap_or_default();
    format!("{}{}{parts}{at}", if command.is_launch { "kernel " } else { "" }, name(command))
}

/// `` `reorder`, `bias`, a read``, the oldest first. `None` if nothing is unfinished.
pub fn names(work: &UnfinishedWork) -> Option<String> {
    let names = Vec::from_iter(work.commands.iter().take(NAMES_LISTED).map(name));
    let more = match work.count.saturating_sub(names.len() as u64) {
        0 => String::new(),
        more => format!(" and {} more", units::grouped(more)),
    };
    (!names.is_empty()).then(|| names.join(", ") + &more)
}

/// A line for each command, the oldest first.
pub fn lines(
    snapshot: &Snapshot,
    process: &Process,
    work: &UnfinishedWork,
    suspect: Option<&UnfinishedCommand>,
) -> Vec<String> {
    let has_queues = work.commands.iter().any(|it| it.queue != work.commands[0].queue);
    let line = |(number, command): (usize, &UnfinishedCommand)| {
        let state = match suspect {
            Some(suspect) if std::ptr::eq(suspect, command) => "suspect",
            _ if command.may_have_started => "unfinished",
            _ => "not started",
        };
        let queue = if has_queues { format!(" in queue {}", command.queue) } else { String::new() };
        format!("{number}. {state}{queue}: {}", describe(snapshot, process, command))
    };
    let more = work.count.saturating_sub(work.commands.len() as u64);
    let more = (more > 0).then(|| format!("… and {} later", units::grouped(more)));
    (1..).zip(&work.commands).map(line).chain(more).collect()
}
