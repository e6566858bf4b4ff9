//! The snapshot file. docs/snapshots.md describes it.

mod read;

use std::io::{self, Write};
use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;

use super::output;
use crate::model::Snapshot;
pub use read::load;

const FORMAT: &str = "cltop-snapshot";
/// Rises when an older reader would misread a file, or refuse it for a new value of an enum.
/// New keys do not raise it.
const VERSION: u64 = 1;

/// A snapshot as cltop writes it. Readers ignore keys that they do not know.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "cltop snapshot")]
struct SnapshotFile<'a> {
    #[schemars(extend("const" = FORMAT))]
    format: &'static str,
    #[schemars(extend("const" = VERSION))]
    version: u64,
    #[serde(flatten)]
    snapshot: &'a Snapshot,
}

pub fn write(out: impl Write, snapshot: &Snapshot) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer(&mut out, &SnapshotFile { format: FORMAT, version: VERSION, snapshot })?;
    out.write_all(b"\n")?;
    out.flush()
}

pub fn save(path: &Path, snapshot: &Snapshot) -> anyhow::Result<()> {
    output::write(path, |out| Ok(write(out, snapshot)?))
}

/// The JSON Schema of what [`write`] writes.
pub fn schema() -> schemars::Schema {
    SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<SnapshotFile>()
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
