//! Gathers the values that a failed call was given, and the limits that apply to them.
//!
//! The driver is asked only about objects that are known to be live, since it may crash on others.

use std::sync::atomic::Ordering::Relaxed;

use super::roles::{self, Role};
use crate::dispatch::Dispatch;
use crate::hooks::kernel::Kernel;
use crate::invocation::{Invocation, array, narrow, string};
use crate::parameters;
use crate::state::Tracer;
use crate::wire::{BufferKind, Call, Fact, FailureEvidence, KernelState};

const CONTEXT_DEVICES: usize = 0x1081;
const MEMORY_FLAGS: usize = 0x1101;
const MEMORY_SIZE: usize = 0x1102;
const MEMORY_CONTEXT: usize = 0x1106;
const IMAGE_EXTENT: [usize; 3] = [0x1114, 0x1115, 0x1116];
const KERNEL_NAMES: usize = 0x1168;
const KERNEL_CONTEXT: usize = 0x1193;
const EVENT_CONTEXT: usize = 0x11d4;
const INVALID_CONTEXT: i32 = -34;
const INVALID_KERNEL_NAME: i32 = -46;
const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_EVENTS: usize = 64;

/// Each with its query, and the bytes of one of its numbers.
const KERNEL_LIMITS: [(Fact, usize, usize); 3] = [
    (Fact::KernelGroupLimit, 0x11b0, 8),
    (Fact::RequiredLocalSize, 0x11b1, 8),
    (Fact::KernelLocalBytes, 0x11b2, 8),
];
const DEVICE_LIMITS: [(Fact, usize, usize); 15] = [
    (Fact::MaxDimensions, 0x1003, 4),
    (Fact::MaxGroupSize, 0x1004, 8),
    (Fact::MaxItemSizes, 0x1005, 8),
    (Fact::AddressBits, 0x100d, 4),
    (Fact::MaxAllocation, 0x1010, 8),
    (Fact::MaxImage2d, 0x1011, 8),
    (Fact::MaxImage2d, 0x1012, 8),
    (Fact::MaxImage3d, 0x1013, 8),
    (Fact::MaxImage3d, 0x1014, 8),
    (Fact::MaxImage3d, 0x1015, 8),
    (Fact::HasImages, 0x1016, 4),
    (Fact::BaseAlignmentBits, 0x1019, 4),
    (Fact::GlobalBytes, 0x101f, 8),
    (Fact::LocalBytes, 0x1023, 8),
    (Fact::MaxImageBuffer, 0x1040, 8),
];

struct Collector<'a> {
    tracer: &'a Tracer,
    it: &'a Invocation<'a>,
    evidence: FailureEvidence,
    device: Option<usize>,
    /// A handle is not live, so the driver may have stopped before it followed any pointer.
    has_bad_handle: bool,
}

pub fn gather(tracer: &Tracer, it: &Invocation) -> FailureEvidence {
    let evidence = FailureEvidence::default();
    let mut collector = Collector { tracer, it, evidence, device: None, has_bad_handle: false };
    for (position, &role) in roles::of(it.call).iter().enumerate() {
        collector.argument(role, position);
    }
    if let Some(device) = collector.device {
        collector.limits(&DEVICE_LIMITS, Call::clGetDeviceInfo, &[device]);
    }
    let region = tracer.channel.region;
    collector.add(Fact::LiveBytes, [region.memory.bytes.live.load(Relaxed)]);
    collector.add(Fact::FailedUserEvents, [region.progress.user_events_failed.load(Relaxed)]);
    collector.evidence
}

pub fn kernel_state(dispatch: Dispatch, handle: usize, kernel: &Kernel) -> KernelState {
    let arguments = (0..).map_while(|index| kernel.arguments.get(index)).collect();
    KernelState { parameters: parameters::of(dispatch, handle), arguments }
}

impl Collector<'_> {
    fn add(&mut self, fact: Fact, numbers: impl IntoIterator<Item = u64>) {
        self.evidence.facts.extend(numbers.into_iter().map(|number| (fact, number)));
    }

    fn ask(&self, call: Call, handle: usize, query: usize) -> Option<u64> {
        self.it.dispatch.value(call, &[handle, query])
    }

    fn unknown(&mut self, fact: Fact, handle: usize) {
        self.has_bad_handle = true;
        self.add(fact, [handle as u64]);
    }

    /// The values at one of the program's pointers.
    fn read<T: Copy>(&self, pointer: usize, count: usize) -> Vec<T> {
        let pointer = Some(pointer).filter(|it| !self.has_bad_handle && it % align_of::<T>() == 0);
        // SAFETY: each caller gives the count that the specification promises for that argument.
        unsafe { array(pointer.unwrap_or(0), count) }.to_vec()
    }

    fn argument(&mut self, role: Role, position: usize) {
        let (tracer, [value]) = (self.tracer, self.it.arguments_from(position));
        match role {
            Role::Skip => {}
            Role::Word(fact) => self.add(fact, [value as u64]),
            Role::Narrow(fact) => self.add(fact, [narrow(value) as u64]),
            Role::Triple(fact) => self.add(fact, self.read(value, 3)),
            Role::Sizes(fact) => {
                let dimensions = roles::find(self.it, Role::Narrow(Fact::Dimensions)).map(narrow);
                self.add(fact, self.read(value, dimensions.filter(|&it| it <= 3).unwrap_or(0)));
            }
            Role::Format => {
                self.add(Fact::ImageFormat, self.read::<u32>(value, 2).into_iter().map(u64::from));
            }
            Role::Description => {
                if let [kind, width, height, depth, _layers, pitch] = self.read(value, 6)[..] {
                    self.add(Fact::ImageType, [u64::from(kind as u32)]);
                    self.add(Fact::ImageExtent, [width, height, depth]);
                    self.add(Fact::HostPitch, [pitch]);
                }
            }
            Role::BufferRegion => {
                if let [offset, size] = self.read(value, 2)[..] {
                    self.add(Fact::Offset, [offset]);
                    self.add(Fact::Size, [size]);
                }
            }
            Role::Options | Role::KernelName => self.text(value),
            Role::Events => self.events(position),
            Role::Context if tracer.contexts.with(value, |_| ()).is_some() => self.context(value),
            Role::Context => self.unknown(Fact::UnknownContext, value),
            Role::Program if tracer.programs.with(value, |_| ()).is_some() => {}
            Role::Program => self.unknown(Fact::UnknownProgram, value),
            Role::Queue => match tracer.queues.with(value, |it| (it.context, it.device_handle)) {
                Some((context, device)) => {
                    self.device = Some(device);
                    self.context(context);
                }
                None => self.unknown(Fact::UnknownQueue, value),
            },
            Role::Kernel => self.kernel(value),
            Role::Memory => {
                use Fact::{MemoryBytes, MemoryExtent, MemoryFlags, MemoryId};
                self.memory(value, [MemoryId, MemoryBytes, MemoryFlags, MemoryExtent]);
            }
            Role::Target => {
                use Fact::{TargetBytes, TargetExtent, TargetFlags, TargetId};
                self.memory(value, [TargetId, TargetBytes, TargetFlags, TargetExtent]);
            }
        }
    }

    fn context(&mut self, context: usize) {
        self.add(Fact::Context, [context as u64]);
        let dispatch = self.it.dispatch;
        let first = || dispatch.first_handle(Call::clGetContextInfo, &[context, CONTEXT_DEVICES]);
        self.device = self.device.or_else(first);
    }

    fn text(&mut self, pointer: usize) {
        // SAFETY: the argument is a C string.
        let text = unsafe { string(if self.has_bad_handle { 0 } else { pointer }) };
        self.evidence.given_text = text[..text.len().min(MAX_TEXT_BYTES)].to_vec();
        if self.it.status() == INVALID_KERNEL_NAME && !self.has_bad_handle {
            let (dispatch, [program]) = (self.it.dispatch, self.it.arguments());
            self.evidence.kernel_names =
                dispatch.text(Call::clGetProgramInfo, &[program, KERNEL_NAMES], MAX_TEXT_BYTES);
        }
    }

    fn events(&mut self, position: usize) {
        let [count, list] = self.it.arguments_from(position);
        self.add(Fact::WaitCount, [narrow(count) as u64]);
        self.add(Fact::WaitList, [list as u64]);
        // The count may be the mistake, so the list is read no further than its first bad event.
        for index in 0..narrow(count).min(MAX_EVENTS) {
            let at = if list == 0 { 0 } else { list + index * size_of::<usize>() };
            let [event] = self.read::<usize>(at, 1)[..] else { return };
            if self.tracer.events.with(event, |_| ()).is_none() {
                return self.add(Fact::UnknownEvent, [event as u64, index as u64]);
            }
            if self.it.status() == INVALID_CONTEXT {
                self.add(Fact::Context, self.ask(Call::clGetEventInfo, event, EVENT_CONTEXT));
            }
        }
    }

    fn kernel(&mut self, handle: usize) {
        let Some(kernel) = self.tracer.kernels.with(handle, |kernel| kernel.clone()) else {
            return self.unknown(Fact::UnknownKernel, handle);
        };
        self.evidence.kernel = Some(kernel_state(self.it.dispatch, handle, &kernel));
        self.add(Fact::Context, self.ask(Call::clGetKernelInfo, handle, KERNEL_CONTEXT));
        if let Some(device) = self.device.filter(|_| self.it.status() != INVALID_CONTEXT) {
            self.limits(&KERNEL_LIMITS, Call::clGetKernelWorkGroupInfo, &[handle, device]);
        }
    }

    fn memory(&mut self, handle: usize, [id_fact, bytes, flags, extent]: [Fact; 4]) {
        let Some((id, kind)) = self.tracer.memory.with(handle, |it| (it.id, it.kind)) else {
            return self.unknown(Fact::UnknownMemory, handle);
        };
        let info = Call::clGetMemObjectInfo;
        self.add(id_fact, [id]);
        self.add(bytes, self.ask(info, handle, MEMORY_SIZE));
        self.add(flags, self.ask(info, handle, MEMORY_FLAGS));
        for query in IMAGE_EXTENT.into_iter().filter(|_| kind == BufferKind::Image) {
            self.add(extent, self.ask(Call::clGetImageInfo, handle, query));
        }
        if let Some(context) = self.ask(info, handle, MEMORY_CONTEXT) {
            self.context(context as usize);
        }
    }

    fn limits(&mut self, limits: &[(Fact, usize, usize)], call: Call, subject: &[usize]) {
        for &(fact, query, width) in limits {
            let answer = self.it.dispatch.bytes(call, &[subject, &[query]].concat());
            let little_endian = |bytes: &[u8]| {
                bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
            };
            self.add(fact, answer.chunks_exact(width).map(little_endian));
        }
    }
}
