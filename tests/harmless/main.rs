//! A traced program behaves as it does untraced.

#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code, reason = "the tests of tracing use the rest")]
#[path = "../tracing/trace.rs"]
mod trace;

mod differential;
mod ordinary_programs;
mod signal_delivery;
mod signals;
mod symbols;
