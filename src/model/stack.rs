//! Call stacks, and the statistics of the memory that each one allocates.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Buffer, Growth, Kernel, KernelVariant, Nanos, ProcessId, Snapshot, StackBuild, StackWait,
    fold_template_arguments, kernel_ids, text,
};

/// A longer function is shown without its template arguments.
const MAX_FUNCTION_CHARS: usize = 60;
const SYSTEM_HEADERS: [&str; 3] =
    ["/usr/include/", "/usr/local/include/", "/usr/local/cuda/include/"];

/// A stack frame.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Frame {
    /// Demangled, without its parameters. Past 256 characters, `<…>` stands for template arguments.
    pub function: Option<String>,
    /// The path of the source file.
    pub file: Option<String>,
    /// The line in `file`, from 1.
    pub line: Option<u32>,
    /// The path of the executable or library. A Python frame has none, and no offset.
    pub module: Option<String>,
    /// An address within the call instruction, as `addr2line -e MODULE` takes it.
    pub offset: Option<u64>,
    /// The installed Python package that it is in, if that is outside `site-packages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// It is in a library, a binding or a wrapper, and was passed over in choosing the site.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_skipped: bool,
}

impl Frame {
    pub fn is_python(&self) -> bool {
        self.module.is_none() && self.offset.is_none()
    }

    /// Its source file, or else its module.
    pub fn path(&self) -> Option<&str> {
        self.file.as_deref().or(self.module.as_deref())
    }

    pub fn python_package(&self) -> Option<&str> {
        let path = self.module.as_deref().or(self.file.as_deref())?;
        self.package
            .as_deref()
            .or(path.rsplit_once("-packages/").and_then(|(_, inside)| inside.split('/').next()))
    }

    /// What follows `include` in an installed header's path, up to the next slash.
    pub fn header_library(&self) -> Option<&str> {
        let file = self.file.as_deref()?;
        SYSTEM_HEADERS.iter().find_map(|directory| file.strip_prefix(directory))?.split('/').next()
    }

    /// The library of headers, the Python package, or else the file of the library, that it is in.
    pub fn library(&self) -> Option<&str> {
        let path = self.module.as_deref().or(self.file.as_deref())?;
        let package = self.python_package().filter(|_| self.is_python());
        self.header_library().or(package).or(path.rsplit('/').next())
    }

    /// A line that the compiler has inlined or unrolled has many addresses, and is still one place.
    pub fn place(&self) -> (Option<&str>, Option<u64>) {
        match self.line {
            Some(line) => (self.file.as_deref(), Some(line.into())),
            None => (self.module.as_deref().or(self.file.as_deref()), self.offset),
        }
    }

    /// As it displays, but where there are too few columns, template arguments give way first, then
    /// an offset, and then the function's name.
    pub fn shortened(&self, columns: usize) -> String {
        const MIN_FUNCTION_COLUMNS: usize = 8;
        let whole = self.to_string();
        if whole.chars().count() <= columns {
            return text::shorten(&whole, columns);
        }
        let function = self.function.as_deref().map(|name| fold_template_arguments(name, 0));
        let folded = Self { function, ..self.clone() };
        let (whole, function) =
            (folded.to_string(), folded.function.as_deref().unwrap_or_default());
        if self.line.is_none() && !function.is_empty() && whole.chars().count() > columns {
            let module = self.module.as_deref().and_then(|path| path.rsplit('/').next());
            let named = module.map(|module| format!("{function} ({module})"));
            let fitting = named.filter(|named| named.chars().count() <= columns);
            return fitting.unwrap_or_else(|| text::shorten(function, columns));
        }
        let place = &whole[function.len()..];
        let room = columns.saturating_sub(place.chars().count()).max(MIN_FUNCTION_COLUMNS);
        text::shorten(&(text::shorten(function, room) + place), columns)
    }
}

/// The user's additions to the rules for call sites: parts of the names of functions, files or
/// modules, in lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SiteRules {
    pub skipped: Vec<String>,
    /// These count as the user's code although they are installed, or look like wrappers.
    pub own: Vec<String>,
}

/// `step (sim.c:140)`, or without debug information `step (sim+0x11c9)`, or `sim+0x11c9`.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = |path: &'_ str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let place = match (self.file.as_deref(), self.line, self.module.as_deref(), self.offset) {
            (Some(file), Some(line), ..) => Some(format!("{}:{line}", name(file))),
            (.., Some(module), Some(offset)) => Some(format!("{}+{offset:#x}", name(module))),
            (file, _, module, offset) => {
                file.or(module).map(name).or(offset.map(|address| format!("{address:#x}")))
            }
        };
        let function = self.function.as_deref();
        match (function.map(|name| fold_template_arguments(name, MAX_FUNCTION_CHARS)), place) {
            (Some(function), Some(place)) => write!(out, "{function} ({place})"),
            (Some(function), None) => out.write_str(&function),
            (None, place) => out.write_str(place.as_deref().unwrap_or("?")),
        }
    }
}

/// A number of things and their bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CountAndBytes {
    /// How many there are.
    pub count: u64,
    /// The sum of their sizes.
    pub bytes: u64,
}

impl CountAndBytes {
    pub fn one(bytes: u64) -> Self {
        Self { count: 1, bytes }
    }

    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }

    pub fn remove(&mut self, less: Self) {
        self.count = self.count.saturating_sub(less.count);
        self.bytes = self.bytes.saturating_sub(less.bytes);
    }
}

/// `[time_ns, value]` pairs, oldest first. It is read once a second, and gets a pair when the value
/// has changed. It covers at least the last minute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeHistory(VecDeque<(Nanos, u64)>);

impl ChangeHistory {
    const LIMIT: usize = 70;

    pub fn record(&mut self, at: Nanos, value: u64) {
        if self.0.back().map_or(0, |&(_, latest)| latest) != value {
            self.0.drain(..(self.0.len() + 1).saturating_sub(Self::LIMIT));
            self.0.push_back((at, value));
        }
    }

    pub fn times(&mut self) -> impl Iterator<Item = &mut Nanos> {
        self.0.iter_mut().map(|(at, _)| at)
    }

    /// The value at a time in the last minute.
    pub fn at(&self, time: Nanos) -> u64 {
        self.0.iter().rfind(|&&(at, _)| at <= time).map_or(0, |&(_, value)| value)
    }
}

/// An array that was grown by allocating a larger buffer, copying, and releasing the smaller one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ArrayGrowth {
    /// The size of its first buffer.
    pub first_bytes: u64,
    /// The size of its latest buffer.
    pub last_bytes: u64,
    /// One copy for each time that it grew.
    pub copies: CountAndBytes,
}

/// Statistics of the memory objects that one stack or site created. Bytes are those requested,
/// and storage that objects share belongs to the first of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AllocationStats {
    /// All that were created.
    pub created: CountAndBytes,
    /// Those that have not been released.
    pub live: CountAndBytes,
    /// Those that were live when the process's bytes were at their peak.
    pub at_peak: CountAndBytes,
    /// The most bytes that one stack held at once. For a site, the sum of its stacks'.
    pub most_live_bytes: u64,
    /// Those that are live, and that no kernel or command has been given.
    pub unused_live: CountAndBytes,
    /// Those that were released without any kernel or command having been given them.
    pub unused_released: CountAndBytes,
    /// How many were first given to some kernel, or were read from, since the latest was created.
    pub used_since_latest: u64,
    /// Reads and writes of 256 bytes or less that followed another one on the same object, with no
    /// launch between them.
    #[serde(rename = "piecemeal")]
    pub small_transfers: CountAndBytes,
    /// How many consecutive runs the small transfers formed.
    #[serde(rename = "piecemeal_runs")]
    pub small_transfer_runs: u64,
    /// Reads and writes of 1 MiB or more, with host memory that the driver had not provided.
    pub pageable: CountAndBytes,
    /// The array whose growth copied most.
    #[serde(rename = "regrowth")]
    pub array_growth: Option<ArrayGrowth>,
}

impl AllocationStats {
    pub fn add(&mut self, other: &Self) {
        let Self {
            created,
            live,
            at_peak,
            most_live_bytes,
            unused_live,
            unused_released,
            used_since_latest,
            small_transfers,
            small_transfer_runs,
            pageable,
            array_growth,
        } = *other;
        self.created.add(created);
        self.live.add(live);
        self.at_peak.add(at_peak);
        self.most_live_bytes = self.most_live_bytes.saturating_add(most_live_bytes);
        self.unused_live.add(unused_live);
        self.unused_released.add(unused_released);
        self.used_since_latest = self.used_since_latest.saturating_add(used_since_latest);
        self.small_transfers.add(small_transfers);
        self.small_transfer_runs = self.small_transfer_runs.saturating_add(small_transfer_runs);
        self.pageable.add(pageable);
        array_growth.into_iter().for_each(|array_growth| self.record_array_growth(array_growth));
    }

    /// Clears the counts of transfers. The store restarts `at_peak`.
    pub fn reset(&mut self) {
        let Self {
            small_transfers,
            small_transfer_runs,
            pageable,
            created: _,
            live: _,
            at_peak: _,
            most_live_bytes: _,
            unused_live: _,
            unused_released: _,
            used_since_latest: _,
            array_growth: _,
        } = self;
        (*small_transfers, *small_transfer_runs, *pageable) = Default::default();
    }

    pub fn record_array_growth(&mut self, array_growth: ArrayGrowth) {
        if self.array_growth.is_none_or(|worst| array_growth.copies.bytes > worst.copies.bytes) {
            self.array_growth = Some(array_growth);
        }
    }
}

/// A stack from which a traced program allocated memory, enqueued a command, waited, or made a
/// suspect call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stack {
    /// The `id` of the process that has it.
    pub process: ProcessId,
    /// Counts the process's stacks from 1. 0 holds the memory objects whose stack was not kept.
    pub id: u32,
    /// The innermost frame of the user's own code.
    pub site: Option<Arc<Frame>>,
    /// The innermost frame of an installed library, if the site reached OpenCL through one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library_site: Option<Arc<Frame>>,
    /// The innermost first, inlined calls too. Past a limit on all frames, there are none.
    pub frames: Vec<Arc<Frame>>,
    /// The memory objects that it created.
    #[serde(rename = "account")]
    pub stats: AllocationStats,
    /// The history of `account.live.bytes`.
    pub live_bytes: ChangeHistory,
    /// The first 32 kernels that its memory objects were arguments of.
    pub kernels: Vec<Arc<str>>,
    /// The variants of `kernels`, in the same order. Those past its end are 1.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernel_variants: Vec<KernelVariant>,
    /// The memory objects that each of `kernels` was given, in the same order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernel_buffers: Vec<CountAndBytes>,
    /// The latest rise of `account.live`, if it has had several steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub growth: Option<Growth>,
    /// The time that it spent blocked, by OpenCL function.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<StackWait>,
    /// Its part of the process's build time, by OpenCL function.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub builds: Vec<StackBuild>,
}

impl Stack {
    /// Where the site is in `frames`.
    pub fn site_index(&self) -> Option<usize> {
        self.frames.iter().position(|frame| Some(frame) == self.site.as_ref())
    }

    /// `silx, at compile (processing.py:326)`. A frame without a line names its library itself.
    pub fn library_text(&self) -> Option<String> {
        let frame = self.library_site.as_ref()?;
        let library = frame.library().filter(|_| frame.line.is_some());
        Some(library.map_or_else(|| frame.to_string(), |name| format!("{name}, at {frame}")))
    }

    /// Those of its memory objects that a kernel was given. Older files do not say.
    pub fn buffers_of(&self, kernel: &Kernel) -> Option<CountAndBytes> {
        let at = kernel_ids(&self.kernels, &self.kernel_variants).position(|id| kernel.is(&id))?;
        self.kernel_buffers.get(at).copied()
    }
}

impl Snapshot {
    pub fn stack(&self, process: ProcessId, id: u32) -> Option<&Stack> {
        self.stacks.iter().find(|stack| (stack.process, stack.id) == (process, id))
    }

    /// The live buffers that have been arguments of a kernel.
    pub fn buffers_of<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = &'a Buffer> {
        self.buffers.iter().filter(|buffer| {
            buffer.process == kernel.process
                && lists_kernel(&buffer.kernels, &buffer.kernel_variants, kernel)
        })
    }

    /// The stacks whose buffers, live or released, have been arguments of a kernel.
    pub fn stacks_of<'a>(&'a self, kernel: &'a Kernel) -> impl Iterator<Item = &'a Stack> {
        self.stacks.iter().filter(|stack| {
            stack.process == kernel.process
                && lists_kernel(&stack.kernels, &stack.kernel_variants, kernel)
        })
    }
}

fn lists_kernel(names: &[Arc<str>], variants: &[KernelVariant], kernel: &Kernel) -> bool {
    kernel_ids(names, variants).any(|id| kernel.is(&id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_shows_the_best_that_is_known() {
        let mut frame = Frame { offset: Some(0x11c9), ..Frame::default() };
        assert_eq!(frame.to_string(), "0x11c9");
        frame.module = Some("/opt/sim".into());
        assert_eq!(frame.to_string(), "sim+0x11c9");
        frame.function = Some("step".into());
        assert_eq!(frame.to_string(), "step (sim+0x11c9)");
        assert_eq!(
            [17, 16, 9].map(|columns| frame.shortened(columns)),
            ["step (sim+0x11c9)", "step (sim)", "step"]
        );
        (frame.file, frame.line) = (Some("/src/sim.c".into()), Some(140));
        assert_eq!(frame.to_string(), "step (sim.c:140)");
        frame.function = Some("ocean::Grid::advance".into());
        assert_eq!(frame.shortened(23), "ocean…vance (sim.c:140)");
    }

    #[test]
    fn steps_keep_only_changes() {
        let mut steps = ChangeHistory::default();
        for (at, value) in [(1, 0), (2, 5), (3, 5), (4, 0)] {
            steps.record(at, value);
        }
        assert_eq!([1, 2, 3, 9].map(|time| steps.at(time)), [0, 5, 5, 0]);
        assert_eq!(steps.0.len(), 2);
        (10..1000).for_each(|at| steps.record(at, at));
        assert_eq!((steps.0.len(), steps.at(940)), (ChangeHistory::LIMIT, 940));
    }
}
