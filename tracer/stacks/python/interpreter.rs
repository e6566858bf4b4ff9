//! Finds CPython in a module, and the calling thread's state in it.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::ops::Range;

use super::checked_memory::Memory;
use super::layout::Layout;
use super::thread_state::ThreadState;
use crate::runtime::system;
use crate::stacks::modules::{Module, ProgramPath};

const FINAL_RELEASE: u8 = 0xf0;
/// In a thread state: the one that was made before it.
const OLDER_STATE: usize = 8;

#[derive(PartialEq)]
pub struct Interpreter {
    pub layout: &'static Layout,
    /// `_PyEval_EvalFrameDefault`, which is on the native stack once for each entry frame.
    pub evaluator: Range<usize>,
    /// The code of `python` or `libpython`. Empty if it is linked into a program of another name.
    pub python_code: Range<usize>,
    /// The addresses of three functions that read a variable, and take no lock.
    get_this_thread_state: usize,
    get_attached_state: usize,
    is_finalizing: usize,
}

impl Interpreter {
    /// `None` if the module holds no CPython, and an error if its frames cannot be read.
    pub fn find(module: &Module, program: &ProgramPath) -> Option<Result<Self, ()>> {
        let evaluator = module.object.export("_PyEval_EvalFrameDefault")?;
        Some(Self::describe(module, &module.path(program).unwrap_or_default(), evaluator).ok_or(()))
    }

    fn describe(module: &Module, path: &[u8], evaluator: Range<usize>) -> Option<Self> {
        let address = |name: &str| module.object.export(name).map(|symbol| symbol.start);
        // `--with-trace-refs` moves the fields of every object.
        if address("PyModule_Create2TraceRefs").is_some() {
            return None;
        }
        let layout = Layout::of(minor_version(address)?, address("_Py_DecRefShared").is_some())?;
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        let is_only_python = name.starts_with(b"python") || name.starts_with(b"libpython");
        Some(Self {
            layout,
            evaluator,
            python_code: if is_only_python { module.code.clone() } else { 0..0 },
            get_this_thread_state: address("PyGILState_GetThisThreadState")?,
            get_attached_state: address("PyThreadState_GetUnchecked")
                .or_else(|| address("_PyThreadState_UncheckedGet"))?,
            is_finalizing: address("Py_IsFinalizing").or_else(|| address("_Py_IsFinalizing"))?,
        })
    }

    /// `None` for a thread that Python does not know, and once Python is shutting down.
    ///
    /// Only a thread itself changes its frames, and they keep their code alive. If another thread
    /// shuts Python down, it frees this one's state, and leaves its frames and their code for ever.
    /// So the state is read straight after a check for that, as Python does when it takes the GIL
    /// back, and the check is made again afterwards.
    ///
    /// The kernel does the reading in two cases. A signal may have interrupted the change of a frame.
    /// And a free-threaded build may collect the code of frames that it has left.
    #[inline(always)]
    pub fn thread_state(&self, is_in_signal_handler: bool) -> Option<ThreadState> {
        let (layout, address) = (self.layout, Some(self.own_state()).filter(|&own| own != 0)?);
        let is_free_threaded = layout.is_free_threaded();
        let memory = match is_in_signal_handler || is_free_threaded && self.may_abandon_thread() {
            // SAFETY: see above.
            false => unsafe { Memory::direct() },
            true => Memory::through_kernel(),
        };
        let read = |address| self.is_up().then(|| memory.word(address)).flatten();
        let mut top_frame = read(address + layout.top_frame)?;
        if let Some(at) = layout.top_frame_in_cframe {
            top_frame = read(top_frame.checked_add(at)?)?;
        }
        let is_running =
            is_free_threaded && !is_in_signal_handler && self.running_state() == address;
        self.is_up().then_some(ThreadState { layout, top_frame, is_running, memory })
    }

    /// Whether another thread can shut Python down while this one is in the tracer. None can if this
    /// one is running, or is the process's main thread and has the oldest thread state.
    #[inline(never)]
    pub fn may_abandon_thread(&self) -> bool {
        let own = self.own_state();
        // SAFETY: it is read as in `thread_state`.
        let is_oldest = || unsafe { Memory::direct() }.word(own + OLDER_STATE) == Some(0);
        self.running_state() != own && !(system::is_main_thread() && self.is_up() && is_oldest())
    }

    fn own_state(&self) -> usize {
        // SAFETY: that is the function's signature, and any thread may call it at any time.
        unsafe { transmute::<usize, extern "C" fn() -> usize>(self.get_this_thread_state)() }
    }

    /// The calling thread's, if it holds the GIL or, in a free-threaded build, holds off a pause.
    fn running_state(&self) -> usize {
        // SAFETY: as in `own_state`.
        unsafe { transmute::<usize, extern "C" fn() -> usize>(self.get_attached_state)() }
    }

    fn is_up(&self) -> bool {
        // SAFETY: as in `own_state`.
        unsafe { transmute::<usize, extern "C" fn() -> c_int>(self.is_finalizing)() == 0 }
    }
}

/// `None` for anything but a final release of Python 3.
fn minor_version(address: impl Fn(&str) -> Option<usize>) -> Option<u8> {
    if let Some(version) = address("Py_Version") {
        // SAFETY: from 3.11, it is a constant `unsigned long`.
        let [.., major, minor, _, level] = unsafe { *(version as *const u64) }.to_be_bytes();
        return (major == 3 && level == FINAL_RELEASE).then_some(minor);
    }
    // SAFETY: it may be called at any time, and gives a static string such as "3.9.2 (default".
    let version = unsafe {
        CStr::from_ptr(transmute::<usize, extern "C" fn() -> *const c_char>(address(
            "Py_GetVersion",
        )?)())
    };
    let mut numbers = version.to_str().ok()?.strip_prefix("3.")?.split(['.', ' ', '+']);
    let minor = numbers.next()?.parse().ok()?;
    numbers.next()?.parse::<u8>().ok().and(Some(minor))
}
