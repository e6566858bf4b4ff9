//! Reads a snapshot file, which may come from anywhere.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use serde::Deserialize;

use crate::model::{ProcessId, Snapshot};
use crate::units;

pub const FORMAT: &str = "cltop-snapshot";
/// Rises when an older reader would misread a file, or refuse it for a new value of an enum.
/// New keys and new rules do not raise it.
pub const LATEST_VERSION: u64 = 2;

const MAX_FILE_BYTES: u64 = 256 << 20;
/// `{}` is two bytes in a file and hundreds in memory, so the size limit alone would not do.
const MAX_OBJECTS: usize = 2_000_000;

pub fn load(path: &Path) -> anyhow::Result<Snapshot> {
    read_text(path)
        .and_then(|text| parse(&text))
        .with_context(|| format!("cannot open {}", path.display()))
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let too_large = || format!("it is larger than the limit of {}", units::bytes(MAX_FILE_BYTES));
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, too_large());
    // A pipe has no length to ask for.
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, too_large());
    String::from_utf8(bytes)
        .map_err(|_| anyhow!("it is not a cltop snapshot: it is not UTF-8 text"))
}

/// The keys that identify the format. They may be anywhere in the file.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Header {
    format: Option<String>,
    version: Option<u64>,
}

fn parse(text: &str) -> anyhow::Result<Snapshot> {
    let text = text.trim_start_matches('\u{feff}');
    ensure!(!text.trim().is_empty(), "it is empty");
    ensure!(
        text.trim_start().starts_with('{'),
        "it is not a cltop snapshot: it is not a JSON object"
    );
    ensure!(
        objects(text) <= MAX_OBJECTS,
        "it holds more than the limit of {} JSON objects",
        units::grouped(MAX_OBJECTS as u64)
    );
    let header: Header = serde_json::from_str(text).map_err(|error| match error.is_eof() {
        true => anyhow!(
            "it is truncated: the JSON stops at line {}, column {}",
            error.line(),
            error.column()
        ),
        false => anyhow!("it is damaged, or not a cltop snapshot: {error}"),
    })?;
    ensure!(
        header.format.as_deref() == Some(FORMAT),
        "it is not a cltop snapshot: its \"format\" is not \"{FORMAT}\""
    );
    match header.version {
        Some(1..=LATEST_VERSION) => {}
        Some(newer) if newer > LATEST_VERSION => bail!(
            "it has format version {newer}, and this cltop reads up to version {LATEST_VERSION}: upgrade cltop"
        ),
        _ => bail!("it is damaged: it has no valid \"version\""),
    }
    let mut snapshot = serde_json::from_str(text).context("it is damaged")?;
    complete_core_fields(&mut snapshot);
    Ok(snapshot)
}

/// Braces in strings, as in kernel sources and a program's output, do not count.
fn objects(text: &str) -> usize {
    let (mut count, mut is_quoted, mut bytes) = (0, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b'{' => count += usize::from(!is_quoted),
            _ => {}
        }
    }
    count
}

/// A script may write a file with only the documented core fields, whose rows name just a pid.
fn complete_core_fields(snapshot: &mut Snapshot) {
    let mut by_pid = HashMap::new();
    for process in snapshot.processes.iter_mut().filter(|row| row.id == ProcessId::default()) {
        process.id = ProcessId::random();
        by_pid.insert(process.pid, process.id);
    }
    let owners = (snapshot.kernels.iter_mut().map(|row| (row.pid, &mut row.process)))
        .chain(snapshot.transfers.iter_mut().map(|row| (row.pid, &mut row.process)))
        .chain(snapshot.buffers.iter_mut().map(|row| (Some(row.pid), &mut row.process)));
    for (pid, process) in owners {
        *process = pid.and_then(|pid| by_pid.get(&pid).copied()).unwrap_or(*process);
    }
    for buffer in &mut snapshot.buffers {
        buffer.capacity_bytes = buffer.capacity_bytes.max(buffer.size_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CORE: &str = r#"{"kernels": [{"pid": 7, "device": "1:0", "name": "k", "launches": 3}],
        "processes": [{"pid": 7, "command": ["sim"]}], "later": {"key": []},
        "version": 1, "format": "cltop-snapshot"}"#;

    fn refusal(text: &str) -> String {
        format!("{:#}", parse(text).unwrap_err())
    }

    #[test]
    fn core_fields_in_any_order_are_enough() {
        let snapshot = parse(&format!("\u{feff}\r\n{}\r\n", CORE.replace('\n', "\r\n"))).unwrap();
        assert_eq!(snapshot.process(snapshot.kernels[0].process).unwrap().name(), "sim");
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            (" \n", "it is empty"),
            ("name,launches", "not a JSON object"),
            (r#"{"traceEvents": []}"#, r#"its "format" is not"#),
            (&CORE.replace("\"version\": 1", "\"version\": 3"), "format version 3"),
            (&CORE.replace("\"version\": 1,", ""), r#"no valid "version""#),
            (&CORE.replace("1:0", "gpu"), "is not a device id such as 1:0 at line 1"),
            (&"{".repeat(MAX_OBJECTS + 1), "2,000,000 JSON objects"),
        ] {
            assert!(refusal(text).contains(cause), "{}", refusal(text));
        }
    }

    #[test]
    fn braces_in_strings_are_no_objects() {
        assert_eq!(objects(r#"{"a": "{\"{", "b": "\\", "c": [{}]}"#), 2);
    }

    #[test]
    fn every_prefix_is_called_truncated() {
        for end in 1..CORE.len() {
            assert!(refusal(&CORE[..end]).contains("truncated"), "{}", &CORE[..end]);
        }
    }
}
