//! Lets others see the programs that a cltop is tracing.
//!
//! Each `cltop run` listens on a socket in a directory that only its user can enter. It sends whoever
//! connects its whole account of the program, about once a second, as one line of JSON. A viewer
//! that comes late or stalls therefore misses nothing.

mod directory;
pub mod http;
mod publisher;
#[cfg(test)]
mod tests;
mod watcher;

pub use publisher::Publisher;
pub use watcher::Watcher;
