//! Lets others see the programs that a cltop is tracing.
//!
//! Each `cltop run` listens on a socket in a directory that only its user can enter. About once a
//! second it sends each client a complete snapshot of the program, as one line of JSON. A viewer
//! that connects late or stalls therefore misses nothing. The last one goes in a memory file.

mod directory;
mod final_snapshot;
pub mod http;
mod publisher;
mod subscriber;
#[cfg(test)]
mod tests;

pub use publisher::Publisher;
pub use subscriber::Subscriber;
