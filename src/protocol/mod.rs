//! All that passes between the supervisor and a worker.

mod bench;
mod call_page;
mod counts;
mod lines;
mod messages;
mod replay;

pub use bench::*;
pub use call_page::*;
pub use counts::*;
pub use lines::*;
pub use messages::*;
pub use replay::*;
