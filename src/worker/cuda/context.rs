//! A CUDA context and its buffers.

use std::ptr;

use anyhow::Result;

use super::driver::Driver;
use super::functions::Handle;
use crate::worker::driver::MAX_COMMAND_BYTES;

/// It is current on this thread. Dropping it frees all that was made in it.
pub struct Context {
    pub(super) driver: Driver,
    pub(super) raw: Handle,
    device: i32,
}

impl Context {
    /// On the device that OpenCL knows by this UUID or PCI address.
    pub fn open(driver: Driver, uuid: Option<&str>, pci_address: Option<&str>) -> Result<Self> {
        let (device, mut raw) = (driver.find_device(uuid, pci_address)?, ptr::null_mut());
        // SAFETY: it writes one handle.
        unsafe { driver.cuDevicePrimaryCtxRetain(&raw mut raw, device) }?;
        let context = Self { driver, raw, device };
        // SAFETY: the context is retained.
        unsafe { context.driver.cuCtxSetCurrent(raw) }?;
        Ok(context)
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the context is current.
        Ok(unsafe { self.driver.cuCtxSynchronize() }?)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `open` retained it, and all that was made in it borrows it.
        let _ = unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Memory on the device: an allocation, or a module's variable.
pub struct Buffer<'a> {
    pub(super) context: &'a Context,
    pub address: u64,
}

impl<'a> Buffer<'a> {
    pub fn new(context: &'a Context, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: it writes one address.
        unsafe { context.driver.cuMemAlloc_v2(&raw mut address, bytes.max(1)) }?;
        Ok(Self { context, address })
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        let addresses = (self.address..).step_by(MAX_COMMAND_BYTES);
        for (part, to) in bytes.chunks(MAX_COMMAND_BYTES).zip(addresses) {
            // SAFETY: it has read the slice when it returns, and checks the device's range.
            unsafe { self.context.driver.cuMemcpyHtoD_v2(to, part.as_ptr(), part.len()) }?;
        }
        Ok(())
    }

    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        let addresses = (self.address..).step_by(MAX_COMMAND_BYTES);
        for (part, from) in bytes.chunks_mut(MAX_COMMAND_BYTES).zip(addresses) {
            // SAFETY: it has filled the slice when it returns, and checks the device's range.
            unsafe { self.context.driver.cuMemcpyDtoH_v2(part.as_mut_ptr(), from, part.len()) }?;
        }
        Ok(())
    }
}
