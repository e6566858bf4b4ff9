//! The screen.
//!
//! [`App`] holds what the user has chosen. It turns input into effects and draws a snapshot, and
//! does no I/O. [`Screen`] connects it to the terminal and to a [`Backend`], which has the data.

mod app;
mod ascii;
mod baseline;
mod canvas;
mod chrome;
mod effect;
mod escapes;
mod filter;
mod input;
mod keys;
mod look;
mod overlays;
mod page;
mod panels;
mod screen;
mod stack;
mod terminal;
#[cfg(test)]
mod tests;
mod widgets;

pub use baseline::Baseline;
pub use effect::{Command, Notice};
pub use panels::is_measuring;
pub use screen::{Backend, Screen};
