//! The library that cltop injects into a traced program. See docs/internals/injection.md.
//!
//! It is a guest. It uses only the standard library, and it never prints, waits for cltop or the
//! device, holds a spinlock across a driver call, or lets a panic out. A hook that cannot lock or
//! allocate gives up, and the program's call is made all the same. docs/internals/tracer-rules.md has the
//! rules that keep it from harming a program.
//!
//! A call comes in through [`layer`] or [`forwarder`], passes [`intercept`], and reaches the hook
//! for its subject in [`hooks`].

mod allocator;
mod attach;
mod backlog;
mod cache;
mod callbacks;
mod capture;
mod channel;
mod check;
mod dispatch;
mod entry;
mod event_overrides;
mod failure;
mod forwarder;
mod guard;
mod handover;
mod hooks;
mod intercept;
mod invocation;
mod layer;
mod loader;
mod lock;
mod object;
mod objects;
mod parameters;
mod pending;
mod preload;
mod profiling;
mod progress;
mod quirks;
mod readback;
mod registry;
mod sampler;
mod sanitizer;
mod series;
mod side_stack;
mod stacks;
mod state;
mod system;
mod thread;
mod valgrind;
#[path = "../src/wire/mod.rs"]
mod wire;
