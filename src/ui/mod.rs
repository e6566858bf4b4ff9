//! The screen.
//!
//! [`App`](app::App) holds the screen's state. It turns input into effects, draws a snapshot, and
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
mod overlays;
mod page;
mod page_stack;
mod panels;
pub mod replay;
mod screen;
mod styles;
mod terminal;
#[cfg(test)]
mod tests;
mod widgets;

pub use baseline::BaselineSnapshot;
pub use effect::{BackendCommand, Notice};
pub use screen::{Backend, Screen};
