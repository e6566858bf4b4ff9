//! Puts the tracer into a running process, and takes it out of the way again.
//! docs/internals/injection.md describes how.
//!
//! The process is untrusted, and may belong to another user. It is given nothing but the tracer's
//! code: no descriptor, and no file that cltop has made.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only the refusal is left"))]

mod attachment;
mod libraries;
mod modules;
mod refusal;
mod target;
mod tracer_image;

#[cfg(target_arch = "x86_64")]
mod inject;
#[cfg(target_arch = "x86_64")]
mod ptrace;
#[cfg(target_arch = "x86_64")]
mod safe_point;
#[cfg(target_arch = "x86_64")]
mod seccomp;
#[cfg(target_arch = "x86_64")]
mod stub;
#[cfg(target_arch = "x86_64")]
mod unwind;

#[cfg(not(target_arch = "x86_64"))]
#[path = "unsupported.rs"]
mod inject;

pub use attachment::{Attachment, TracerState};
pub use refusal::Refusal;
