//! Collects one process's modules and stacks, for the symbolizer.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::symbols::{self, Address, ModuleFile};
use crate::model::ProgramEvent;
use crate::wire::{self, Record};

const MAX_PATH_BYTES: usize = 4096;
const MAX_BUILD_ID_BYTES: usize = 64;

#[derive(Default)]
pub struct StackCollector {
    /// The stacks that have been reported without their symbols.
    pub unresolved: Vec<(u32, Vec<Address>)>,
    modules: FxHashMap<u64, Arc<ModuleFile>>,
}

impl StackCollector {
    pub fn observe(&mut self, record: &Record) -> Option<ProgramEvent> {
        match record {
            Record::ModuleSeen(seen) => self.add_module(seen),
            Record::StackSeen(seen) => return self.add_stack(seen),
            _ => {}
        }
        None
    }

    fn add_module(&mut self, wire::ModuleSeen { module, path, build_id }: &wire::ModuleSeen) {
        if *module as usize <= wire::MAX_STACKS
            && path.len() <= MAX_PATH_BYTES
            && build_id.len() <= MAX_BUILD_ID_BYTES
        {
            let path = PathBuf::from(OsString::from_vec(path.clone()));
            self.modules
                .insert((*module).into(), ModuleFile { path, build_id: build_id.clone() }.into());
        }
    }

    fn add_stack(&mut self, seen: &wire::StackSeen) -> Option<ProgramEvent> {
        let stack =
            Some(seen.stack).filter(|&it| (1..=wire::MAX_STACKS).contains(&(it as usize)))?;
        let address = |&[module, offset]: &[u64; 2]| (self.modules.get(&module).cloned(), offset);
        let addresses: Vec<_> = seen.frames.iter().take(wire::MAX_FRAMES).map(address).collect();
        let trace = symbols::unsymbolized(&addresses);
        self.unresolved.push((stack, addresses));
        Some(ProgramEvent::StackSeen { stack, trace })
    }
}
