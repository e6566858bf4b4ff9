//! Gathers the values that a failed call was given, and the limits that apply to them.
//!
//! The driver is asked only about objects that are known to be live, since it may crash on others.

use std::env;
use std::sync::atomic::Ordering::Relaxed;

use super::roles::{self, Role};
use crate::core::invocation::{Invocation, array, narrow, string};
use crate::core::state::Tracer;
use crate::driver::kernel_parameters;
use crate::hooks::event::{COMMAND_QUEUE, Event};
use crate::hooks::kernel::Kernel;
use crate::wire::{
    BufferKind, Call, DEVICE_VARIABLES, Fact, FailureEvidence, KernelState, Parameter,
};

const SVM_CAPABILITIES: usize = 0x1053;
const CONTEXT_DEVICES: usize = 0x1081;
const MEMORY_TYPE: usize = 0x1100;
const MEMORY_FLAGS: usize = 0x1101;
const MEMORY_SIZE: usize = 0x1102;
const MEMORY_CONTEXT: usize = 0x1106;
const PIXEL_BYTES: usize = 0x1111;
const WIDTH: usize = 0x1114;
const HEIGHT: usize = 0x1115;
const DEPTH: usize = 0x1116;
const LAYERS: usize = 0x1117;
const IMAGE_2D: u64 = 0x10f1;
const IMAGE_3D: u64 = 0x10f2;
const IMAGE_2D_ARRAY: u64 = 0x10f3;
const IMAGE_1D_ARRAY: u64 = 0x10f5;
const IMAGE_1D_BUFFER: u64 = 0x10f6;
const READ_WRITE: u64 = 1;
const WRITE_ONLY: u64 = 1 << 1;
const READ_ONLY: u64 = 1 << 2;
const KERNEL_NAMES: usize = 0x1168;
const KERNEL_CONTEXT: usize = 0x1193;
const EVENT_CONTEXT: usize = 0x11d4;
const PLATFORM_NAME: usize = 0x0902;
const CONTEXT_PLATFORM: u64 = 0x1084;
const ALL_TYPES: usize = 0xffff_ffff;
const DEVICE_NOT_FOUND: i32 = -1;
const INVALID_CONTEXT: i32 = -34;
const INVALID_KERNEL_NAME: i32 = -46;
const MAX_TEXT_BYTES: usize = 4 << 10;
const MAX_VALUE_CHARS: usize = 100;
const MAX_EVENTS: usize = 64;
const MAX_FORMATS: usize = 1_024;
const MAX_PROPERTIES: usize = 16;
/// Khronos and the vendors take their constants from here.
const PROPERTY_KEYS: std::ops::Range<u64> = 0x1000..0x2_0000;

/// Each with its query, and the bytes of one of its numbers.
const KERNEL_LIMITS: [(Fact, usize, usize); 3] = [
    (Fact::KernelGroupLimit, 0x11b0, 8),
    (Fact::RequiredLocalSize, 0x11b1, 8),
    (Fact::KernelLocalBytes, 0x11b2, 8),
];
const DEVICE_LIMITS: [(Fact, usize, usize); 16] = [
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
    (Fact::SupportedQueueFlags, 0x102a, 8),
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
        collector.supported_formats();
        if it.call == Call::clSVMAlloc {
            // A device of OpenCL 1.2 refuses the query.
            let answer = collector.ask(Call::clGetDeviceInfo, device, SVM_CAPABILITIES);
            collector.add(Fact::SvmCapabilities, [answer.unwrap_or(0)]);
        }
    }
    if it.status() == DEVICE_NOT_FOUND {
        collector.searched_platform();
    }
    let region = tracer.channel.region;
    collector.add(Fact::LiveBytes, [region.memory.bytes.live.load(Relaxed)]);
    collector.add(Fact::FailedUserEvents, [region.progress.user_events_failed.load(Relaxed)]);
    collector.evidence
}

pub fn kernel_state(kernel: &Kernel, parameters: Option<Vec<Parameter>>) -> KernelState {
    let arguments = (0..).map_while(|index| kernel.arguments.get(index)).collect();
    KernelState { parameters, arguments }
}

impl Collector<'_> {
    fn add(&mut self, fact: Fact, numbers: impl IntoIterator<Item = u64>) {
        self.evidence.facts.extend(numbers.into_iter().map(|number| (fact, number)));
    }

    fn known(&self, fact: Fact) -> impl Iterator<Item = u64> {
        self.evidence.facts.iter().filter(move |it| it.0 == fact).map(|it| it.1)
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
            Role::Properties => self.properties(value),
            Role::Device => self.named_device(value),
            Role::Events => self.events(position),
            Role::ProfiledEvent => self.profiled_event(value),
            Role::Context if tracer.contexts.with(value, |_| ()).is_some() => {
                self.choose_device(value);
            }
            Role::Context => self.unknown(Fact::UnknownContext, value),
            Role::Program if tracer.programs.with(value, |_| ()).is_some() => {
                self.add(Fact::LiveProgram, [value as u64]);
            }
            Role::Program => self.unknown(Fact::UnknownProgram, value),
            Role::Queue => match tracer.queues.with(value, |it| (it.context, it.device_handle)) {
                Some((context, device)) => {
                    self.device = Some(device);
                    self.add(Fact::QueueContext, [context as u64]);
                }
                None => self.unknown(Fact::UnknownQueue, value),
            },
            Role::Kernel => self.kernel(value),
            Role::Memory => {
                use Fact::{MemoryBytes, MemoryContext, MemoryExtent, MemoryFlags, MemoryId};
                self.memory(
                    value,
                    [MemoryId, MemoryBytes, MemoryFlags, MemoryExtent, MemoryContext],
                );
            }
            Role::Destination => {
                use Fact::{
                    DestinationBytes, DestinationContext, DestinationExtent, DestinationFlags,
                    DestinationId,
                };
                self.memory(
                    value,
                    [
                        DestinationId,
                        DestinationBytes,
                        DestinationFlags,
                        DestinationExtent,
                        DestinationContext,
                    ],
                );
            }
        }
    }

    /// For a call without a queue, the limits are those of the context's first device.
    fn choose_device(&mut self, context: usize) {
        let dispatch = self.it.dispatch;
        let first = || dispatch.first_handle(Call::clGetContextInfo, &[context, CONTEXT_DEVICES]);
        self.device = self.device.or_else(first);
    }

    /// The status shows that the platform is valid. Only the loader knows which a null one is.
    fn searched_platform(&mut self) {
        let properties = Vec::from_iter(self.known(Fact::Property));
        let named = properties.as_chunks().0.iter().find(|[key, _]| *key == CONTEXT_PLATFORM);
        let platform = match self.it.call {
            Call::clGetDeviceIDs => self.it.arguments::<1>()[0],
            _ => named.map_or(0, |[_, platform]| *platform as usize),
        };
        if platform == 0 {
            return;
        }
        let (dispatch, mut count) = (self.it.dispatch, 0u32);
        self.evidence.given_text =
            dispatch.text(Call::clGetPlatformInfo, &[platform, PLATFORM_NAME], MAX_TEXT_BYTES);
        dispatch.call(Call::clGetDeviceIDs, &[platform, ALL_TYPES, 0, 0, &raw mut count as usize]);
        self.add(Fact::PlatformDevices, [count.into()]);
        for name in DEVICE_VARIABLES.map(|variable| variable.name) {
            if let Some(value) = env::var_os(name) {
                let value =
                    String::from_iter(value.to_string_lossy().chars().take(MAX_VALUE_CHARS));
                self.evidence.environment.extend([name, "=", &value, "\0"].concat().bytes());
            }
        }
    }

    fn named_device(&mut self, device: usize) {
        if self.has_bad_handle {
            return;
        }
        let [context] = self.it.arguments();
        let own = self.it.dispatch.bytes(Call::clGetContextInfo, &[context, CONTEXT_DEVICES]);
        self.device = own.as_chunks().0.contains(&device.to_ne_bytes()).then_some(device);
        self.add(Fact::ForeignDevice, self.device.is_none().then_some(device as u64));
    }

    /// A missing 0 may be the mistake, so the list is read no further than what looks like a key.
    fn properties(&mut self, list: usize) {
        let word = |this: &Self, index| this.read::<u64>(list + index * size_of::<u64>(), 1).pop();
        for index in (0..MAX_PROPERTIES).filter(|_| list != 0).map(|pair| 2 * pair) {
            let Some(key) = word(self, index).filter(|key| PROPERTY_KEYS.contains(key)) else {
                return;
            };
            self.add(Fact::Property, [key].into_iter().chain(word(self, index + 1)));
        }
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
                self.add(Fact::EventContext, self.ask(Call::clGetEventInfo, event, EVENT_CONTEXT));
            }
        }
    }

    fn profiled_event(&mut self, event: usize) {
        match self.tracer.events.with(event, |it| matches!(it, Event::User(_))) {
            None => self.unknown(Fact::UnknownEvent, event),
            Some(true) => self.add(Fact::IsUserEvent, [1]),
            Some(false) => {
                // The driver's own answer would include profiling that the tracer has turned on.
                let queue = self.ask(Call::clGetEventInfo, event, COMMAND_QUEUE).unwrap_or(0);
                let queues = &self.tracer.queues;
                let is_wanted =
                    queues.with(queue as usize, |it| it.profiling.is_wanted.load(Relaxed));
                self.add(Fact::QueueHasProfiling, is_wanted.map(u64::from));
            }
        }
    }

    /// Drivers refuse a format that they lack with all sorts of statuses.
    fn supported_formats(&mut self) {
        let Some(channel_type) = self.known(Fact::ImageFormat).nth(1) else { return };
        let kind = match self.it.call {
            Call::clCreateImage2D => IMAGE_2D,
            Call::clCreateImage3D => IMAGE_3D,
            _ => self.known(Fact::ImageType).next().unwrap_or(0),
        };
        if !(IMAGE_2D..=IMAGE_1D_BUFFER).contains(&kind) || self.known(Fact::HasImages).eq([0]) {
            return;
        }
        let flags = self.known(Fact::Flags).next().unwrap_or(0);
        let access = [READ_ONLY, WRITE_ONLY].into_iter().find(|access| flags & access != 0);
        let (access, [context]) = (access.unwrap_or(READ_WRITE) as usize, self.it.arguments());
        let (mut formats, mut count) = (vec![[0u32; 2]; MAX_FORMATS], 0u32);
        let [list, count_out] = [formats.as_mut_ptr() as usize, &raw mut count as usize];
        let arguments = [context, access, kind as usize, MAX_FORMATS, list, count_out];
        if self.it.dispatch.call(Call::clGetSupportedImageFormats, &arguments)
            && let Some(formats) = formats.get(..count as usize)
        {
            let alike = formats.iter().filter(|[_, other]| u64::from(*other) == channel_type);
            self.add(Fact::FormatCount, [count.into()]);
            self.add(Fact::SupportedOrder, alike.map(|&[order, _]| order.into()));
        }
    }

    fn kernel(&mut self, handle: usize) {
        let Some(kernel) = self.tracer.kernels.with(handle, |kernel| kernel.clone()) else {
            return self.unknown(Fact::UnknownKernel, handle);
        };
        self.evidence.kernel =
            Some(kernel_state(&kernel, kernel_parameters::of(self.it.dispatch, handle)));
        self.add(Fact::KernelContext, self.ask(Call::clGetKernelInfo, handle, KERNEL_CONTEXT));
        if let Some(device) = self.device.filter(|_| self.it.status() != INVALID_CONTEXT) {
            self.limits(&KERNEL_LIMITS, Call::clGetKernelWorkGroupInfo, &[handle, device]);
        }
    }

    fn memory(&mut self, handle: usize, [id_fact, bytes, flags, extent, context]: [Fact; 5]) {
        let Some((id, kind)) = self.tracer.memory.with(handle, |it| (it.id, it.kind)) else {
            return self.unknown(Fact::UnknownMemory, handle);
        };
        let info = Call::clGetMemObjectInfo;
        self.add(id_fact, [id]);
        self.add(bytes, self.ask(info, handle, MEMORY_SIZE));
        self.add(flags, self.ask(info, handle, MEMORY_FLAGS));
        if kind == BufferKind::Image {
            self.image(handle, extent);
        }
        let owner = self.ask(info, handle, MEMORY_CONTEXT);
        self.add(context, owner);
        owner.inspect(|&owner| self.choose_device(owner as usize));
    }

    /// The extent is as a region has it: layers take the next dimension, and an unused one is 1.
    fn image(&mut self, handle: usize, extent: Fact) {
        let subject = [handle, MEMORY_TYPE];
        let kind = self.it.dispatch.value::<u32>(Call::clGetMemObjectInfo, &subject);
        let queries = match kind.map(u64::from) {
            Some(IMAGE_1D_ARRAY) => [WIDTH, LAYERS, DEPTH],
            Some(IMAGE_2D_ARRAY) => [WIDTH, HEIGHT, LAYERS],
            _ => [WIDTH, HEIGHT, DEPTH],
        };
        let ask = |query| self.ask(Call::clGetImageInfo, handle, query);
        let (sides, pixel) = (queries.map(ask), ask(PIXEL_BYTES));
        self.add(extent, sides.map(|side| side.map_or(0, |side| side.max(1))));
        self.add(Fact::PixelBytes, pixel);
        self.add(Fact::ImageType, kind.map(u64::from));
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
