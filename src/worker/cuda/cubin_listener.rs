//! Gets the machine code of a module from CUPTI, since CUDA's driver does not hand it back.
//!
//! The driver's linker would, but it compiles calls differently from OpenCL's driver.

use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr, slice};

use anyhow::Result;

use super::cupti::Cupti;
use super::functions::Handle;

const CUPTI_CB_DOMAIN_RESOURCE: u32 = 3;
const CUPTI_CBID_RESOURCE_MODULE_LOADED: u32 = 6;

static CUBINS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// `CUpti_ResourceData`, for a module.
#[repr(C)]
struct ResourceEvent {
    context: Handle,
    stream: Handle,
    module: *const LoadedModule,
}

/// `CUpti_ModuleResourceData`.
#[repr(C)]
struct LoadedModule {
    id: u32,
    bytes: usize,
    cubin: *const u8,
}

pub struct CubinListener<'a> {
    cupti: &'a Cupti,
    subscriber: Handle,
}

impl<'a> CubinListener<'a> {
    pub fn start(cupti: &'a Cupti) -> Result<Self> {
        let mut subscriber = ptr::null_mut();
        // SAFETY: the callback needs no data, and the call writes one handle.
        unsafe { cupti.cuptiSubscribe(&raw mut subscriber, keep_cubin, ptr::null_mut()) }?;
        let listener = Self { cupti, subscriber };
        let (domain, id) = (CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
        // SAFETY: this is the subscriber, and the event is the one that its callback reads.
        unsafe { cupti.cuptiEnableCallback(1, subscriber, domain, id) }?;
        Ok(listener)
    }

    /// Those loaded since the start, which may include the driver's own.
    pub fn take(&self) -> Vec<Vec<u8>> {
        mem::take(&mut CUBINS.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Drop for CubinListener<'_> {
    fn drop(&mut self) {
        // SAFETY: `start` subscribed.
        let _ = unsafe { self.cupti.cuptiUnsubscribe(self.subscriber) };
        self.take();
    }
}

unsafe extern "C" fn keep_cubin(_: *mut c_void, domain: u32, id: u32, event: *const c_void) {
    if (domain, id) != (CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED) {
        return;
    }
    // SAFETY: for this event CUPTI passes these structs and the cubin, which last for the call.
    let cubin = unsafe {
        let module = (*event.cast::<ResourceEvent>()).module.as_ref();
        let module = module.filter(|module| !module.cubin.is_null());
        module.map(|module| slice::from_raw_parts(module.cubin, module.bytes).to_vec())
    };
    CUBINS.lock().unwrap_or_else(PoisonError::into_inner).extend(cubin);
}
