//! A context on one device.

use std::cell::RefCell;
use std::ptr;
use std::rc::Rc;

use cl3::types::{cl_context, cl_device_id};

use super::error::Result;
use super::event_log::EventLog;
use super::limits::Limits;
use crate::model::Device;

/// Everything made in a context holds a clone of it, so the context is released last.
#[derive(Clone)]
pub struct Context(Rc<Shared>);

struct Shared {
    raw: cl_context,
    device: cl_device_id,
    limits: Limits,
    event_log: Option<RefCell<EventLog>>,
}

impl Context {
    /// `handle` is the driver's own for `device`. With a log, the panels show what the context does.
    pub fn open(handle: cl_device_id, device: &Device, log: Option<EventLog>) -> Result<Self> {
        let limits = Limits::query(handle, device);
        let raw = create!(clCreateContext(ptr::null(), 1, &handle, None, ptr::null_mut()))?;
        Ok(Self(Rc::new(Shared { raw, device: handle, limits, event_log: log.map(RefCell::new) })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Nothing is sent between two calls of this, where it could disturb a measurement.
    pub fn send_events(&self) {
        self.log(EventLog::send);
    }

    /// Timestamps are left out of the events until the device's timer has passed its check.
    pub fn trust_timer(&self) {
        self.log(|log| log.keeps_timestamps = true);
    }

    pub(super) fn raw(&self) -> cl_context {
        self.0.raw
    }

    pub(super) fn device(&self) -> cl_device_id {
        self.0.device
    }

    /// Does nothing without a log.
    pub(super) fn log<T: Default>(&self, record: impl FnOnce(&mut EventLog) -> T) -> T {
        self.0.event_log.as_ref().map(|log| record(&mut log.borrow_mut())).unwrap_or_default()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(log) = &mut self.event_log {
            log.get_mut().send();
        }
        release!(clReleaseContext(self.raw));
    }
}
