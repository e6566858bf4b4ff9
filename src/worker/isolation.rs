//! Gets a worker past `clGetPlatformIDs`, where one bad driver stops the loader from listing any.

use std::os::fd::BorrowedFd;
use std::thread;
use std::time::{Duration, Instant};

use super::diagnosis;
use super::failure::Failure;
use super::link::Link;
use super::protocol::{Reply, Request};
use super::registry::{Registration, View};
use super::watchdog::Task;
use crate::model::Problem;

/// After this the drivers are tried alone as well, so that a hang is waited out once, not twice.
const HEAD_START: Duration = Duration::from_millis(1200);

/// A worker whose loader has answered.
pub struct Listing {
    pub link: Link,
    pub reply: Reply,
    pub view: View,
}

pub fn list(view: View, quit: Option<BorrowedFd>) -> Result<Listing, Failure> {
    let mut link = Link::start(&view, Task::Discovering)?;
    let reply = link.ask(&Request::ListPlatforms, quit)?;
    Ok(Listing { link, reply, view })
}

/// Lists the platforms of all drivers that allow it, and adds a problem for each that does not.
pub fn list_sound_drivers(
    drivers: &[Registration],
    quit: Option<BorrowedFd>,
    problems: &mut Vec<Problem>,
) -> Result<Listing, Failure> {
    let mut link = Link::start(&View::Everything, Task::Discovering)?;
    link.send(&Request::ListPlatforms);
    let until = (drivers.len() > 1).then(|| Instant::now() + HEAD_START);
    let mut together = link.receive(until, quit);
    let mut alone = Vec::new();
    match &together {
        Ok(Some(_)) => {}
        Err(failure) if !failure.is_drivers() || drivers.is_empty() => {}
        Err(failure) if drivers.len() == 1 => alone.push(Some(failure.clone())),
        Err(_) => alone = try_each_alone(drivers, quit),
        Ok(None) => {
            alone = try_each_alone(drivers, quit);
            // Unless one of them failed, the drivers may only be slow.
            together = link.receive(alone.iter().any(Option::is_some).then(Instant::now), quit);
        }
    }
    match together {
        Ok(Some(reply)) => return Ok(Listing { link, reply, view: View::Everything }),
        Err(failure) if alone.is_empty() || !failure.is_drivers() => return Err(failure),
        _ => drop(link),
    }

    let mut sound = Vec::new();
    for (driver, failure) in drivers.iter().zip(alone) {
        match failure {
            Some(failure) if !failure.is_drivers() => return Err(failure),
            Some(failure) => problems.push(diagnosis::left_out(driver, &failure)),
            None => sound.push(driver.clone()),
        }
    }
    if sound.len() < drivers.len()
        && let Ok(listing) = list(View::Only(sound.clone()), quit)
    {
        return Ok(listing);
    }
    list_those_that_agree(sound, quit, problems)
}

fn try_each_alone(drivers: &[Registration], quit: Option<BorrowedFd>) -> Vec<Option<Failure>> {
    const AT_ONCE: usize = 16;
    let try_alone = |driver: &Registration| list(View::Only(vec![driver.clone()]), quit).err();
    let try_all = |some: &[Registration]| -> Vec<_> {
        thread::scope(|scope| {
            let tries: Vec<_> =
                some.iter().map(|one| scope.spawn(move || try_alone(one))).collect();
            tries
                .into_iter()
                .map(|one| one.join().expect("trying a driver does not panic"))
                .collect()
        })
    };
    drivers.chunks(AT_ONCE).flat_map(try_all).collect()
}

/// Drivers that each work alone can fail together, as two with different LLVMs do.
fn list_those_that_agree(
    drivers: Vec<Registration>,
    quit: Option<BorrowedFd>,
    problems: &mut Vec<Problem>,
) -> Result<Listing, Failure> {
    let (mut kept, mut last_sound) = (Vec::new(), None);
    for driver in drivers {
        match list(View::Only([&kept[..], std::slice::from_ref(&driver)].concat()), quit) {
            Ok(listing) => {
                kept.push(driver);
                last_sound = Some(listing);
            }
            Err(failure) if !failure.is_drivers() => return Err(failure),
            Err(failure) => problems.push(diagnosis::in_conflict(&driver, &kept, &failure)),
        }
    }
    last_sound.map_or_else(|| list(View::Only(kept), quit), Ok)
}
