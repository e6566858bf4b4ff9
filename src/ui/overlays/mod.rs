//! Pages that are drawn over a tab and receive its keys. Each clears the area that it uses.

pub mod confirm_quit;
pub mod export;
pub mod help;
