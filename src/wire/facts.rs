//! The evidence of a failed call: the values that it was given, and the limits that apply to them.

use super::field::{Field, Output, fields, numeric_field};
use super::kinds::kinds;

use super::{Argument, Parameter};

kinds! {
    /// What a number in the evidence is. A fact that is a list comes once for each of its numbers.
    Fact {
        // Handles that are null or not live.
        UnknownContext, UnknownQueue, UnknownProgram, UnknownKernel, UnknownMemory, UnknownEvent,
        // The contexts of the live objects that the call names.
        QueueContext, KernelContext, MemoryContext, DestinationContext, EventContext,
        LiveProgram,
        // Of an event whose times were asked for.
        IsUserEvent, QueueHasProfiling,
        // The first memory object, and the destination of a copy.
        MemoryId, MemoryBytes, MemoryFlags, MemoryExtent,
        DestinationId, DestinationBytes, DestinationFlags, DestinationExtent, PixelBytes,
        // Passed values.
        Dimensions, GlobalOffset, GlobalSize, LocalSize,
        Index, Size, Pointer, Offset, DestinationOffset, PatternSize, Flags, MapFlags, Count,
        Origin, DestinationOrigin, HostOrigin, Region, Pitch, DestinationPitch, HostPitch,
        ImageFormat, ImageType, ImageExtent, WaitCount, WaitList,
        Alignment, DeviceType, QueueFlags, Callback, CallbackData,
        // A list's keys, each followed by its value.
        Property,
        // A device that is not one of the context's.
        ForeignDevice,
        // The kernel's limits.
        KernelGroupLimit, RequiredLocalSize, KernelLocalBytes,
        // The device's limits.
        MaxDimensions, MaxGroupSize, MaxItemSizes, MaxAllocation, GlobalBytes, LocalBytes,
        AddressBits, BaseAlignmentBits, MaxImage2d, MaxImage3d, MaxImageBuffer, HasImages,
        SupportedQueueFlags, SvmCapabilities,
        // How many formats there are for such an image, and their orders with its channel type.
        FormatCount, SupportedOrder,
        // The process's state.
        LiveBytes, FailedUserEvents,
        // How many devices of any type a platform has that had none of the wanted type.
        PlatformDevices,
    }
}

/// An environment variable that decides which devices a platform has.
pub struct DeviceVariable {
    /// How the platform's name starts.
    pub platform: &'static str,
    pub name: &'static str,
    /// Without it, the platform usually has no devices.
    pub is_needed: bool,
}

const fn variable(platform: &'static str, name: &'static str, is_needed: bool) -> DeviceVariable {
    DeviceVariable { platform, name, is_needed }
}

/// No other variable is recorded, since an environment holds secrets.
pub const DEVICE_VARIABLES: [DeviceVariable; 8] = [
    variable("rusticl", "RUSTICL_ENABLE", true),
    variable("Clover", "LP_CL", false),
    variable("Portable Computing Language", "POCL_DEVICES", false),
    variable("NVIDIA", "CUDA_VISIBLE_DEVICES", false),
    variable("AMD", "ROCR_VISIBLE_DEVICES", false),
    variable("AMD", "GPU_DEVICE_ORDINAL", false),
    variable("AMD", "HSA_OVERRIDE_GFX_VERSION", false),
    variable("Intel", "ZE_AFFINITY_MASK", false),
];

fields! {
    /// What a kernel declares, and what its arguments are set to.
    KernelState {
        parameters: Option<Vec<Parameter>>,
        arguments: Vec<Argument>,
    }
}

fields! {
    #[derive(Default)]
    FailureEvidence {
        facts: Vec<(Fact, u64)>,
        kernel: Option<KernelState>,
        /// A kernel's name, build options, or the name of a platform that had no such device.
        given_text: Vec<u8>,
        /// The names of the kernels that the program has, between semicolons.
        kernel_names: Vec<u8>,
        /// `NAME=VALUE` and a zero byte for each of [`DEVICE_VARIABLES`] that is set.
        environment: Vec<u8>,
    }
}

impl Field for (Fact, u64) {
    fn put(&self, out: &mut impl Output) {
        self.0.put(out);
        self.1.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some((Field::take(input)?, Field::take(input)?))
    }
}

impl Field for Argument {
    fn put(&self, out: &mut impl Output) {
        self.to_words().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Field::take(input).map(Self::from_words)
    }
}

impl Field for Parameter {
    fn put(&self, out: &mut impl Output) {
        [&self.name, &self.type_name].iter().for_each(|text| text.as_bytes().to_vec().put(out));
        self.is_redefined.put(out);
        self.is_read_only.put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut text = || String::from_utf8(Field::take(input)?).ok();
        Some(Self {
            name: text()?,
            type_name: text()?,
            is_redefined: Field::take(input)?,
            is_read_only: Field::take(input)?,
        })
    }
}
