//! `load.c`, and what its trace must hold.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::compile;

pub const BUFFER_BYTES: u64 = 64;

pub fn program() -> PathBuf {
    compile::program("faults/load.c", &["-O2", "-lOpenCL"])
}

/// The sum of one field over a list in a snapshot.
pub fn total(list: &Value, key: &str) -> u64 {
    list.as_array().unwrap().iter().map(|row| row[key].as_u64().unwrap()).sum()
}
