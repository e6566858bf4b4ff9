//! All that passes between the supervisor and a worker.

mod bench;
mod call_page;
mod messages;
mod replay;

pub use bench::*;
pub use call_page::*;
pub use messages::*;
pub use replay::*;
