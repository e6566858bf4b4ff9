//! Stands in for `inject` on processors that have no stub.

use super::Refusal;
use super::image::Image;
use super::modules::Module;
use super::target::Target;

pub enum Injected {}

impl Injected {
    pub fn failure(&self, _: &Target) -> Option<Refusal> {
        match *self {}
    }
}

pub fn inject(
    _: &Target,
    _: &[Module],
    _: Option<&Module>,
    _: &Image,
    _: u64,
) -> Result<Injected, Refusal> {
    Err(Refusal::Architecture)
}
