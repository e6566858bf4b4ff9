//! Gives unfinished commands their names, arguments and history.

use super::{FailureReader, argument_text};
use crate::model::{CallStack, Nanos, Precedent, UnfinishedCommand, UnfinishedWork, Work};
use crate::trace::records::translate::Translator;
use crate::wire::{self, Unfinished};

impl FailureReader {
    pub(super) fn describe(
        &self,
        unfinished: &Unfinished,
        translator: &Translator,
    ) -> UnfinishedWork {
        let describe = |command| self.describe_command(command, translator);
        let commands = Vec::from_iter(unfinished.listed.iter().filter_map(describe));
        let expected = |&[series, count]: &[u64; 2]| match self.series.get(&(series as u32)) {
            Some(launches) => Some(launches.longest_ns?.saturating_mul(count)),
            None => Some(0),
        };
        let add = |sum: Nanos, series| Some(sum.saturating_add(expected(series)?));
        let has_changed =
            |command: &UnfinishedCommand| matches!(command.precedent, Precedent::Changed { .. });
        let is_comparable = !commands.iter().any(has_changed);
        UnfinishedWork {
            count: unfinished.counts.iter().fold(0, |sum, [_, count]| count.saturating_add(sum)),
            is_partial: unfinished.is_partial || commands.len() < unfinished.listed.len(),
            expected_ns: unfinished.counts.iter().try_fold(0, add).filter(|_| is_comparable),
            unset_user_events: unfinished.unset_user_events,
            unflushed_queue: Some(unfinished.unflushed_queue).filter(|&queue| queue != 0),
            was_in_tracer: false,
            thread_stack_bytes: None,
            commands,
        }
    }

    fn describe_command(
        &self,
        command: &wire::UnfinishedCommand,
        translator: &Translator,
    ) -> Option<UnfinishedCommand> {
        let (device, work) = translator.work(command.series, 0)?;
        let stack = match (command.stack, self.series.get(&command.series)) {
            (0, Some(history)) => CallStack { id: history.latest_stack, is_guessed: true },
            (id, _) => CallStack { id, is_guessed: false },
        };
        let wire::UnfinishedCommand { queue, may_have_started, is_next, detail, .. } = *command;
        let common = UnfinishedCommand {
            device,
            queue,
            stack,
            may_have_started,
            is_next,
            ..Default::default()
        };
        let (given, parameters) =
            (command.arguments.as_deref(), self.parameters_of(command.series));
        Some(match work {
            Work::Transfer { kind, .. } => UnfinishedCommand {
                name: kind.name().to_owned(),
                bytes: (detail < u32::MAX).then_some(detail.into()),
                ..common
            },
            Work::Kernel { kernel, work_size } => UnfinishedCommand {
                name: kernel.to_string(),
                is_launch: true,
                work_size,
                arguments: given
                    .map(|list| argument_text::describe(list, parameters, &self.memory)),
                without_memory: given
                    .and_then(|list| argument_text::without_memory(list, parameters)),
                local_bytes: given.map_or(0, argument_text::local_bytes),
                precedent: work_size.and_then(|_| self.precedent(command)).unwrap_or_default(),
                ..common
            },
        })
    }

    fn precedent(&self, command: &wire::UnfinishedCommand) -> Option<Precedent> {
        let (own, earlier) = (command.arguments.as_ref()?, command.earlier_arguments.as_ref()?);
        let changed = own.iter().zip(earlier).position(|(&a, &b)| !self.memory.are_alike(a, b));
        Some(changed.map_or(Precedent::Same, |argument| {
            let parameter = self.parameters_of(command.series).get(argument);
            let earlier_value = argument_text::value(earlier[argument], parameter, &self.memory);
            Precedent::Changed { argument, earlier_value }
        }))
    }
}
