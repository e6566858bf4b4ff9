//! Turns the records about objects' lives into events.

use super::kernel_names::KernelNames;
use crate::model::{
    Fork, MappingCounts, ObjectEvent, ObjectOrigin, UseAfterRelease, UseWhileMapped,
};
use crate::wire::{self, Record};

/// `None` for a record of another subject.
pub fn event(record: &Record, names: &KernelNames) -> Option<ObjectEvent> {
    let id = |kernel: Option<u32>| names.object_id(kernel?);
    let label = |kernel: Option<u32>| names.id(kernel?).map(ToString::to_string);
    Some(match *record {
        Record::ObjectCreated(wire::ObjectCreated { kind, stack, kernel, duration_ns }) => {
            let origin = ObjectOrigin { kind, stack, kernel: id(kernel) };
            ObjectEvent::Created { origin, duration_ns }
        }
        Record::ObjectReleased(wire::ObjectReleased { kind, stack, kernel }) => {
            ObjectEvent::Released(ObjectOrigin { kind, stack, kernel: id(kernel) })
        }
        Record::LaunchesCounted(wire::LaunchesCounted { launches }) => {
            ObjectEvent::LaunchesCounted(launches)
        }
        Record::UsedAfterRelease(ref used) => {
            ObjectEvent::UsedAfterRelease(Box::new(UseAfterRelease {
                call: used.call.name().to_owned(),
                kind: used.kind,
                kernel: label(used.kernel),
                argument: used.argument,
                stack: used.stack,
                release_stack: used.release_stack,
                creation_stack: used.creation_stack,
            }))
        }
        Record::UsedWhileMapped(ref used) => {
            ObjectEvent::UsedWhileMapped(Box::new(UseWhileMapped {
                call: used.call.name().to_owned(),
                kernel: label(used.kernel),
                argument: used.argument,
                stack: used.stack,
                count: 1,
                buffer: used.id,
                bytes: used.bytes,
                creation_stack: used.creation_stack,
                map_stack: used.map_stack,
                is_mapped_for_writing: used.is_mapped_for_writing,
                ..UseWhileMapped::default()
            }))
        }
        Record::MappingsCounted(wire::MappingsCounted { id, maps, unmaps, is_released }) => {
            let counts = MappingCounts { maps, unmaps, is_released };
            ObjectEvent::MappingsCounted { buffer: id, counts }
        }
        Record::Forked(wire::Forked { parent, stack }) => {
            ObjectEvent::Forked(Fork { parent_pid: parent, stack })
        }
        _ => return None,
    })
}
