//! Stands in for `inject` on processors that have no stub.

use super::Refusal;
use super::modules::Module;
use super::target::Target;
use super::tracer_image::TracerImage;

pub enum Injected {}

impl Injected {
    pub fn failure(&self, _: &Target) -> Option<Refusal> {
        match *self {}
    }
}

pub fn is_supported() -> bool {
    false
}

pub fn inject(
    _: &Target,
    _: &[Module],
    _: Option<&Module>,
    _: &TracerImage,
    _: u64,
) -> Result<Injected, Refusal> {
    Err(Refusal::Architecture)
}

#[cfg(test)]
mod tests {
    use crate::attach::Attachment;

    #[test]
    fn the_processor_is_named_before_any_other_obstacle() {
        let refusal = Attachment::begin(u32::MAX, &[], false).err().unwrap();
        assert!(refusal.to_string().contains("x86-64 only"), "{refusal}");
    }
}
