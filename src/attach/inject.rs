//! Makes a running program start a thread in the tracer.

use std::io;
use std::mem::offset_of;
use std::time::{Duration, Instant};

use super::modules::Module;
use super::ptrace::{self, Registers, Stop, Tracee};
use super::safe_point::{self, SafePoints};
use super::stub::{self, LAYOUT, PATH_BYTES, Payload, RED_ZONE, StubRequest};
use super::target::{self, Target};
use super::tracer_image::TracerImage;
use super::{Refusal, seccomp};
use crate::model::text;
use crate::wire::attachment::ENTRY_SYMBOL;

/// How long a safe point may take to come.
const TIMEOUT: Duration = Duration::from_secs(3);
const LAST_RESORT_AFTER: Duration = Duration::from_millis(300);
const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_millis(2);
/// A thread that takes longer in the stub is left to finish by itself.
const STUB_TIMEOUT: Duration = Duration::from_secs(2);
/// All but the signal with which glibc makes every thread follow a `setuid`.
const BLOCKED_SIGNALS: u64 = !(1 << 32);
const MAX_ERROR_BYTES: usize = 512;

/// A thread that has been started, and may still have to load the tracer.
pub struct Injected {
    payload: Option<u64>,
    token: u64,
}

impl Injected {
    /// Why the tracer could not be loaded, for as long as the thread keeps that.
    pub fn failure(&self, target: &Target) -> Option<Refusal> {
        // Once the payload has been freed, its address may be anything's.
        let payload = target
            .read::<Payload>(self.payload?)
            .ok()
            .filter(|payload| payload.token == self.token)?;
        Some(Refusal::CannotLoad(match payload.error as i64 {
            0 => return None,
            error @ ..0 => os_error(error as u64).to_string(),
            _ => text::name(&target.read_text(payload.error, MAX_ERROR_BYTES)),
        }))
    }
}

fn os_error(number: u64) -> io::Error {
    io::Error::from_raw_os_error((number as i32).saturating_abs())
}

/// The stub saves the thread's registers with `xsave`.
pub fn is_supported() -> bool {
    is_x86_feature_detected!("xsave")
}

/// `loaded` is the tracer, if an earlier attachment has left it there.
pub fn inject(
    target: &Target,
    modules: &[Module],
    loaded: Option<&Module>,
    image: &TracerImage,
    token: u64,
) -> Result<Injected, Refusal> {
    let mappings = target.proc.mappings()?;
    let safe_points = SafePoints::new(target, &mappings, modules);
    let c_library = || modules.iter().filter(|module| safe_point::is_c_library(module));
    // A sanitizer stands in for `malloc`, and must hear of each thread.
    let function = |name| {
        let mut owners = safe_points.allocators.iter().copied().chain(c_library());
        owners.find_map(|module| module.function(target, name)).ok_or(Refusal::NotGlibc)
    };
    let stub = stub_address(modules).ok_or(Refusal::NoSafePoint)?;
    let mut request = StubRequest {
        blocked_signals: BLOCKED_SIGNALS,
        errno_location: function("__errno_location")?,
        pthread_attr_init: function("pthread_attr_init")?,
        pthread_attr_getstacksize: function("pthread_attr_getstacksize")?,
        pthread_attr_setstacksize: function("pthread_attr_setstacksize")?,
        pthread_create: function("pthread_create")?,
        argument: token,
        ..StubRequest::default()
    };
    let mut payload = None;
    match loaded.and_then(|tracer| tracer.function(target, ENTRY_SYMBOL)) {
        Some(entry) => request.function = entry,
        None => {
            let functions =
                [function("pthread_detach")?, function("dlopen")?, function("dlerror")?];
            let header = payload.insert(payload_header(target, image, functions, token));
            (request.function, request.payload_bytes) = (stub + LAYOUT.load, header.bytes);
        }
    }
    let payload = Injection { target, safe_points, stub, request, payload, image }.try_threads()?;
    Ok(Injected { payload, token })
}

/// Padding in a module that stays loaded: the C library's, the dynamic linker's, or else the lowest.
fn stub_address(modules: &[Module]) -> Option<u64> {
    let is_system = |module: &&Module| {
        safe_point::is_c_library(module)
            || safe_point::is_dynamic_linker(module)
            || module.name.starts_with("libm.so")
    };
    let mut paddings =
        modules.iter().filter(is_system).chain(modules.first()).map(|it| &it.padding);
    let bytes = size_of_val(stub::code()) as u64;
    paddings.find_map(|padding| padding.end.checked_sub(bytes).filter(|&at| at >= padding.start))
}

fn payload_header(
    target: &Target,
    image: &TracerImage,
    functions: [u64; 3],
    token: u64,
) -> Payload {
    let c_string = |text: String| std::array::from_fn(|at| *text.as_bytes().get(at).unwrap_or(&0));
    // `dlopen` takes only a path. Without /proc, the program writes and removes a file of its own.
    let (create_call, create_flags, name) = if target.proc.path("root/proc/self").is_symlink() {
        (libc::SYS_memfd_create, libc::MFD_CLOEXEC as i32, image.name.clone())
    } else {
        let exists = |directory: &&str| target.proc.path(&format!("root{directory}")).is_dir();
        let directory = ["/tmp", "/var/tmp", "/dev/shm"].into_iter().find(exists).unwrap_or(".");
        let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL | libc::O_CLOEXEC;
        (libc::SYS_open, flags, format!("{directory}/{}-{token:x}", image.name))
    };
    let [pthread_detach, dlopen, dlerror] = functions;
    Payload {
        bytes: (size_of::<Payload>() + image.bytes.len()) as u64,
        image_bytes: image.bytes.len() as u64,
        pthread_detach,
        dlopen,
        dlerror,
        entry: image.entry,
        token,
        create_call: create_call as u64,
        create_flags: create_flags as u64,
        error: 0,
        error_stays: [1, 0],
        name: c_string(name),
        // The dynamic linker knows a library by its path, and no program spells one like this.
        descriptor_path: c_string(format!("{:/<1$}", "/proc/self/fd", PATH_BYTES - 1)),
    }
}

struct Injection<'a> {
    target: &'a Target,
    safe_points: SafePoints<'a>,
    stub: u64,
    request: StubRequest,
    payload: Option<Payload>,
    image: &'a TracerImage,
}

enum Attempt {
    Started { payload: Option<u64> },
    NotSafe,
}

impl Injection<'_> {
    /// Stops one thread at a time, until one is at a safe point. Gives the payload's address.
    fn try_threads(&self) -> Result<Option<u64>, Refusal> {
        let start = Instant::now();
        let deadline = start + TIMEOUT;
        while Instant::now() < deadline {
            let threads =
                safe_point::candidates(self.target, start.elapsed() >= LAST_RESORT_AFTER)?;
            for thread in threads.into_iter().take_while(|_| Instant::now() < deadline) {
                // Only the end of the tracing thread lets go of a tracee in every case. One that an
                // `exec` has killed holds that up until then, and the `exec` holds up the next seizure.
                let attempt = || self.try_thread(thread, deadline);
                let outcome = std::thread::scope(|scope| scope.spawn(attempt).join());
                match outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    Ok(Attempt::Started { payload }) => return Ok(payload),
                    Ok(Attempt::NotSafe) | Err(Refusal::Ended) => {}
                    Err(refusal) => return Err(refusal),
                }
            }
            self.target.has_memory().then_some(()).ok_or(Refusal::Ended)?;
            std::thread::sleep(PAUSE_BETWEEN_ROUNDS);
        }
        Err(Refusal::NoSafePoint)
    }

    fn try_thread(&self, thread: u32, deadline: Instant) -> Result<Attempt, Refusal> {
        let status = self.target.proc.thread(thread).status()?;
        if status.field("x86_Thread_features").contains("shstk") {
            return Err(Refusal::ShadowStack);
        }
        let mut tracee = Tracee::seize(thread).map_err(|error| {
            // A thread that is ending cannot be traced either.
            match self.target.proc.thread(thread).status().is_ok_and(|status| !status.has_ended()) {
                true => target::denial(self.target.pid, error),
                false => Refusal::Ended,
            }
        })?;
        tracee.interrupt()?;
        match tracee.wait(deadline) {
            Ok(Stop::Interrupted) => {}
            Ok(Stop::Group) => return Err(Refusal::Stopped(self.target.pid)),
            Ok(_) => return Ok(Attempt::NotSafe),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                return Err(Refusal::NoSafePoint);
            }
            Err(error) => return Err(error.into()),
        }
        let registers = tracee.registers_to_resume()?;
        if !self.safe_points.includes(&registers) {
            return Ok(Attempt::NotSafe);
        }
        seccomp::check(self.target, thread, &tracee)?;
        self.run_stub(tracee, &registers).map_err(|refusal| match refusal {
            Refusal::Io(error) if error.kind() == io::ErrorKind::TimedOut => Refusal::NoAnswer,
            other => other,
        })
    }

    /// Each write leaves a thread that is right without another.
    fn run_stub(&self, mut tracee: Tracee, original: &Registers) -> Result<Attempt, Refusal> {
        let resumed = ptrace::as_resumed(original);
        let request_at = original.rsp - RED_ZONE - size_of::<StubRequest>() as u64;
        tracee.write_code(self.stub, stub::code())?;
        self.target.write(
            request_at,
            bytemuck::bytes_of(&StubRequest { resume_at: resumed.rip, ..self.request }),
        )?;
        tracee.set_registers(&Registers { rip: self.stub, rsp: request_at, ..resumed })?;

        let deadline = Instant::now() + STUB_TIMEOUT;
        let (mut system_call_stops, mut payload) = (0, None);
        loop {
            tracee.resume()?;
            match tracee.wait(deadline)? {
                Stop::SystemCall => system_call_stops += 1,
                // Signals are not blocked yet. This one must find the thread where it was.
                _ if system_call_stops == 0 => {
                    tracee.set_registers(original)?;
                    return Ok(Attempt::NotSafe);
                }
                Stop::Group => return Err(Refusal::Stopped(self.target.pid)),
                _ => continue,
            }
            let Registers { rip, rax, rsi, .. } = tracee.registers()?;
            let has_returned = system_call_stops % 2 == 0;
            let has_mapped_payload = rsi == self.request.payload_bytes && rax as i64 > 0;
            match rip.wrapping_sub(self.stub) {
                at if has_returned && at == LAYOUT.after_mapping && has_mapped_payload => {
                    self.fill_payload(*payload.insert(rax))?;
                }
                at if has_returned && at == LAYOUT.after_unblocking => break,
                _ => {}
            }
        }
        let error = self.target.read::<u64>(request_at + offset_of!(StubRequest, error) as u64)?;
        // The stub would restart an interrupted call even after a signal that came meanwhile. Given
        // the old registers at a stop like the first, the kernel decides as it would have then.
        tracee.interrupt()?;
        tracee.resume()?;
        tracee.wait(deadline)?;
        tracee.set_registers(original)?;
        match error as i32 {
            0 => Ok(Attempt::Started { payload }),
            _ => Err(Refusal::OutOfResources(format!("start a thread: {}", os_error(error)))),
        }
    }

    fn fill_payload(&self, address: u64) -> io::Result<()> {
        let Some(payload) = &self.payload else { return Ok(()) };
        let (bytes, rest) = bytemuck::bytes_of(payload).split_at(size_of_val(&payload.bytes));
        self.target.write(address + size_of::<Payload>() as u64, self.image.bytes)?;
        self.target.write(address + bytes.len() as u64, rest)?;
        self.target.write(address, bytes)
    }
}
