//! Has a worker build and run a trivial kernel on one device, and explains a failure.

use super::diagnosis::{self, problem};
use super::discovery::InstallationReport;
use super::failure::WorkerFailure;
use super::process::WorkerProcess;
use super::watchdog::WorkerTask;
use crate::model::{Device, Problem, text};
use crate::protocol::{TrivialKernelFailure, TrivialKernelStep, WorkerReply, WorkerRequest};

const MAX_LOG_COLUMNS: usize = 600;
const REINSTALL: &str = "Reinstall the driver, with the compiler and libraries that it needs.";

impl InstallationReport {
    pub fn try_kernel(&self, device: &Device) -> Result<(), Problem> {
        let (what, fix) = match self.ask_worker(device) {
            Ok((WorkerReply::Tried(Ok(())), _)) => return Ok(()),
            Ok((WorkerReply::Tried(Err(failure)), printed)) => explain(&failure, printed),
            Ok((WorkerReply::Refused(why) | WorkerReply::NoLoader(why), _)) => {
                (format!("cannot be opened: {why}."), "Run `cltop doctor` again.".to_owned())
            }
            Ok(_) => ("corrupted its worker's messages.".to_owned(), REINSTALL.to_owned()),
            Err(failure) => {
                let (verb, fix) = match failure.call.as_ref().map(|call| call.name.as_str()) {
                    Some("clBuildProgram") => ("build", REINSTALL),
                    _ => ("run", diagnosis::UPDATE_THE_DRIVER),
                };
                let what = format!("cannot {verb} a trivial kernel: the driver {failure}.");
                (what, diagnosis::fix_for(&failure, fix))
            }
        };
        let source = self.source_of(device);
        Err(problem(source, format!("Device {} ({}) {what}", device.id, device.name), fix))
    }

    /// The reply, and the last line that the driver printed.
    fn ask_worker(&self, device: &Device) -> Result<(WorkerReply, Option<String>), WorkerFailure> {
        let mut process = WorkerProcess::start(&self.visible, WorkerTask::Measuring)?;
        process.request(&WorkerRequest::ListPlatforms, None)?;
        let request = WorkerRequest::TryKernel { device: Box::new(device.clone()) };
        Ok((process.request(&request, None)?, process.last_output_line()))
    }
}

fn explain(failure: &TrivialKernelFailure, printed: Option<String>) -> (String, String) {
    let (what, fix) = match failure.step {
        TrivialKernelStep::Open => (
            "cannot be opened",
            "Check whether another program is using the device or its memory, and read the kernel log.",
        ),
        TrivialKernelStep::Build => ("cannot build a trivial kernel", REINSTALL),
        TrivialKernelStep::Run => ("cannot run a trivial kernel", REINSTALL),
    };
    let mut message = format!("{what}: {}.", failure.error);
    let log = failure.build_log.split_whitespace().collect::<Vec<_>>().join(" ");
    if !log.is_empty() {
        message += &format!(" The build log says “{}”.", text::shorten(&log, MAX_LOG_COLUMNS));
    }
    message.extend(printed.map(|line| format!(" The driver last printed “{line}”.")));
    (message, fix.to_owned())
}
