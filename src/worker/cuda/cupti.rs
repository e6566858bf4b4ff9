//! Loads the user's CUPTI.

use std::ffi::c_void;
use std::{env, fs};

use anyhow::Result;
use nix::unistd::geteuid;

use super::cupti_search;
use super::driver::Driver;
use super::functions::{Failure, Handle};
use crate::worker::driver::library;

const CUPTI_ERROR_INSUFFICIENT_PRIVILEGES: u32 = 35;

pub type Callback =
    unsafe extern "C" fn(data: *mut c_void, domain: u32, id: u32, event: *const c_void);

functions!(Cupti names_from cuptiGetResultString {
    cuptiGetVersion(version: *mut u32);
    cuptiSubscribe(subscriber: *mut Handle, callback: Callback, data: *mut c_void);
    cuptiUnsubscribe(subscriber: Handle);
    cuptiEnableCallback(enable: u32, subscriber: Handle, domain: u32, id: u32);
    cuptiPCSamplingEnable(parameters: *mut c_void);
    cuptiPCSamplingDisable(parameters: *mut c_void);
    cuptiPCSamplingGetNumStallReasons(parameters: *mut c_void);
    cuptiPCSamplingGetStallReasons(parameters: *mut c_void);
    cuptiPCSamplingSetConfigurationAttribute(parameters: *mut c_void);
    cuptiPCSamplingStart(parameters: *mut c_void);
    cuptiPCSamplingStop(parameters: *mut c_void);
    cuptiPCSamplingGetData(parameters: *mut c_void);
});

/// What the user could install or allow, in a whole sentence.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Advice(String);

impl Cupti {
    /// Fails with an [`Advice`] if there is none that fits the driver.
    pub fn open(driver: &Driver) -> Result<Self> {
        let major = driver.major_version()?;
        let files = cupti_search::candidates(major, |name| env::var_os(name));
        let loaded = files.iter().find_map(|file| {
            let cupti = Self::load(file.as_os_str().as_encoded_bytes()).ok()?;
            // CUPTI opens this by its bare name, and could get another version's.
            let _ = library::open(
                file.with_file_name("libnvperf_host.so").as_os_str().as_encoded_bytes(),
            );
            Some(cupti)
        });
        Ok(loaded
            .ok_or_else(|| Advice(cupti_search::advice_when_absent(major, is_restricted())))?)
    }
}

/// For a failure to start sampling. Not every call that lacks the permission says so.
pub fn with_advice(error: anyhow::Error) -> anyhow::Error {
    let status = error.downcast_ref::<Failure>().map(|failure| failure.status);
    if status == Some(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) || is_restricted() {
        return Advice(cupti_search::advice_when_forbidden(geteuid().is_root())).into();
    }
    error
}

fn is_restricted() -> bool {
    let parameters = fs::read_to_string("/proc/driver/nvidia/params").unwrap_or_default();
    cupti_search::is_restricted(&parameters, geteuid().is_root())
}
