//! The path that is always on. A launch takes these steps:
//!
//! 1. [`intercept`] finds the calling [`thread`], and wraps the arguments in an [`invocation`].
//! 2. [`launch`] finds the queue, the kernel and its [`series`] in that thread's caches.
//! 3. [`command`] asks the series' [`sampler`] whether to time it, logs it in the queue's
//!    [`backlog`], makes the call, and counts it.
//! 4. A timed command is [`pending`] until a later call reads its timestamps.
//!
//! Most launches repeat an earlier one and go untimed. They take a [`shortcut`] in place of all that.

pub mod backlog;
mod caller_sampler;
pub mod command;
pub mod intercept;
pub mod invocation;
pub mod launch;
pub mod pending;
pub mod sampler;
pub mod series;
pub mod shortcut;
pub mod state;
pub mod thread;
pub mod waits;

pub use invocation::{Invocation, array, narrow, string};
pub use state::Tracer;
pub use thread::Thread;
