//! What to ask a platform or a device, and what its answers mean. Nothing here calls a driver.

mod format;
mod identity;
mod kfd;
mod set;
mod standard;
mod structures;
mod table;
mod vendors;

pub use identity::{describe_device, describe_platform, kind, mark_duplicates, uuid};
pub use kfd::KfdTopology;
pub use structures::pci_address;

pub use set::{PropertySet, parse_version};
