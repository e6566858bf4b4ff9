//! The worker's own side: it makes the driver calls that its supervisor asks for.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use cl3::types::{cl_device_id, cl_platform_id};
use nix::sys::prctl;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{dup2_stdin, dup2_stdout, getpid};

use super::protocol::{self, Reply, Request, Subject};
use crate::bench::Runner;
use crate::model::{DeviceId, EventSink};
use crate::opencl::call::Page;
use crate::opencl::{library, query};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

/// The supervisor removes this directory, unless it is killed.
static SCRATCH: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Serves requests until the supervisor goes away.
pub fn serve(scratch: Option<PathBuf>) -> anyhow::Result<()> {
    let channel = take_over_streams().context("only cltop itself can start a worker")?;
    SCRATCH.get_or_init(|| scratch);
    let (sender, requests) = mpsc::channel();
    let input = channel.try_clone()?;
    thread::Builder::new().spawn(move || listen(input, &sender))?;

    let mut worker = Worker {
        outbox: Outbox(Arc::new(Mutex::new(channel))),
        platforms: Vec::new(),
        devices: HashMap::new(),
        runner: None,
    };
    loop {
        let outcome = match requests.recv_timeout(SAMPLE_INTERVAL) {
            Ok((request, cancel)) => worker.handle(request, &cancel),
            Err(RecvTimeoutError::Timeout) => worker.sample(),
            Err(RecvTimeoutError::Disconnected) => leave(),
        };
        if let Some(reply) = outcome.unwrap_or_else(|error| Some(Reply::Refused(error.to_string())))
        {
            worker.outbox.send(&reply);
        }
    }
}

/// Moves the channel and the page off the standard streams, which drivers print on.
fn take_over_streams() -> io::Result<UnixStream> {
    let channel = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    channel.peer_addr()?;
    Page::map(&File::from(io::stdout().as_fd().try_clone_to_owned()?))?.install();
    dup2_stdin(File::open("/dev/null")?)?;
    dup2_stdout(io::stderr())?;
    // A driver's crash is reported at once, and leaves no core file in the user's directory.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    prctl::set_name(c"cltop")?;
    Ok(channel)
}

/// Has a thread of its own, so that a cancellation or the supervisor's end is seen during a call.
fn listen(channel: UnixStream, requests: &Sender<(Request, Arc<AtomicBool>)>) -> ! {
    let mut cancel = Arc::new(AtomicBool::new(false));
    for line in BufReader::new(channel).lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Request::Cancel) => cancel.store(true, Ordering::Relaxed),
            Ok(request) => {
                cancel = Arc::default();
                let _ = requests.send((request, Arc::clone(&cancel)));
            }
            Err(_) => break,
        }
    }
    leave()
}

/// Ends the worker's process group, with any compiler or linker that a driver started. Drivers'
/// exit handlers can hang, and the kernel frees all that they would.
fn leave() -> ! {
    let _ = SCRATCH.get().and_then(Option::as_ref).map(fs::remove_dir_all);
    let _ = killpg(getpid(), Signal::SIGKILL);
    signal_hook::low_level::exit(0)
}

#[derive(Clone)]
struct Outbox(Arc<Mutex<UnixStream>>);

impl Outbox {
    fn send(&self, reply: &Reply) {
        let channel = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        protocol::write(&*channel, reply).unwrap_or_else(|_| leave());
    }
}

struct Worker {
    outbox: Outbox,
    platforms: Vec<cl_platform_id>,
    devices: HashMap<u32, Vec<cl_device_id>>,
    runner: Option<Runner>,
}

impl Worker {
    fn handle(&mut self, request: Request, cancel: &AtomicBool) -> anyhow::Result<Option<Reply>> {
        let listed = |list: &query::Handles| Reply::Listed {
            count: list.reported,
            overrun_bytes: list.overrun_bytes,
        };
        Ok(Some(match request {
            Request::ListPlatforms => {
                if let Err(reason) = library::open_loader() {
                    return Ok(Some(Reply::NoLoader(reason)));
                }
                let list = query::platforms()?;
                self.platforms.clone_from(&list.handles);
                listed(&list)
            }
            Request::ListDevices { platform } => {
                let list = query::devices(self.platform(platform)?)?;
                self.devices.insert(platform, list.handles.clone());
                listed(&list)
            }
            Request::Query { subject, code } => Reply::Answered(match subject {
                Subject::Platform(index) => query::platform_info(self.platform(index)?, code)?,
                Subject::Device(id) => query::device_info(self.device(id)?, code)?,
            }),
            Request::Inspect { library } => {
                Reply::Inspected(library::inspect(&library, &self.platforms))
            }
            Request::Open { device, options, process } => {
                let (handle, outbox) = (self.device(device.id)?, self.outbox.clone());
                let sink = EventSink::new(move |events| outbox.send(&Reply::Events(events)));
                // The list of devices can have changed since it was shown.
                if device.properties.iter().any(|property| property.query == "CL_DEVICE_NAME") {
                    let name = query::device_info(handle, cl3::device::CL_DEVICE_NAME)?;
                    let name = crate::model::text::name(&name.bytes);
                    let is_same = name.is_empty() || name == device.name;
                    anyhow::ensure!(is_same, "{} is now {name}; start cltop again", device.id);
                }
                self.runner = Some(Runner::open(handle, &device, &options, process, sink)?);
                return Ok(None);
            }
            Request::Run(plan) => {
                self.runner.as_ref().context("the device is not open")?.run(&plan, cancel);
                Reply::PlanDone
            }
            Request::Cancel => return Ok(None),
        }))
    }

    fn sample(&self) -> anyhow::Result<Option<Reply>> {
        self.runner.as_ref().map(Runner::sample_latency).transpose()?;
        Ok(None)
    }

    fn platform(&self, index: u32) -> anyhow::Result<cl_platform_id> {
        let handle = self.platforms.get(index as usize).filter(|handle| !handle.is_null());
        handle.copied().with_context(|| format!("the loader gives no platform {index}"))
    }

    fn device(&mut self, id: DeviceId) -> anyhow::Result<cl_device_id> {
        if !self.devices.contains_key(&id.platform) {
            self.devices.insert(id.platform, query::devices(self.platform(id.platform)?)?.handles);
        }
        let handle = self.devices[&id.platform].get(id.device as usize);
        let handle = handle.filter(|handle| !handle.is_null());
        handle.copied().with_context(|| format!("the driver gives no device {id}"))
    }
}
