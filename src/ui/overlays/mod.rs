//! Pages that lie over the panel and take its keys. Each clears the part of the screen it uses.

mod export;
mod help;
pub mod parting;

use super::keys::Action;
use super::page::Page;

pub struct Overlay {
    pub opened_by: Action,
    pub open: fn() -> Box<dyn Page>,
}

pub const OVERLAYS: &[Overlay] = &[
    Overlay { opened_by: Action::Help, open: help::open },
    Overlay { opened_by: Action::Export, open: export::open },
];
