//! One device's status, quirks and properties, and what is wrong with the installation.

use super::document::{Block, Document, Tone};
use crate::model::{Device, DeviceId, Snapshot, WorkerState};
use crate::units;

pub fn write(document: &mut Document, snapshot: &Snapshot, device: &Device) {
    document.heading("Status");
    write_state(document, snapshot, device);
    document.heading("Known quirks");
    for quirk in &device.quirks {
        document.toned_fact(Tone::Warning, &quirk.name, &quirk.description);
    }
    for group in device.properties.chunk_by(|one, next| one.group == next.group) {
        document.heading(&group[0].group);
        for property in group {
            let [label, value, alias] =
                [&property.label, &property.text, &property.query].map(|text| text.to_string());
            let value = if value.is_empty() { "none".to_owned() } else { value };
            document.push(Block::Fact { label, value, tone: Tone::Plain, alias });
        }
    }
}

/// For a small box, which has room only for the names of the quirks.
pub fn write_status(document: &mut Document, snapshot: &Snapshot, device: &Device) {
    write_state(document, snapshot, device);
    document.fact("Quirks", Vec::from_iter(device.quirks.iter().map(|it| &*it.name)).join(", "));
}

fn write_state(document: &mut Document, snapshot: &Snapshot, device: &Device) {
    let (tone, state) = worker_state(snapshot, device.id);
    document.toned_fact(tone, "Worker", state);
    if let Some(original) = device.duplicate_of {
        let remark = format!("of {original}: its driver is registered twice");
        document.toned_fact(Tone::Warning, "Duplicate", remark);
    }
    document.fact("Driver", format!("{} {}", device.platform_name, device.driver_version));
    let compute_units = device.compute_units.map(|n| units::plural(n.into(), "unit", "units"));
    let clock = device.max_clock_mhz.map(|clock| format!("{clock} MHz"));
    let parts = [compute_units, clock, device.global_memory_bytes.map(units::bytes)];
    document.fact("Size", Vec::from_iter(parts.into_iter().flatten()).join(", "));
    let reading = snapshot.sensors(Some(device.id)).map(|sensors| &sensors.latest);
    document.fact(
        "Sensors",
        reading.map_or("no readings", |reading| {
            reading.unavailable.as_ref().unwrap_or(&reading.source)
        }),
    );
    if let Some(note) = reading.and_then(|reading| reading.note.as_ref()) {
        document.toned_fact(Tone::Warning, "Note", note);
    }
    if let Some(link) = reading.and_then(|reading| reading.pcie) {
        document.fact("PCIe", format!("generation {}, {} lanes", link.generation, link.lanes));
    }
    if let Some(clock) = reading.and_then(|reading| reading.memory_clock_mhz) {
        document.fact("Mem clock", format!("{clock} MHz"));
    }
}

pub fn worker_state(snapshot: &Snapshot, device: DeviceId) -> (Tone, String) {
    match snapshot.worker(device).map(|worker| &worker.state) {
        None | Some(WorkerState::Off) => (Tone::Dim, "No benchmark is running.".into()),
        Some(WorkerState::HeldBack { reason }) => (Tone::Warning, format!("Held back: {reason}.")),
        Some(WorkerState::Measuring { benchmark, done, total }) => {
            (Tone::Plain, format!("Measuring {benchmark} ({done}/{total})."))
        }
        Some(WorkerState::Queued) => (Tone::Plain, "Waiting for its turn.".into()),
        Some(WorkerState::Sampling) => (Tone::Good, "Times the empty kernel every second.".into()),
        Some(WorkerState::Failed { message }) => (Tone::Bad, format!("Failed: {message}")),
    }
}

pub fn write_problems(document: &mut Document, snapshot: &Snapshot) {
    for problem in &snapshot.problems {
        document.heading(&problem.source);
        document.toned_fact(Tone::Warning, "Problem", &problem.message);
        problem.fix.iter().for_each(|fix| document.fact("Fix", fix));
    }
}
