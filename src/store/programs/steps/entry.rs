//! Spans in the compact form in which they wait to be cut into steps.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{DeviceId, Nanos, Span, SpanKind};

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// When the host's call began.
    pub called: Nanos,
    pub start: Nanos,
    pub work: Option<Nanos>,
    /// Since the end of its queue's previous command.
    pub gap: Nanos,
    /// An index into [`CommandNames`].
    pub name: u32,
    /// 0 for the host.
    pub queue: u32,
    pub kind: SpanKind,
    pub is_estimated: bool,
}

impl Entry {
    pub fn is_command(&self) -> bool {
        self.queue != 0
    }
}

/// Numbers the distinct commands. A kernel on two devices is two commands.
#[derive(Default, Clone)]
pub struct CommandNames {
    numbers: FxHashMap<Arc<str>, Vec<u32>>,
    commands: Vec<(Arc<str>, SpanKind, Option<DeviceId>)>,
}

impl CommandNames {
    pub fn number(&mut self, span: &Span, device: Option<DeviceId>) -> u32 {
        let is_same = |&&number: &&u32| {
            let (_, kind, on) = self.commands[number as usize];
            (kind, on) == (span.subject(), device)
        };
        if let Some(&number) =
            self.numbers.get(&*span.name).and_then(|all| all.iter().find(is_same))
        {
            return number;
        }
        let number = self.commands.len() as u32;
        self.commands.push((span.name.clone(), span.subject(), device));
        self.numbers.entry(span.name.clone()).or_default().push(number);
        number
    }

    pub fn name(&self, number: u32) -> &Arc<str> {
        &self.commands[number as usize].0
    }

    pub fn device(&self, number: u32) -> Option<DeviceId> {
        self.commands[number as usize].2
    }

    pub fn is_kernel(&self, number: u32) -> bool {
        self.commands[number as usize].1 == SpanKind::Kernel
    }
}
