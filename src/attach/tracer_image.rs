//! The tracer, as it is injected.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use object::{Object, ObjectSymbol};

use crate::wire::attachment::ENTRY_SYMBOL;

pub struct TracerImage {
    pub bytes: &'static [u8],
    /// The offset of its entry point.
    pub entry: u64,
    /// Part of its file's name in the program. It tells this build of the tracer from others.
    pub name: String,
}

impl TracerImage {
    pub fn new(tracer: &'static [u8]) -> Self {
        let file = object::File::parse(tracer).expect("build.rs has linked it");
        let entry = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(ENTRY_SYMBOL));
        let entry = entry.expect("the tracer exports its entry point");
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(tracer);
        Self { bytes: tracer, entry: entry.address(), name: format!("cltop-attached-{hash:016x}") }
    }
}
