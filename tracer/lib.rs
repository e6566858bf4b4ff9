//! The library that cltop injects into a traced program. See docs/internals/injection.md.
//!
//! It is a guest. It uses only the standard library, and it never prints, waits for cltop or the
//! device, holds a spinlock across a driver call, or lets a panic out. A hook that cannot lock or
//! allocate gives up, and the program's call is made all the same. docs/internals/tracer-rules.md
//! has the rules that keep it from harming a program.
//!
//! | Directory | Its job |
//! |---|---|
//! | [`entry`], [`attach`] | The ways in: as the program starts, or while it runs |
//! | [`core`] | What each call and command passes: enter, count, log, sample. Read it first |
//! | [`hooks`] | What is done about each call, by subject |
//! | [`objects`] | The lives of OpenCL's objects, and their use out of turn |
//! | [`profiling`] | Gets timestamps from a queue that has none |
//! | [`failure`] | The evidence of a failed call, a crash or a hang |
//! | [`inspection`] | `--check` and captures, which alone wait for the device, and changed kernels |
//! | [`stacks`], [`driver`], [`runtime`] | Support, which imports nothing from the rows above |
//! | [`wire`] | What cltop shares: the records, and the table of OpenCL's calls |

mod attach;
mod core;
mod driver;
mod entry;
mod failure;
mod hooks;
mod inspection;
mod objects;
mod profiling;
mod runtime;
mod stacks;
#[path = "../src/wire/mod.rs"]
mod wire;
