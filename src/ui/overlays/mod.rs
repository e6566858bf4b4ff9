//! Pages that are drawn over the panel and receive its keys. Each clears the area that it uses.

pub mod confirm_quit;
mod export;
mod help;

use super::keys::Action;
use super::page::ScreenPage;

pub struct Overlay {
    pub opened_by: Action,
    pub open: fn() -> Box<dyn ScreenPage>,
}

pub const OVERLAYS: &[Overlay] = &[
    Overlay { opened_by: Action::Help, open: help::open },
    Overlay { opened_by: Action::Export, open: export::open },
];
