//! Lists and queries platforms and devices. Every output buffer is followed by a red zone and a
//! guard page, since some drivers overrun it.

use std::ffi::c_void;
use std::{io, ptr};

use cl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_OUT_OF_HOST_MEMORY, CL_PLATFORM_NOT_FOUND_KHR};
use cl3::types::{cl_device_id, cl_platform_id};
use memmap2::MmapMut;

use crate::opencl::error::Error;
use crate::protocol::{InfoValue, MAX_HANDLES};

/// Longer answers are refused. The longest real ones, lists of extensions, take about 10 KiB.
const MAX_INFO_BYTES: usize = 1 << 20;
const RED_ZONE_BYTES: usize = 16 << 10;
const CANARY: u8 = 0xa5;

#[derive(Debug, Default)]
pub struct Handles {
    pub handles: Vec<*mut c_void>,
    /// More than `handles` holds when that is past [`MAX_HANDLES`].
    pub reported: u32,
    pub overrun_bytes: usize,
}

/// A zeroed buffer, a red zone and a guard page. A driver that overruns the red zone too crashes
/// inside that call, and corrupts nothing.
fn map_with_guard_page(size: usize) -> io::Result<MmapMut> {
    // SAFETY: sysconf has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let usable = (size + RED_ZONE_BYTES).next_multiple_of(page);
    let mut map = MmapMut::map_anon(usable + page)?;
    // SAFETY: this is the mapping's own last page, and no reference to it is ever read.
    let status = unsafe { libc::mprotect(map.as_mut_ptr().add(usable).cast(), page, 0) };
    if status == 0 { Ok(map) } else { Err(io::Error::last_os_error()) }
}

/// Lets `write` fill `size` bytes, and notices if it goes further.
fn guarded(
    call: &'static str,
    size: usize,
    write: impl FnOnce(*mut c_void) -> Result<(), Error>,
) -> Result<InfoValue, Error> {
    static UNTOUCHED: [u8; RED_ZONE_BYTES] = [CANARY; RED_ZONE_BYTES];
    if size == 0 {
        return Ok(InfoValue::default());
    }
    let fits = size <= MAX_INFO_BYTES;
    let mut map = fits
        .then(|| map_with_guard_page(size).ok())
        .flatten()
        .ok_or(Error { call, code: CL_OUT_OF_HOST_MEMORY })?;
    map[size..][..RED_ZONE_BYTES].copy_from_slice(&UNTOUCHED);
    write(map.as_mut_ptr().cast())?;
    let red_zone = &map[size..][..RED_ZONE_BYTES];
    let last = (red_zone != UNTOUCHED).then(|| red_zone.iter().rposition(|&byte| byte != CANARY));
    Ok(InfoValue {
        bytes: map[..size].to_vec(),
        overrun_bytes: last.flatten().map_or(0, |at| at + 1),
    })
}

/// Asks for an answer's size, and then for the answer.
pub(super) fn info(
    call: &'static str,
    get: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), Error>,
) -> Result<InfoValue, Error> {
    let mut size = 0;
    get(0, ptr::null_mut(), &raw mut size)?;
    guarded(call, size, |value| get(size, value, ptr::null_mut()))
}

pub fn platform_info(platform: cl_platform_id, query: u32) -> Result<InfoValue, Error> {
    info("clGetPlatformInfo", |size, value, size_out| {
        call!(clGetPlatformInfo(platform, query, size, value, size_out))
    })
}

pub fn device_info(device: cl_device_id, query: u32) -> Result<InfoValue, Error> {
    info("clGetDeviceInfo", |size, value, size_out| {
        call!(clGetDeviceInfo(device, query, size, value, size_out))
    })
}

/// Asks how many handles there are, and then for the handles. Having none is no error.
pub(super) fn handles(
    call: &'static str,
    get: impl Fn(u32, *mut *mut c_void, *mut u32) -> Result<(), Error>,
) -> Result<Handles, Error> {
    let mut reported = 0;
    let answer = get(0, ptr::null_mut(), &raw mut reported).and_then(|()| {
        let count = reported.min(MAX_HANDLES);
        let size = count as usize * size_of::<usize>();
        guarded(call, size, |list| get(count, list.cast(), ptr::null_mut()))
    });
    match answer {
        Ok(InfoValue { bytes, overrun_bytes }) => {
            let addresses = bytes.as_chunks().0.iter().map(|&bytes| usize::from_ne_bytes(bytes));
            let handles = addresses.map(ptr::with_exposed_provenance_mut).collect();
            Ok(Handles { handles, reported, overrun_bytes })
        }
        Err(Error { code: CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND, .. }) => {
            Ok(Handles::default())
        }
        Err(error) => Err(error),
    }
}

pub fn platforms() -> Result<Handles, Error> {
    handles("clGetPlatformIDs", |count, list, count_out| {
        call!(clGetPlatformIDs(count, list, count_out))
    })
}

pub fn devices(platform: cl_platform_id) -> Result<Handles, Error> {
    handles("clGetDeviceIDs", |count, list, count_out| {
        call!(clGetDeviceIDs(platform, cl3::device::CL_DEVICE_TYPE_ALL, count, list, count_out))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(size: usize, written: usize) -> Result<InfoValue, Error> {
        guarded("clGetDeviceInfo", size, |value| {
            // SAFETY: the tests stay within the buffer and its red zone.
            unsafe { value.write_bytes(7, written) };
            Ok(())
        })
    }

    #[test]
    fn the_red_zone_absorbs_and_measures_an_overrun() {
        for overrun_bytes in [0, 1, 4096, RED_ZONE_BYTES] {
            let expected = InfoValue { bytes: vec![7; 5], overrun_bytes };
            assert_eq!(answer(5, 5 + overrun_bytes), Ok(expected));
        }
    }

    #[test]
    fn what_a_driver_leaves_unwritten_is_zero() {
        assert_eq!(answer(3, 1).unwrap().bytes, [7, 0, 0]);
    }

    #[test]
    fn an_absurd_size_is_refused() {
        assert_eq!(answer(usize::MAX, 0).unwrap_err().code, CL_OUT_OF_HOST_MEMORY);
    }
}
