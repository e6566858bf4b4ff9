//! The snapshot file. docs/files.md describes it.

mod privacy;
mod read;

use std::io::{self, Write};
use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use super::output;
use crate::model::{Ending, Process, Snapshot};
pub use read::load;
use read::{FORMAT, LATEST_VERSION};

/// A snapshot as cltop writes it. Readers ignore keys that they do not know.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "cltop snapshot")]
struct SnapshotFile<'a> {
    /// Tells a snapshot from other JSON.
    #[schemars(extend("const" = FORMAT))]
    format: &'static str,
    /// The lowest version of the format that can hold this file: 2 if a process ended as `detached`.
    #[schemars(range(min = 1, max = LATEST_VERSION))]
    version: u64,
    #[serde(flatten)]
    snapshot: &'a Snapshot,
}

/// The lowest that will do, so that earlier releases open all that they can.
fn version_for(snapshot: &Snapshot) -> u64 {
    let is_detached = |process: &Process| process.ending == Some(Ending::Detached);
    if snapshot.processes.iter().any(is_detached) { 2 } else { 1 }
}

pub fn write(out: impl Write, snapshot: &Snapshot) -> io::Result<()> {
    let snapshot = &privacy::fit_to_share(snapshot);
    let file = SnapshotFile { format: FORMAT, version: version_for(snapshot), snapshot };
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer(&mut out, &file)?;
    out.write_all(b"\n")?;
    out.flush()
}

pub fn save(path: &Path, snapshot: &Snapshot) -> anyhow::Result<()> {
    output::write(path, |out| Ok(write(out, snapshot)?))
}

/// The JSON Schema of snapshots. It requires only what [`load`] does, since the files of earlier
/// releases lack later keys.
pub fn schema() -> Schema {
    SchemaSettings::draft2020_12()
        .for_deserialize()
        .with_transform(RecursiveTransform(describe_tags))
        .into_generator()
        .into_root_schema_for::<SnapshotFile>()
}

/// An enum's tag has no field that a doc comment could go on.
fn describe_tags(schema: &mut Schema) {
    let properties = schema.get_mut("properties").and_then(|value| value.as_object_mut());
    let keys = properties.into_iter().flat_map(|object| object.values_mut());
    for tag in keys.filter_map(|key| key.as_object_mut()).filter(|key| key.contains_key("const")) {
        tag.entry("description").or_insert("Which of the alternatives this is.".into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_saves_in_one_second_are_two_files() {
        let directory = tempfile::tempdir().unwrap();
        for _ in 0..3 {
            save(&output::new_name(directory.path(), "json"), &Snapshot::default()).unwrap();
        }
        assert_eq!(std::fs::read_dir(&directory).unwrap().count(), 3);
    }

    #[test]
    fn an_empty_snapshot_has_its_format_and_every_list() {
        let mut text = Vec::new();
        write(&mut text, &Snapshot::default()).unwrap();
        let file: serde_json::Value = serde_json::from_slice(&text).unwrap();
        assert_eq!((&file["format"], &file["version"]), (&"cltop-snapshot".into(), &1.into()));
        for list in [
            "devices",
            "problems",
            "processes",
            "kernels",
            "transfers",
            "buffers",
            "benchmarks",
            "findings",
        ] {
            assert_eq!(file[list], serde_json::json!([]), "{list}");
        }
    }
}
