//! A traced program behaves as it does untraced.

#[allow(dead_code, reason = "only the list of calls is used")]
#[path = "../../src/wire/call/mod.rs"]
mod call;
#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the tests of tracing use the rest")]
#[path = "../tracing/trace.rs"]
mod trace;

mod blame;
mod differential;
mod ordinary_programs;
mod seccomp;
mod signal_delivery;
mod signals;
mod stack_use;
mod symbols;
mod valgrind;
