//! All that is preloaded: it loads the tracer when a library with OpenCL's functions appears.
//!
//! build.rs links this function alone, under the name `__gmon_start__`. The start-up code of every
//! library calls that profiling hook if it exists, after relocation and before `dlopen` returns.
//! So the linker chooses each library and symbol as it does untraced. `LD_AUDIT` would tell of
//! libraries too, but programs with much thread-local storage cannot start under it.

use std::ffi::{CString, c_char};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::runtime::elf::{self, Object};
use crate::runtime::system::{self, __errno_location, RTLD_LAZY};
use crate::wire::{Call, LAYER_FILE};

unsafe extern "C" {
    static environ: *const *const c_char;

}

static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "C" fn cltop_library_starts() {
    // SAFETY: only the pointer is read. It is null until the C library itself has started.
    if unsafe { environ.is_null() } {
        return;
    }
    let loads = elf::find_map(|object| Some(object.loads)).unwrap_or(0);
    let new = loads.saturating_sub(LOADS_SEEN.fetch_max(loads, Relaxed)) as usize;
    if new == 0 {
        return;
    }
    let mut count = 0usize;
    elf::find_map(|_| {
        count += 1;
        None::<()>
    });
    let mut unseen = count.saturating_sub(new)..count;
    loop {
        let mut positions = 0..;
        let Some((position, library)) = elf::find_map(|object| {
            let position = positions.next().filter(|position| unseen.contains(position))?;
            object.function(Call::clGetPlatformIDs.name()).map(|_| (position, *object))
        }) else {
            return;
        };
        unseen.start = position + 1;
        // SAFETY: it is this thread's own variable.
        let errno = unsafe { *__errno_location() };
        system::without_cancellation(|| pass_to_tracer(&library));
        // SAFETY: as above.
        unsafe { *__errno_location() = errno };
    }
}

fn pass_to_tracer(library: &Object) -> Option<()> {
    let tracer = system::own_file()?.with_file_name(LAYER_FILE);
    let tracer = CString::new(tracer.into_os_string().into_encoded_bytes()).ok()?;
    // SAFETY: the tracer's symbols stay private, and that one is `loader::cltop_examine`.
    unsafe {
        let tracer = system::dlopen(tracer.as_ptr(), RTLD_LAZY);
        if tracer.is_null() {
            // The program must not find this error.
            system::dlerror();
            return None;
        }
        let examine: Option<extern "C" fn(&Object)> =
            std::mem::transmute(system::dlsym(tracer, c"cltop_examine".as_ptr()));
        examine.map(|examine| examine(library))
    }
}
