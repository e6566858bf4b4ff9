//! One look at the whole installation. It creates no context.

use std::os::fd::BorrowedFd;
use std::path::Path;

use super::diagnosis;
use super::failure::Failure;
use super::isolation::{self, Listing};
use super::protocol::Reply;
use super::registry::{Registration, Registry, View};
use super::survey::{Faults, Survey, SurveyedPlatform};
use super::watchdog;
use crate::model::{Device, Discovery, Problem};
use crate::opencl::library::Inspection;
use crate::opencl::properties::mark_duplicates;

#[derive(Debug, Default)]
pub struct Examination {
    pub discovery: Discovery,
    /// What is amiss but may be meant, such as Mesa's empty platforms. Without any device these
    /// count among the discovery's problems instead.
    pub remarks: Vec<Problem>,
    /// Each platform's `.icd` file or library, by the platform's number.
    pub sources: Vec<Option<String>>,
    /// What later workers must see for the same numbering.
    pub(super) view: View,
}

impl Examination {
    pub fn source(&self, platform: u32) -> Option<&str> {
        self.sources.get(platform as usize)?.as_deref()
    }
}

/// Blocks until the drivers have answered or been given up on.
pub fn discover() -> Discovery {
    examine().discovery
}

/// Like [`discover`], with what only `cltop doctor` shows.
pub fn examine() -> Examination {
    examine_until(None)
}

/// Gives up once `quit` is readable.
pub(super) fn examine_until(quit: Option<BorrowedFd>) -> Examination {
    let (registry, mut exam) = (Registry::read(), Examination::default());
    let problems = &mut exam.discovery.problems;
    problems.extend(watchdog::chosen_timeout().err());
    match isolation::list_sound_drivers(&registry.drivers, quit, problems) {
        Ok(Listing { reply: Reply::NoLoader(why), .. }) => {
            problems.push(diagnosis::no_loader(&why))
        }
        Ok(listing) => exam.survey(listing, &registry, quit),
        Err(failure) => problems.push(diagnosis::loader_failed(&failure)),
    }
    exam.remarks.splice(0..0, diagnosis::closed_device_nodes(Path::new("/dev")));
    if exam.discovery.devices.is_empty() {
        exam.discovery.problems.append(&mut exam.remarks);
    }
    exam
}

impl Examination {
    fn survey(&mut self, listing: Listing, registry: &Registry, quit: Option<BorrowedFd>) {
        let Listing { link, reply, view } = listing;
        let (mut count, mut faults) = (0, Faults::default());
        match reply {
            Reply::Listed { count: reported, overrun_bytes } => {
                count = faults.note_list("clGetPlatformIDs", reported, overrun_bytes);
            }
            Reply::Refused(why) => self.discovery.problems.push(diagnosis::loader_refused(&why)),
            _ => {}
        }
        self.report(diagnosis::LOADER, "", &faults);
        if count == 0 && registry.drivers.is_empty() {
            self.discovery.problems.push(diagnosis::nothing_registered(registry));
        }
        self.sources = vec![None; count as usize];
        self.view = view.clone();
        let drivers = match &view {
            View::Everything => registry.drivers.clone(),
            View::Only(drivers) => drivers.clone(),
        };

        let mut survey = Survey::new(link, view, quit);
        let platforms: Vec<_> = (0..count).map(|index| survey.platform(index)).collect();
        // Last, since this can load drivers that the loader passed over.
        for driver in &drivers {
            self.add_driver(driver, survey.inspect(driver));
        }
        let has_devices = platforms.iter().any(|platform| !platform.devices.is_empty());
        platforms.into_iter().for_each(|platform| self.add_platform(platform, has_devices));
        mark_duplicates(&mut self.discovery.devices);
        let repeats = self.discovery.devices.iter().filter(|device| device.id.device == 0);
        let repeats: Vec<_> = repeats.filter_map(|device| self.repeated(device)).collect();
        self.remarks.extend(repeats);
    }

    fn add_driver(&mut self, driver: &Registration, found: Result<Option<Inspection>, Failure>) {
        match found {
            Ok(Some(Inspection::Listed(numbers))) => {
                for (number, source) in (0..).zip(&mut self.sources) {
                    if numbers.contains(&number) {
                        source.get_or_insert_with(|| driver.to_string());
                    }
                }
            }
            Ok(Some(Inspection::NoPlatform)) => self.remarks.push(diagnosis::no_platform(driver)),
            Ok(Some(Inspection::PassedOver)) => self.remarks.push(diagnosis::passed_over(driver)),
            Ok(inspection) => self.discovery.problems.push(diagnosis::broken(driver, inspection)),
            Err(failure) => self.discovery.problems.push(diagnosis::left_out(driver, &failure)),
        }
    }

    fn add_platform(&mut self, surveyed: SurveyedPlatform, any_has_devices: bool) {
        let SurveyedPlatform { platform, faults, devices } = surveyed;
        let source = self.source(platform.index).unwrap_or(&platform.name).to_owned();
        self.report(
            &source,
            &format!("Platform {} ({}): ", platform.index, platform.name),
            &faults,
        );
        if platform.device_count == 0 && faults.failures.is_empty() {
            self.remarks.push(diagnosis::no_devices(&source, &platform, any_has_devices));
        }
        for (device, faults) in devices {
            self.report(&source, &format!("Device {} ({}): ", device.id, device.name), &faults);
            if !device.is_usable() {
                self.remarks.push(diagnosis::unusable(&source, &device));
            }
            self.discovery.devices.push(device);
        }
        self.discovery.platforms.push(platform);
    }

    fn report(&mut self, source: &str, about: &str, faults: &Faults) {
        self.discovery.problems.extend(faults.quirks().into_iter().map(|quirk| Problem {
            source: source.to_owned(),
            message: format!("{about}{}", quirk.description),
            fix: Some(diagnosis::UPDATE_THE_DRIVER.to_owned()),
        }));
    }

    fn repeated(&self, device: &Device) -> Option<Problem> {
        let (copy, original) = (device.id.platform, device.duplicate_of?.platform);
        Some(Problem {
            source: self.source(copy).unwrap_or(&device.platform_name).to_owned(),
            message: format!("The driver is registered twice: platform {copy} repeats {original}."),
            fix: Some("Remove one of its registrations.".to_owned()),
        })
    }
}
