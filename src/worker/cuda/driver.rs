//! CUDA's driver, and its number for an OpenCL device.

use std::ffi::{CString, c_char, c_void};

use anyhow::{Context as _, Result, anyhow};

use super::functions::{Failure, Handle};
use crate::opencl::properties::uuid;

functions!(Driver names_from cuGetErrorName {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32);
    cuDeviceGetByPCIBusId(device: *mut i32, address: *const c_char);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemcpyHtoD_v2(to: u64, from: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, bytes: usize);
    cuMemcpy3D_v2(copy: *const c_void);
    cuArray3DCreate_v2(array: *mut Handle, descriptor: *const c_void);
    cuTexObjectCreate(texture: *mut u64, resource: *const c_void, sampler: *const c_void, view: *const c_void);
    cuSurfObjectCreate(surface: *mut u64, resource: *const c_void);
    cuModuleLoadDataEx(module: *mut Handle, image: *const c_char, count: u32, options: *mut u32, values: *mut usize);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char);
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuLaunchKernel(function: Handle, groups_x: u32, groups_y: u32, groups_z: u32, size_x: u32, size_y: u32, size_z: u32, shared_bytes: u32, stream: Handle, arguments: *const *const u8, extra: *mut Handle);
});

impl Driver {
    /// Starts nothing, so it is quick.
    pub fn open() -> Result<Self> {
        Self::load(b"libcuda.so.1").map_err(|why| anyhow!("CUDA's driver does not load: {why}"))
    }

    /// Of the newest CUDA that the driver runs.
    pub(super) fn major_version(&self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: it writes one integer.
        unsafe { self.cuDriverGetVersion(&raw mut version) }?;
        Ok(version as u32 / 1000)
    }

    /// The UUID decides where there is one, since MIG's parts of a card share a PCI address.
    pub(super) fn find_device(&self, id: Option<&str>, pci_address: Option<&str>) -> Result<i32> {
        const MISSING: &str = "CUDA's driver does not list this device";
        let (mut count, mut device, mut bytes) = (0, 0, [0; 16]);
        // SAFETY: each call writes one value of the type that it is given. The address is a C string.
        unsafe {
            self.cuInit(0)?;
            if id.is_none() {
                let address = CString::new(pci_address.context(MISSING)?)?;
                self.cuDeviceGetByPCIBusId(&raw mut device, address.as_ptr()).context(MISSING)?;
                return Ok(device);
            }
            self.cuDeviceGetCount(&raw mut count)?;
            for ordinal in 0..count {
                self.cuDeviceGet(&raw mut device, ordinal)?;
                self.cuDeviceGetUuid_v2(&raw mut bytes, device)?;
                if uuid(&bytes).as_deref() == id {
                    return Ok(device);
                }
            }
        }
        Err(anyhow!(MISSING))
    }
}
