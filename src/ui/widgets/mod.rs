//! The parts that panels are made of. None of them knows about OpenCL.

pub mod bars;
pub mod border;
mod braille;
pub mod histogram;
pub mod history;
pub mod layout;
pub mod listing_view;
pub mod plot;
pub mod prose;
mod syntax;
pub mod table;
pub mod text_page;
pub mod text_view;
