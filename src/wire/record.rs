//! The records. Both ends come from one build, so a record or a field is added here and that is all.
//!
//! Times are nanoseconds on the host's monotonic clock, except for `timestamps`. Text is raw bytes.

use super::Argument;
use super::call::Call;
use super::change::ChangeOutcome;
use super::facts::{FailureEvidence, KernelState};
use super::field::{Field, Output, fields, numeric_field};
use super::kinds::{
    BufferKind, CheckOutcome, Misuse, ObjectKind, TimingMethod, TransferKind, TransferPattern,
    kinds,
};

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident($priority:ident) $fields:tt)*) => {
        $(fields!($(#[$doc])* $name $fields);)*
        kinds!(Tag { $($name),* });

        #[derive(Debug, Clone, PartialEq)]
        pub enum Record { $($name($name),)* }

        impl Record {
            /// `None` if the bytes are not exactly one record.
            pub fn decode(mut input: &[u8]) -> Option<Self> {
                let record = match Tag::take(&mut input)? {
                    $(Tag::$name => Self::$name(Field::take(&mut input)?),)*
                };
                input.is_empty().then_some(record)
            }
        }

        $(impl Encode for $name {
            const PRIORITY: Priority = Priority::$priority;

            #[inline(always)]
            fn encode(&self, out: &mut impl Output) {
                Tag::$name.put(out);
                self.put(out);
            }
        })*
    };
}

pub trait Encode {
    const PRIORITY: Priority;
    fn encode(&self, out: &mut impl Output);
}

/// When cltop falls behind, detail is dropped first, and what gives counters their meaning last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    Detail,
    Memory,
    Definition,
}

impl Priority {
    /// How many eighths of the ring may be in use once a record of this priority is in it.
    pub fn eighths(self) -> usize {
        match self {
            Self::Detail => 5,
            Self::Memory => 7,
            Self::Definition => 8,
        }
    }
}

fields! {
    /// Consecutive commands of a queue that were counted and not timed.
    #[derive(Default)]
    UntimedRun {
        commands: u64,
        /// When the first was enqueued.
        since: u64,
        /// The sum of their series' mean durations.
        estimated_ns: u64,
    }
}

fields! {
    UnfinishedCommand {
        queue: u32,
        series: u32,
        enqueued_at: u64,
        stack: u32,
        /// See [`super::LoggedCommand::detail`].
        detail: u32,
        /// No command before it in its queue is known to be holding it back.
        may_have_started: bool,
        /// It is known that every command before it has finished, and that it has not.
        is_next: bool,
        /// Meaningless for a transfer, as are the rest.
        arguments: Option<Vec<Argument>>,
        /// Those of the most similar launch of its series that has finished.
        earlier_arguments: Option<Vec<Argument>>,
    }
}

fields! {
    #[derive(Default)]
    Unfinished {
        listed: Vec<UnfinishedCommand>,
        /// Each series, and how many of its commands are unfinished.
        counts: Vec<[u64; 2]>,
        /// Commands that may have started are left out, or have been overwritten in their log.
        is_partial: bool,
        unset_user_events: u64,
        unflushed_queue: u32,
    }
}

records! {
    /// The first record of a process.
    Started(Definition) {
        /// The arguments, each followed by a NUL.
        command: Vec<u8>,
        rank: Option<u32>,
        at: u64,
    }
    /// Comes before any record that names the device. A sub-device counts as its root.
    DeviceSeen(Definition) {
        device: u32,
        name: Vec<u8>,
        platform_name: Vec<u8>,
        /// `cl_device_type`.
        kind: u64,
        /// Its position in its platform's list.
        position: Option<u32>,
        /// As `cl_khr_device_uuid` gives it, or empty.
        uuid: Vec<u8>,
        /// Domain, bus, device and function.
        pci: Option<[u64; 4]>,
        global_memory_bytes: Option<u64>,
    }
    KernelNamed(Definition) {
        kernel: u32,
        name: Vec<u8>,
        /// Counts, from 0, the kernels of this name that the process created with different code.
        variant: u32,
        /// A hash of its source, binary or IL, its options and its specialization constants.
        code: u64,
    }
    /// The files behind a device. Either may be empty.
    LibrariesUsed(Definition) {
        loader: Vec<u8>,
        driver: Vec<u8>,
    }
    /// Comes once for each way in which queues are timed.
    TimingChosen(Definition) {
        method: TimingMethod,
    }
    /// Gives a counter its meaning.
    KernelSeries(Definition) {
        series: u32,
        device: u32,
        /// Null past the limit on names.
        kernel: Option<u32>,
        /// Global, then local. Null past the limit on work sizes.
        work_size: Option<[u64; 6]>,
    }
    /// Gives a counter its meaning.
    TransferSeries(Definition) {
        series: u32,
        device: u32,
        kind: TransferKind,
        from_bytes: Option<u64>,
    }
    /// Follows the first launch of a kernel that a change names.
    ChangeMet(Definition) {
        change: u32,
        kernel: Option<u32>,
        /// The hash of the kernel's code, or of the code that its binary is known to come from.
        identity: u64,
        outcome: ChangeOutcome,
        cause: Vec<u8>,
    }
    /// Whether the user means the kernel with this mangled name. `Region::choice` answers.
    ChoiceAsked(Definition) {
        question: u32,
        name: Vec<u8>,
        chosen: Vec<Vec<u8>>,
    }
    /// A launch under `--check`.
    Checked(Detail) {
        outcome: CheckOutcome,
    }
    /// The model's `NotFinite` explains the fields.
    NotFinite(Definition) {
        kernel: u32,
        launch: u64,
        stack: u32,
        argument: u32,
        declaration: Vec<u8>,
        nans: u64,
        infinities: u64,
        element: u64,
        lane: Option<u32>,
        pixel: Option<[u64; 3]>,
        source: Option<u32>,
        is_kept: bool,
    }
    /// Something that the tracer does not see into.
    Untraced(Definition) {
        feature: Vec<u8>,
    }
    Allocated(Memory) {
        id: u64,
        kind: BufferKind,
        device: u32,
        bytes: u64,
        flags: u64,
        /// The object whose storage it shares.
        parent: Option<u64>,
        /// An image's width, height and depth.
        extent: Option<[u64; 3]>,
        stack: u32,
        at: u64,
        /// Its context has several devices, so it is on none until `Placed` says so.
        is_unplaced: bool,
    }
    /// A command on this device was the first there to use the object.
    Placed(Memory) {
        id: u64,
        device: u32,
    }
    /// Comes before any stack that passes through the executable or library.
    ModuleSeen(Memory) {
        module: u32,
        path: Vec<u8>,
        build_id: Vec<u8>,
    }
    /// Comes before any stack that passes through the line.
    PythonLineSeen(Memory) {
        number: u32,
        function: Vec<u8>,
        file: Vec<u8>,
        line: Option<u32>,
    }
    /// Comes before any record that names the stack. Stack 0 is unknown.
    StackSeen(Memory) {
        stack: u32,
        /// The module and offset of each call, the innermost first. Module 0 has bare addresses.
        frames: Vec<[u64; 2]>,
    }
    Released(Memory) {
        id: u64,
        at: u64,
    }
    /// A kernel, program, queue or context.
    ObjectCreated(Memory) {
        kind: ObjectKind,
        stack: u32,
        kernel: Option<u32>,
        duration_ns: u64,
    }
    /// The program's last release. `stack` is that of the creation.
    ObjectReleased(Memory) {
        kind: ObjectKind,
        stack: u32,
        kernel: Option<u32>,
    }
    /// The launches so far. It comes before a creation.
    LaunchesCounted(Detail) {
        launches: u64,
    }
    /// The program holds more events of a series, or of no series, than before.
    EventsPeaked(Detail) {
        series: Option<u32>,
        /// The stack that keeps the most of them.
        stack: u32,
        other_stacks: Vec<u32>,
        live: u64,
    }
    /// An untimed command stands for `count` of those of its series. After the first such record,
    /// which has a count of 0, a timed command stands only for itself among the callers.
    CallerSampled(Detail) {
        series: u32,
        stack: u32,
        count: u32,
    }
    /// Comes before the call, which the driver may not survive.
    UsedAfterRelease(Detail) {
        call: Call,
        kind: ObjectKind,
        /// The released kernel, or the one that has the object as `argument`.
        kernel: Option<u32>,
        argument: Option<u32>,
        stack: u32,
        release_stack: u32,
        creation_stack: u32,
    }
    UsedWhileMapped(Detail) {
        call: Call,
        kernel: Option<u32>,
        argument: Option<u32>,
        stack: u32,
        id: u64,
        bytes: u64,
        creation_stack: u32,
        map_stack: u32,
        is_mapped_for_writing: bool,
    }
    /// The totals of a memory object that has been used while it was mapped.
    MappingsCounted(Detail) {
        id: u64,
        maps: u64,
        unmaps: u64,
        is_released: bool,
    }
    /// The process was forked from one that had used OpenCL. `stack` is that of its first call.
    Forked(Definition) {
        parent: u32,
        stack: u32,
    }
    Moved(Detail) {
        from: Option<u64>,
        to: Option<u64>,
        bytes: u64,
        pattern: TransferPattern,
    }
    /// From now on, this one of `Region::tallies` counts a thread's reads or writes of one size.
    TallyOpened(Detail) {
        tally: u32,
        id: u64,
        is_read: bool,
        bytes: u64,
    }
    /// A memory object was an argument of this kernel for the first time.
    Bound(Detail) {
        id: u64,
        kernel: Option<u32>,
    }
    /// A launch of one work-item came straight after another kernel's.
    Trailed(Detail) {
        kernel: u32,
        device: u32,
    }
    Suspected(Detail) {
        call: Call,
        misuse: Misuse,
        stack: u32,
    }
    KernelDescribed(Detail) {
        kernel: u32,
        device: u32,
        build: Option<u64>,
        work_group_limit: Option<u64>,
        private_memory_bytes: Option<u64>,
        local_memory_bytes: Option<u64>,
    }
    Built(Detail) {
        build: u64,
        succeeded: bool,
        duration_ns: u64,
        options: Vec<u8>,
        log: Vec<u8>,
        /// Empty if it succeeded, and an earlier build had the same.
        source: Vec<u8>,
        /// Of the whole source, if it has one.
        source_hash: Option<u64>,
        source_is_cut: bool,
        /// A hash of the whole source, the options and the devices, if it succeeded from source.
        fingerprint: Option<u64>,
        call: Call,
        stack: u32,
    }
    /// A command has finished. It stands for `weight` of its series.
    Timed(Detail) {
        series: u32,
        queue: u32,
        /// Its position in the queue's command log.
        sequence: u64,
        weight: u32,
        bytes: u64,
        stack: u32,
        /// QUEUED, SUBMIT, START and END, on the device's clock.
        timestamps: [u64; 4],
        /// The start and end of the call that enqueued it.
        enqueued: [u64; 2],
        /// When the tracer found it finished.
        seen: u64,
        untimed_before: Option<UntimedRun>,
    }
    /// A wait showed that untimed commands had finished.
    Drained(Detail) {
        queue: u32,
        device: u32,
        run: UntimedRun,
        at: u64,
    }
    /// A wait was this much longer than the sample of commands explains.
    UnexplainedWait(Detail) {
        ns: u64,
    }
    /// A thread was in a call that waits or builds.
    Blocked(Detail) {
        call: Call,
        during: [u64; 2],
    }
    /// A thread did the work of a capture, of `--check` or of a change.
    Paused(Detail) {
        during: [u64; 2],
    }
    /// A build or a sampled wait, and the time that it stands for.
    Waited(Detail) {
        call: Call,
        stack: u32,
        ns: u64,
        end: u64,
        /// The thread has had waits that were not in the sample.
        is_estimate: bool,
    }
    /// A memory object was filled from host memory as it was created, which makes no event.
    CopiedAtCreation(Detail) {
        series: u32,
        bytes: u64,
        during: [u64; 2],
        stack: u32,
    }
    Failed(Detail) {
        call: Call,
        status: i32,
        stack: u32,
        /// The kernel, and the index of the argument, that the call names.
        kernel: Option<u32>,
        argument: Option<u32>,
        /// It comes only with the first failure that has all the fields above.
        evidence: Option<FailureEvidence>,
    }
    /// A call's status says that an earlier command has failed. It comes once.
    DeviceFailed(Definition) {
        call: Call,
        status: i32,
        stack: u32,
        unfinished: Unfinished,
    }
    /// Comes before a kernel's first launch, which the process may not survive.
    FirstLaunched(Detail) {
        series: u32,
        state: KernelState,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(record: &impl Encode) -> Vec<u8> {
        let mut bytes = Vec::new();
        record.encode(&mut bytes);
        bytes
    }

    #[test]
    fn a_record_comes_back_whole_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let mut number = || random.u64(..) >> random.u32(..64);
            let run = UntimedRun { commands: number(), since: u64::MAX, estimated_ns: 0 };
            let timed = Timed {
                series: number() as u32,
                queue: number() as u32,
                weight: number() as u32,
                bytes: number(),
                sequence: number(),
                stack: number() as u32,
                timestamps: [(); 4].map(|()| number()),
                enqueued: [number(), number()],
                seen: number(),
                untimed_before: (number() % 2 == 0).then_some(run),
            };
            let bytes = encoded(&timed);
            assert_eq!(Record::decode(&bytes), Some(Record::Timed(timed)));
            assert!((0..bytes.len()).all(|cut| Record::decode(&bytes[..cut]).is_none()));
            assert_eq!(Record::decode(&[&bytes[..], &[0]].concat()), None);
        }
    }

    #[test]
    fn a_short_entry_holds_the_same_bytes_or_none() {
        let (mut random, mut fitted) = (fastrand::Rng::with_seed(6), 0);
        for _ in 0..500 {
            let mut number = || random.u64(..) >> random.u32(7..40);
            let (extent, parent) = (Some([(); 3].map(|()| number())), Some(number()));
            let [id, bytes, flags, at] = [(); 4].map(|()| number());
            let (kind, device, stack, is_unplaced) = (BufferKind::Image, 1, number() as u32, true);
            let record = Allocated {
                id,
                kind,
                device,
                bytes,
                flags,
                parent,
                extent,
                stack,
                at,
                is_unplaced,
            };
            let (mut entry, long) = (crate::wire::ShortEntry::default(), encoded(&record));
            record.encode(&mut entry);
            if let Some(words) = entry.finish() {
                let (length, rest) = words.as_flattened().split_at(4);
                assert_eq!(
                    (length, &rest[..long.len()]),
                    (&(long.len() as u32).to_le_bytes()[..], &long[..])
                );
                fitted += 1;
            }
        }
        assert!((100..490).contains(&fitted), "{fitted}");
    }

    #[test]
    fn negative_statuses_and_raw_text_survive() {
        let failed = Failed {
            call: Call::clFinish,
            status: -1001,
            stack: 1,
            kernel: None,
            argument: Some(2),
            evidence: None,
        };
        assert_eq!(Record::decode(&encoded(&failed)), Some(Record::Failed(failed)));
        let named = KernelNamed { kernel: 1, name: b"\xff\0".to_vec(), variant: 2, code: 7 };
        assert_eq!(Record::decode(&encoded(&named)), Some(Record::KernelNamed(named)));
    }

    #[test]
    fn a_length_past_the_end_is_refused() {
        let mut bytes = Vec::new();
        Tag::Untraced.put(&mut bytes);
        u64::MAX.put(&mut bytes);
        assert_eq!(Record::decode(&bytes), None);
    }
}
