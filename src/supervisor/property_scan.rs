//! Reads the properties of each platform and device, one query per request, so that after a crash a
//! new worker can continue with the next query.

use std::os::fd::BorrowedFd;

use super::failure::WorkerFailure;
use super::icd::{IcdEntry, VisibleDrivers};
use super::isolation::{self, PlatformListing};
use super::process::WorkerProcess;
use crate::model::{Device, DeviceId, Platform, Quirk};
use crate::opencl::properties::{PropertySet, describe_device, describe_platform};
use crate::opencl::quirks;
use crate::protocol::{Inspection, MAX_HANDLES, QueryTarget, WorkerReply, WorkerRequest};
use crate::units;

/// Each crash costs a worker restart and each hang a timeout, while other devices wait.
const MAX_CRASHES_PER_TARGET: usize = 3;
const MAX_HANGS_PER_PLATFORM: usize = 2;

/// A driver's crashes, hangs and buffer overruns during queries.
#[derive(Debug, Clone, Default)]
pub struct QueryFaults {
    pub failures: Vec<WorkerFailure>,
    /// Each query that wrote past its buffer, and by how many bytes.
    overruns: Vec<(&'static str, usize)>,
    /// Why the listing is incomplete, as sentences.
    notes: Vec<String>,
}

impl QueryFaults {
    fn note_overrun(&mut self, query: &'static str, bytes: usize) {
        self.overruns.extend((bytes > 0).then_some((query, bytes)));
    }

    /// Records an overrun or an excessive count, and returns the number of usable handles.
    pub fn note_list(&mut self, call: &'static str, count: u32, overrun_bytes: usize) -> u32 {
        self.note_overrun(call, overrun_bytes);
        if count > MAX_HANDLES {
            self.notes.push(format!("{call} counts {count}; cltop lists the first {MAX_HANDLES}."));
        }
        count.min(MAX_HANDLES)
    }

    fn hangs(&self) -> usize {
        self.failures.iter().filter(|failure| failure.is_hang()).count()
    }

    /// The faults as device quirks.
    pub fn quirks(&self) -> Vec<Quirk> {
        let quirk = |name: &str, description| Quirk { name: name.to_owned(), description };
        let overrun = self.overruns.iter().rev().max_by_key(|(_, bytes)| bytes).map(|(query, bytes)| {
            let others = match self.overruns.len() as u64 - 1 {
                0 => String::new(),
                count => format!(" and {}", units::plural(count, "other query", "other queries")),
            };
            let text = format!(
                "The driver wrote up to {} past the end of the buffer for {query}{others}. cltop \
                 leaves spare room there, so nothing was harmed.",
                units::plural(*bytes as u64, "byte", "bytes")
            );
            quirk("query-overrun", text)
        });
        let failures = self.failures.iter().map(|failure| {
            let name = if failure.is_hang() { "query-hang" } else { "query-crash" };
            quirk(name, format!("The driver {failure}. Some properties are missing."))
        });
        let notes = self.notes.iter().map(|note| quirk("incomplete-listing", note.clone()));
        failures.chain(overrun).chain(notes).collect()
    }
}

pub struct ScannedPlatform {
    pub platform: Platform,
    pub faults: QueryFaults,
    pub devices: Vec<(Device, QueryFaults)>,
}

pub struct PropertyScanner<'a> {
    /// `None` after a failure. The next request starts a new worker.
    process: Option<WorkerProcess>,
    visible: VisibleDrivers,
    quit: Option<BorrowedFd<'a>>,
}

impl<'a> PropertyScanner<'a> {
    pub fn new(
        process: WorkerProcess,
        visible: VisibleDrivers,
        quit: Option<BorrowedFd<'a>>,
    ) -> Self {
        Self { process: Some(process), visible, quit }
    }

    fn request(&mut self, request: &WorkerRequest) -> Result<WorkerReply, WorkerFailure> {
        let restart = || isolation::list(self.visible.clone(), self.quit);
        let mut process = match self.process.take() {
            Some(process) => process,
            None => restart().map(|PlatformListing { process, .. }| process)?,
        };
        let reply = process.request(request, self.quit)?;
        self.process = Some(process);
        Ok(reply)
    }

    /// `None` if the entry names no library.
    pub fn inspect(&mut self, driver: &IcdEntry) -> Result<Option<Inspection>, WorkerFailure> {
        let Some(library) = driver.library.clone().ok().filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        Ok(match self.request(&WorkerRequest::Inspect { library })? {
            WorkerReply::Inspected(inspection) => Some(inspection),
            _ => None,
        })
    }

    pub fn platform(&mut self, index: u32) -> ScannedPlatform {
        let mut properties = PropertySet::for_platform();
        let mut faults = self.run_queries(&mut properties, QueryTarget::Platform(index));
        let mut count = 0;
        match self.request(&WorkerRequest::ListDevices { platform: index }) {
            Ok(WorkerReply::Listed { count: reported, overrun_bytes }) => {
                count = faults.note_list("clGetDeviceIDs", reported, overrun_bytes);
            }
            Ok(WorkerReply::Refused(why)) => {
                faults.notes.push(format!("No device is listed: {why}."))
            }
            Ok(_) => {}
            Err(failure) => faults.failures.push(failure),
        }
        let (mut devices, mut hangs) = (Vec::new(), faults.hangs());
        for device in 0..count {
            let id = DeviceId { platform: index, device };
            if hangs >= MAX_HANGS_PER_PLATFORM {
                faults.notes.push(format!("After {hangs} hangs, devices from {id} are left out."));
                break;
            }
            let mut device_sheet = PropertySet::for_device(&properties);
            let device_faults = self.run_queries(&mut device_sheet, QueryTarget::Device(id));
            hangs += device_faults.hangs();
            let mut device = describe_device(id, &device_sheet, &properties);
            device.quirks =
                [device_faults.quirks(), faults.quirks(), quirks::known(&device)].concat();
            devices.push((device, device_faults));
        }
        ScannedPlatform { platform: describe_platform(index, &properties, count), faults, devices }
    }

    fn run_queries(&mut self, properties: &mut PropertySet, target: QueryTarget) -> QueryFaults {
        let mut faults = QueryFaults::default();
        for query in properties.queries() {
            if faults.hangs() > 0 || faults.failures.len() >= MAX_CRASHES_PER_TARGET {
                break;
            }
            if !properties.allows(query) {
                continue;
            }
            match self.request(&WorkerRequest::Query { target, code: query.code }) {
                Ok(WorkerReply::Answered(answer)) => {
                    faults.note_overrun(query.name, answer.overrun_bytes);
                    properties.record(query, answer.bytes);
                }
                // Drivers often reject queries of extensions that they advertise.
                Ok(_) => {}
                Err(failure) => faults.failures.push(failure.with_query(query.name)),
            }
        }
        faults
    }
}
