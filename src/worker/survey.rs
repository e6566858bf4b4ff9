//! Asks each platform and device about itself, a query at a time, so that after a crash a fresh
//! worker can go on with the next one.

use std::os::fd::BorrowedFd;

use super::failure::Failure;
use super::isolation::{self, Listing};
use super::link::Link;
use super::protocol::{Reply, Request, Subject};
use super::registry::{Registration, View};
use crate::model::{Device, DeviceId, Platform, Quirk};
use crate::opencl::library::Inspection;
use crate::opencl::properties::{Sheet, describe_device, describe_platform};
use crate::opencl::query::MAX_HANDLES;
use crate::opencl::quirks;
use crate::units;

/// Each crash costs a fresh worker, and each hang its deadline, while other devices wait.
const CRASHES_PER_SUBJECT: usize = 3;
const HANGS_PER_PLATFORM: usize = 2;

/// What a driver did wrong while it was asked.
#[derive(Debug, Clone, Default)]
pub struct Faults {
    pub failures: Vec<Failure>,
    /// Each query that was answered past its buffer, and by how many bytes.
    overruns: Vec<(&'static str, usize)>,
    /// Whole sentences.
    remarks: Vec<String>,
}

impl Faults {
    fn note_overrun(&mut self, query: &'static str, bytes: usize) {
        self.overruns.extend((bytes > 0).then_some((query, bytes)));
    }

    /// Notes what is odd about a list of handles, and gives how many of them can be used.
    pub fn note_list(&mut self, call: &'static str, count: u32, overrun_bytes: usize) -> u32 {
        self.note_overrun(call, overrun_bytes);
        if count > MAX_HANDLES {
            self.remarks
                .push(format!("{call} counts {count}; cltop lists the first {MAX_HANDLES}."));
        }
        count.min(MAX_HANDLES)
    }

    fn hangs(&self) -> usize {
        self.failures.iter().filter(|failure| failure.is_hang()).count()
    }

    /// The faults in words, each under the name of its kind.
    pub fn quirks(&self) -> Vec<Quirk> {
        let quirk = |name: &str, description| Quirk { name: name.to_owned(), description };
        let overrun = self.overruns.iter().rev().max_by_key(|(_, bytes)| bytes).map(|(query, bytes)| {
            let others = match self.overruns.len() as u64 - 1 {
                0 => String::new(),
                count => format!(" and {}", units::plural(count, "other query", "other queries")),
            };
            let text = format!(
                "The driver wrote up to {} past the end of the buffer for {query}{others}. Slack \
                 in the buffer absorbed the overrun.",
                units::plural(*bytes as u64, "byte", "bytes")
            );
            quirk("query-overrun", text)
        });
        let failures = self.failures.iter().map(|failure| {
            let name = if failure.is_hang() { "query-hang" } else { "query-crash" };
            quirk(name, format!("The driver {failure}. Some properties are missing."))
        });
        let remarks = self.remarks.iter().map(|remark| quirk("incomplete-listing", remark.clone()));
        failures.chain(overrun).chain(remarks).collect()
    }
}

pub struct SurveyedPlatform {
    pub platform: Platform,
    pub faults: Faults,
    pub devices: Vec<(Device, Faults)>,
}

pub struct Survey<'a> {
    /// Empty after a failure, until the next request.
    link: Option<Link>,
    view: View,
    quit: Option<BorrowedFd<'a>>,
}

impl<'a> Survey<'a> {
    pub fn new(link: Link, view: View, quit: Option<BorrowedFd<'a>>) -> Self {
        Self { link: Some(link), view, quit }
    }

    fn ask(&mut self, request: &Request) -> Result<Reply, Failure> {
        let restart = || isolation::list(self.view.clone(), self.quit);
        let mut link = match self.link.take() {
            Some(link) => link,
            None => restart().map(|Listing { link, .. }| link)?,
        };
        let reply = link.ask(request, self.quit)?;
        self.link = Some(link);
        Ok(reply)
    }

    /// `None` for a registration that names nothing to open.
    pub fn inspect(&mut self, driver: &Registration) -> Result<Option<Inspection>, Failure> {
        let Some(library) = driver.library.clone().ok().filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        Ok(match self.ask(&Request::Inspect { library })? {
            Reply::Inspected(inspection) => Some(inspection),
            _ => None,
        })
    }

    pub fn platform(&mut self, index: u32) -> SurveyedPlatform {
        let mut sheet = Sheet::for_platform();
        let mut faults = self.fill(&mut sheet, Subject::Platform(index));
        let mut count = 0;
        match self.ask(&Request::ListDevices { platform: index }) {
            Ok(Reply::Listed { count: reported, overrun_bytes }) => {
                count = faults.note_list("clGetDeviceIDs", reported, overrun_bytes);
            }
            Ok(Reply::Refused(why)) => faults.remarks.push(format!("No device is listed: {why}.")),
            Ok(_) => {}
            Err(failure) => faults.failures.push(failure),
        }
        let (mut devices, mut hangs) = (Vec::new(), faults.hangs());
        for device in 0..count {
            let id = DeviceId { platform: index, device };
            if hangs >= HANGS_PER_PLATFORM {
                faults
                    .remarks
                    .push(format!("After {hangs} hangs, devices from {id} are left out."));
                break;
            }
            let mut own = Sheet::for_device(&sheet);
            let own_faults = self.fill(&mut own, Subject::Device(id));
            hangs += own_faults.hangs();
            let mut device = describe_device(id, &own, &sheet);
            device.quirks = [own_faults.quirks(), faults.quirks(), quirks::known(&device)].concat();
            devices.push((device, own_faults));
        }
        SurveyedPlatform { platform: describe_platform(index, &sheet, count), faults, devices }
    }

    fn fill(&mut self, sheet: &mut Sheet, subject: Subject) -> Faults {
        let mut faults = Faults::default();
        for query in sheet.queries() {
            if faults.hangs() > 0 || faults.failures.len() >= CRASHES_PER_SUBJECT {
                break;
            }
            if !sheet.allows(query) {
                continue;
            }
            match self.ask(&Request::Query { subject, code: query.code }) {
                Ok(Reply::Answered(answer)) => {
                    faults.note_overrun(query.name, answer.overrun_bytes);
                    sheet.record(query, answer.bytes);
                }
                // Drivers refuse many of the queries that their extensions bring.
                Ok(_) => {}
                Err(failure) => faults.failures.push(failure.asking(query.name)),
            }
        }
        faults
    }
}
