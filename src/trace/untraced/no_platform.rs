//! Explains `CL_PLATFORM_NOT_FOUND_KHR` from the loader that the program had, and where it looked.

use std::fs;
use std::path::Path;

use crate::model::{Problem, text};
use crate::units;

const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors/";

pub fn explain(loader: &str, vendors: &str) -> Problem {
    let (own, system) = (registered(vendors), registered(SYSTEM_VENDORS));
    let (cause, fix) = if own > 0 {
        let drivers = units::plural(own, "driver", "drivers");
        // The CUDA toolkit's loader adds the file's name with nothing in between.
        let slash = if vendors.ends_with('/') {
            ""
        } else {
            " Some loaders need OCL_ICD_VENDORS to end in a slash."
        };
        (
            format!("got no platform from the {drivers} in {vendors}"),
            format!("`cltop doctor` tries each driver and says why it fails.{slash}"),
        )
    } else if system > 0 {
        let drivers = units::plural(system, "driver", "drivers");
        let prefix = Path::new(loader).ancestors().nth(2);
        let is_condas = prefix.is_some_and(|prefix| prefix.join("conda-meta").is_dir());
        let package = if is_condas { ", or install conda's ocl-icd-system" } else { "" };
        (
            format!("found no driver in {vendors}, while {SYSTEM_VENDORS} has {drivers}"),
            format!("Set OCL_ICD_VENDORS={SYSTEM_VENDORS}{package}."),
        )
    } else {
        (
            format!("found no driver in {vendors}"),
            "Install one. `cltop doctor` says which.".to_owned(),
        )
    };
    let message = format!("clGetPlatformIDs gave -1001: the program's loader, {loader}, {cause}.");
    Problem { source: "no platform".to_owned(), message: text::line(&message), fix: Some(fix) }
}

fn registered(vendors: &str) -> u64 {
    let files = fs::read_dir(vendors).into_iter().flatten().flatten();
    files.filter(|file| file.path().extension().is_some_and(|extension| extension == "icd")).count()
        as u64
}
