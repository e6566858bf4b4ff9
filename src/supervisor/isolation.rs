//! Finds and excludes the drivers that fail in `clGetPlatformIDs`, where one bad driver stops the
//! loader from listing any platform.

use std::os::fd::BorrowedFd;
use std::thread;
use std::time::{Duration, Instant};

use super::diagnosis;
use super::failure::WorkerFailure;
use super::icd::{IcdEntry, VisibleDrivers};
use super::process::WorkerProcess;
use super::watchdog::WorkerTask;
use crate::model::Problem;
use crate::protocol::{WorkerReply, WorkerRequest};

/// With no answer by then, each driver is also tried alone, so that the two timeouts overlap.
const ISOLATION_DELAY: Duration = Duration::from_millis(1200);

/// A worker whose loader has answered.
pub struct PlatformListing {
    pub process: WorkerProcess,
    pub reply: WorkerReply,
    pub visible: VisibleDrivers,
}

pub fn list(
    visible: VisibleDrivers,
    quit: Option<BorrowedFd>,
) -> Result<PlatformListing, WorkerFailure> {
    let mut process = WorkerProcess::start(&visible, WorkerTask::Discovering)?;
    let reply = process.request(&WorkerRequest::ListPlatforms, quit)?;
    Ok(PlatformListing { process, reply, visible })
}

/// Lists the platforms of the working drivers, and adds a problem for each other driver.
pub fn list_working_drivers(
    drivers: &[IcdEntry],
    quit: Option<BorrowedFd>,
    problems: &mut Vec<Problem>,
) -> Result<PlatformListing, WorkerFailure> {
    let mut process = WorkerProcess::start(&VisibleDrivers::All, WorkerTask::Discovering)?;
    process.send(&WorkerRequest::ListPlatforms);
    let until = (drivers.len() > 1).then(|| Instant::now() + ISOLATION_DELAY);
    let mut together = process.receive(until, quit);
    let mut alone = Vec::new();
    match &together {
        Ok(Some(_)) => {}
        Err(failure) if !failure.is_driver_fault() || drivers.is_empty() => {}
        Err(failure) if drivers.len() == 1 => alone.push(Some(failure.clone())),
        Err(_) => alone = try_each_alone(drivers, quit),
        Ok(None) => {
            alone = try_each_alone(drivers, quit);
            // Unless one of them failed, the drivers may only be slow.
            together = process.receive(alone.iter().any(Option::is_some).then(Instant::now), quit);
        }
    }
    match together {
        Ok(Some(reply)) => {
            return Ok(PlatformListing { process, reply, visible: VisibleDrivers::All });
        }
        Err(failure) if alone.is_empty() || !failure.is_driver_fault() => return Err(failure),
        _ => drop(process),
    }

    let mut working = Vec::new();
    for (driver, failure) in drivers.iter().zip(alone) {
        match failure {
            Some(failure) if !failure.is_driver_fault() => return Err(failure),
            Some(failure) => problems.push(diagnosis::excluded(driver, &failure)),
            None => working.push(driver.clone()),
        }
    }
    if working.len() < drivers.len()
        && let Ok(listing) = list(VisibleDrivers::Only(working.clone()), quit)
    {
        return Ok(listing);
    }
    list_compatible_drivers(working, quit, problems)
}

fn try_each_alone(drivers: &[IcdEntry], quit: Option<BorrowedFd>) -> Vec<Option<WorkerFailure>> {
    const MAX_CONCURRENT: usize = 16;
    let try_alone =
        |driver: &IcdEntry| list(VisibleDrivers::Only(vec![driver.clone()]), quit).err();
    let try_all = |some: &[IcdEntry]| -> Vec<_> {
        thread::scope(|scope| {
            let tries = Vec::from_iter(some.iter().map(|one| scope.spawn(move || try_alone(one))));
            tries.into_iter().map(|one| one.join().expect("a try does not panic")).collect()
        })
    };
    drivers.chunks(MAX_CONCURRENT).flat_map(try_all).collect()
}

/// Drivers that each work alone can fail together, as two with different LLVMs do.
fn list_compatible_drivers(
    drivers: Vec<IcdEntry>,
    quit: Option<BorrowedFd>,
    problems: &mut Vec<Problem>,
) -> Result<PlatformListing, WorkerFailure> {
    let (mut kept, mut last_working) = (Vec::new(), None);
    for driver in drivers {
        match list(VisibleDrivers::Only([&kept[..], std::slice::from_ref(&driver)].concat()), quit)
        {
            Ok(listing) => {
                kept.push(driver);
                last_working = Some(listing);
            }
            Err(failure) if !failure.is_driver_fault() => return Err(failure),
            Err(failure) => problems.push(diagnosis::in_conflict(&driver, &kept, &failure)),
        }
    }
    last_working.map_or_else(|| list(VisibleDrivers::Only(kept), quit), Ok)
}
