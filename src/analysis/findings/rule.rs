//! The list of rules, and the evidence that each needs.

use super::gaps::Gap::{
    self, BusyHost, CutShort, DoubtfulSample, EarlyEnd, LostRecords, NoTimes, Serialized,
    Uninspected, Untraced,
};

/// Defines [`Rule`] from one entry for each rule.
///
/// With a gap in `silenced_by`, a finding could be false, so the rule has none. With one in
/// `weakened_by`, its findings hold, but it may miss some. Either way it cannot pass a gate.
macro_rules! rules {
    ($($variant:ident $name:literal $description:literal
        silenced_by $silencing:tt weakened_by $weakening:tt,)*) => {
        /// Scripts name these in `--fail-on`, and read them in snapshots.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Rule {
            $(#[doc = $description] $variant,)*
        }

        impl Rule {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn gaps(self) -> (&'static [Gap], &'static [Gap]) {
                match self {
                    $(Self::$variant => (&$silencing, &$weakening),)*
                }
            }
        }
    };
}

rules! {
    Leak "leak" "Buffers, events or many other objects are never released."
        silenced_by [] weakened_by [CutShort],
    Growth "growth" "A site holds more and more memory or objects."
        silenced_by [] weakened_by [LostRecords],
    Recreate "recreate" "A kernel, queue or context is created again and again."
        silenced_by [] weakened_by [LostRecords],
    UseAfterRelease "use-after-release" "A released handle is used or released again."
        silenced_by [Untraced] weakened_by [LostRecords],
    MappedInUse "mapped-in-use" "A command uses a buffer while it is mapped."
        silenced_by [] weakened_by [LostRecords, Untraced],
    Fork "fork" "A forked child uses OpenCL after its parent has."
        silenced_by [] weakened_by [],
    UnusedBuffer "unused-buffer" "A buffer is allocated and never used."
        silenced_by [LostRecords, Untraced] weakened_by [],
    Regrow "regrow" "An array grows in small steps, and is copied at each."
        silenced_by [] weakened_by [LostRecords],
    ZeroSize "zero-size" "A call is given a size of 0."
        silenced_by [] weakened_by [LostRecords],
    UnbuiltProgram "unbuilt-program" "Kernels are requested from a program that is not built."
        silenced_by [] weakened_by [LostRecords],
    ApiError "api-error" "A call fails."
        silenced_by [] weakened_by [],
    Crash "crash" "The program dies, or its device fails, with work unfinished."
        silenced_by [] weakened_by [LostRecords],
    Hang "hang" "A call is blocked for long while nothing finishes."
        silenced_by [] weakened_by [LostRecords],
    NotFinite "not-finite" "Under --check, a kernel makes NaN or infinity."
        silenced_by [] weakened_by [LostRecords, Uninspected],
    Rebuild "rebuild" "The same source is built again."
        silenced_by [] weakened_by [LostRecords],
    LaunchBound "launch-bound" "Launching takes most of the time, and leaves the device idle."
        silenced_by [LostRecords, Untraced, NoTimes, DoubtfulSample, Serialized]
        weakened_by [BusyHost],
    TransferBound "transfer-bound" "Transfers take most of the time."
        silenced_by [LostRecords, Untraced, NoTimes, DoubtfulSample, Serialized]
        weakened_by [BusyHost],
    HostBound "host-bound" "The device waits for the host most of the time."
        silenced_by [LostRecords, Untraced, NoTimes, DoubtfulSample, Serialized]
        weakened_by [BusyHost],
    TinyTransfers "tiny-transfers" "A buffer is read or written a few bytes at a time."
        silenced_by [] weakened_by [LostRecords],
    PageableTransfers "pageable-transfers" "Large transfers use host memory that is not pinned."
        silenced_by [NoTimes] weakened_by [LostRecords],
    TrailingKernel "trailing-kernel" "An empty kernel follows each launch."
        silenced_by [] weakened_by [LostRecords],
    BadTimestamps "bad-timestamps" "A driver's event timestamps are invalid."
        silenced_by [] weakened_by [LostRecords],
    NoLaunch "no-launch" "The run used OpenCL and launched no kernel."
        silenced_by [LostRecords, Untraced] weakened_by [],
    NotAttached "not-attached" "No process was traced."
        silenced_by [] weakened_by [],
}

impl Rule {
    /// Whether its findings have a place, by which they can be excused.
    pub fn has_places(self) -> bool {
        !matches!(self, Self::NoLaunch | Self::NotAttached)
    }

    pub(super) fn is_silenced_by(self, gap: Gap) -> bool {
        self.gaps().0.contains(&gap)
    }

    pub(super) fn may_miss_with(self, gap: Gap) -> bool {
        gap == EarlyEnd || self.is_silenced_by(gap) || self.gaps().1.contains(&gap)
    }
}
