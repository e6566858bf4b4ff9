//! Which unfinished command is the suspect, and the commands as text.

use nix::sys::signal::Signal::{self, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

use crate::model::{
    BlockedCall, CallStack, Ending, KernelArgument, ObjectKind, Precedent, Process, Snapshot,
    UnfinishedCommand, UnfinishedWork, arguments_text,
};
use crate::units;
use crate::wire::COMMAND_LOGS;

/// Any other signal comes from outside, and says nothing about the program's work.
const FAULTS: [Signal; 7] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS];
const NAMES_LISTED: usize = 6;
/// More would push the rest of a finding off a small screen. [`lines`] has them all.
const MAX_ARGUMENTS_IN_VERDICT: usize = 6;

/// The signal that killed the process, if it was of its own making.
pub fn fatal_fault(process: &Process) -> Option<Signal> {
    let Ending::Killed { signal } = process.ending? else { return None };
    Signal::try_from(signal).ok().filter(|signal| FAULTS.contains(signal))
}

/// What to say of a process that died of a fault while OpenCL is known to have been idle.
pub fn idle_crash_text(process: &Process) -> Option<&'static str> {
    fatal_fault(process)?;
    let work = process.unfinished.as_ref()?;
    let queues = process.objects.iter().filter(|group| group.kind == ObjectKind::Queue);
    let most_queues = queues.map(|group| group.peak).fold(0, u64::saturating_add);
    let is_all_seen = !work.is_partial
        && most_queues <= COMMAND_LOGS as u64
        && process.untraced.is_empty()
        && process.dropped_records == 0;
    let was_idle = work.count == 0 && process.last_calls.is_empty();
    (is_all_seen && was_idle && process.device_failure.is_none()).then_some(
        "no command was unfinished and no thread was in an OpenCL call; run it in a debugger",
    )
}

pub enum Blame<'a> {
    /// No command that may have started could be the cause.
    Nothing,
    /// The driver's callbacks leave only this one.
    Running(&'a UnfinishedCommand),
    /// With the reason.
    Suspect(&'a UnfinishedCommand, String),
    /// With the oldest of those that it may be.
    CannotTell(&'a UnfinishedCommand),
}

impl<'a> Blame<'a> {
    /// Chooses among the commands that may have started and that `could_cause` it.
    pub fn of(work: &'a UnfinishedWork, could_cause: impl Fn(&UnfinishedCommand) -> bool) -> Self {
        let started =
            work.commands.iter().filter(|command| command.may_have_started && could_cause(command));
        let started = Vec::from_iter(started);
        let launches = Vec::from_iter(started.iter().copied().filter(|it| it.is_launch));
        let new =
            Vec::from_iter(launches.iter().filter(|launch| launch.precedent != Precedent::Same));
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
                Self::Suspect(only, "the others had finished before with similar arguments".into())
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
        let describe = |command| describe(snapshot, process, command, MAX_ARGUMENTS_IN_VERDICT);
        let blame = match self {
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
        Some(blame + &self.suspect().and_then(change).unwrap_or_default())
    }
}

fn change(command: &UnfinishedCommand) -> Option<String> {
    let Precedent::Changed { argument: index, earlier_value } = &command.precedent else {
        return None;
    };
    let arguments = command.arguments.as_ref()?;
    let KernelArgument { name, value, .. } = arguments.get(*index)?;
    let name =
        name.as_ref().map_or_else(|| format!("argument {index}"), |name| format!("`{name}`"));
    let is_left_out = arguments.len() > MAX_ARGUMENTS_IN_VERDICT;
    let now = if is_left_out { format!(", and not {value}") } else { String::new() };
    Some(format!(" In an earlier launch that finished, {name} was {earlier_value}{now}."))
}

fn name(command: &UnfinishedCommand) -> String {
    if command.is_launch { format!("`{}`", command.name) } else { format!("a {}", command.name) }
}

/// ``kernel `k` (9,216 work-items; x = buffer #1 (4 KiB)), enqueued at main (a.c:9)``.
fn describe(
    snapshot: &Snapshot,
    process: &Process,
    command: &UnfinishedCommand,
    max_arguments: usize,
) -> String {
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
    let arguments = command.arguments.as_deref().and_then(|list| match list.len() {
        0 => None,
        count if count > max_arguments => Some(format!("{count} arguments")),
        _ => Some(arguments_text(list)),
    });
    let parts = [size, command.bytes.map(units::bytes), arguments];
    let parts = parts.into_iter().flatten().reduce(|all, part| format!("{all}; {part}"));
    let parts = parts.map(|parts| format!(" ({parts})")).unwrap_or_default();
    let at = Some(at_site(command.stack, snapshot, process)).filter(|at| !at.is_empty());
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
    let has_queues = work.commands.iter().any(|command| command.queue != work.commands[0].queue);
    let line = |(number, command): (usize, &UnfinishedCommand)| {
        let state = match suspect {
            Some(suspect) if std::ptr::eq(suspect, command) => "suspect",
            _ if command.may_have_started => "unfinished",
            _ => "not started",
        };
        let queue = if has_queues { format!(" in queue {}", command.queue) } else { String::new() };
        format!("{number}. {state}{queue}: {}", describe(snapshot, process, command, usize::MAX))
    };
    let more = work.count.saturating_sub(work.commands.len() as u64);
    let more = (more > 0).then(|| format!("… and {} later", units::grouped(more)));
    (1..).zip(&work.commands).map(line).chain(more).collect()
}

/// ` at step (sim.c:140)`, or nothing.
pub fn at_site(call: CallStack, snapshot: &Snapshot, process: &Process) -> String {
    let site = snapshot.stack(process.id, call.id).and_then(|stack| stack.site.as_ref());
    let doubt = if call.is_guessed { " probably" } else { "" };
    site.map(|site| format!("{doubt} at {site}")).unwrap_or_default()
}

/// `clFinish for 4.10 s at step (sim.c:140)`.
pub fn blocked_call_text(blocked: &BlockedCall, snapshot: &Snapshot, process: &Process) -> String {
    let (time, at) =
        (units::duration(blocked.duration_ns), at_site(blocked.stack, snapshot, process));
    format!("{} for {time}{at}", blocked.call)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ObjectGroup;

    #[test]
    fn a_verdict_counts_many_arguments_and_the_list_has_them() {
        let argument = |at: u32| KernelArgument { value: at.to_string(), ..Default::default() };
        let command = UnfinishedCommand {
            name: "k".into(),
            is_launch: true,
            arguments: Some((100..125).map(argument).collect()),
            precedent: Precedent::Changed { argument: 3, earlier_value: "0".into() },
            ..Default::default()
        };
        let (snapshot, process) = (Snapshot::default(), Process::default());
        assert_eq!(
            Blame::Running(&command).text(&snapshot, &process, "was").unwrap(),
            "The device was running kernel `k` (25 arguments). In an earlier launch that \
             finished, argument 3 was 0, and not 103."
        );
        let work = UnfinishedWork { count: 1, commands: vec![command], ..Default::default() };
        assert!(lines(&snapshot, &process, &work, None)[0].ends_with("argument 24 = 124)"));
    }

    #[test]
    fn opencl_is_cleared_of_a_crash_only_if_all_was_seen_to_be_idle() {
        let is_cleared = |change: fn(&mut Process)| {
            let mut process = Process {
                ending: Some(Ending::Killed { signal: SIGSEGV as i32 }),
                unfinished: Some(UnfinishedWork::default()),
                ..Process::default()
            };
            change(&mut process);
            idle_crash_text(&process).is_some()
        };
        assert!(is_cleared(|_| ()));
        assert!(!is_cleared(|process| process.ending = Some(Ending::Killed { signal: 9 })));
        assert!(!is_cleared(|process| process.last_calls.push("clFinish".into())));
        assert!(!is_cleared(|process| process.untraced.push("native kernels".into())));
        assert!(!is_cleared(|process| process.unfinished.as_mut().unwrap().count = 1));
        assert!(!is_cleared(|process| process.unfinished.as_mut().unwrap().is_partial = true));
        assert!(!is_cleared(|process| {
            let peak = COMMAND_LOGS as u64 + 1;
            process.objects.push(ObjectGroup {
                kind: ObjectKind::Queue,
                peak,
                ..Default::default()
            });
        }));
    }
}
