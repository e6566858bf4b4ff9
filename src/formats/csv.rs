//! A snapshot's tables as one CSV table, whose `record` column says what each row is.

use std::io::Write;

use serde::Serialize;

use crate::model::{BenchStatus, BufferKind, Clock, DeviceId, Frame, Nanos, Snapshot, Unit, text};
use crate::report;

/// Without it, Excel reads the file in the system's code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A column that does not apply to a record, or is not known, is empty.
#[derive(Default, Serialize)]
struct CsvRow {
    record: &'static str,
    name: Option<String>,
    pid: Option<u32>,
    host: Option<String>,
    rank: Option<u32>,
    /// A spreadsheet would read the id `1:0` as a time of day.
    platform_index: Option<u32>,
    device_index: Option<u32>,
    device_name: Option<String>,
    count: Option<u64>,
    timed: Option<u64>,
    rejected: Option<u64>,
    total_ns: Option<Nanos>,
    p50_ns: Option<Nanos>,
    p90_ns: Option<Nanos>,
    p99_ns: Option<Nanos>,
    max_ns: Option<Nanos>,
    bytes: Option<u64>,
    peak_bytes: Option<u64>,
    buffer_kind: Option<BufferKind>,
    status: Option<BenchStatus>,
    unit: Option<Unit>,
    median: Option<f64>,
    p25: Option<f64>,
    p75: Option<f64>,
    clock: Option<Clock>,
    ending: Option<String>,
    dropped_records: Option<u64>,
    detail: Option<String>,
    variant: Option<u32>,
    total_error_ns: Option<Nanos>,
}

pub fn write(out: &mut dyn Write, snapshot: &Snapshot) -> anyhow::Result<()> {
    // The crate's errors hide a broken pipe, so it writes to memory.
    let mut writer = csv::Writer::from_writer(Vec::from(BYTE_ORDER_MARK));
    // The crate takes the heading from the first row, so there always is one.
    let host = CsvRow {
        record: "host",
        name: snapshot.host.name.as_deref().map(cell),
        detail: snapshot.taken_at.as_deref().map(cell),
        ..CsvRow::default()
    };
    for row in [host].into_iter().chain(programs(snapshot)).chain(hardware(snapshot)) {
        writer.serialize(row)?;
    }
    Ok(out.write_all(&writer.into_inner()?)?)
}

fn programs(snapshot: &Snapshot) -> impl Iterator<Item = CsvRow> {
    let processes = snapshot.processes.iter().map(|process| CsvRow {
        record: "process",
        name: Some(cell(process.name())),
        pid: Some(process.pid),
        host: process.host.as_deref().map(cell),
        rank: process.rank,
        ending: Some(
            report::process::ending_text(process)
                + if process.attached { " (attached: memory is partial)" } else { "" },
        ),
        dropped_records: Some(process.dropped_records),
        count: Some(process.buffers_created),
        bytes: Some(process.live_bytes),
        peak_bytes: Some(process.peak_bytes),
        detail: Some(cell(&shell_words::join(text::mask_secrets(&process.command)))),
        ..CsvRow::default()
    });
    let ranks = snapshot.ranks.iter().map(|rank| CsvRow {
        record: "rank",
        name: Some(cell(&rank.name())),
        host: rank.host.as_deref().map(cell),
        rank: rank.rank,
        count: Some(rank.launches),
        total_ns: rank.device_ns,
        peak_bytes: Some(rank.peak_bytes),
        detail: Some(cell(&rank.file)),
        ..CsvRow::default()
    });
    let kernels = snapshot.kernels.iter().map(|kernel| CsvRow {
        pid: kernel.pid,
        variant: Some(kernel.variant.0),
        count: Some(kernel.launches),
        timed: Some(kernel.timed),
        rejected: Some(kernel.rejected),
        total_ns: kernel.total_ns,
        total_error_ns: kernel.total_error_ns,
        p50_ns: kernel.p50_ns,
        p90_ns: kernel.p90_ns,
        p99_ns: kernel.p99_ns,
        max_ns: kernel.max_ns,
        ..on_device("kernel", &kernel.name, kernel.device, snapshot)
    });
    let transfers = snapshot.transfers.iter().map(|transfer| CsvRow {
        pid: transfer.pid,
        count: Some(transfer.count),
        timed: Some(transfer.timed),
        rejected: Some(transfer.rejected),
        total_ns: transfer.total_ns,
        total_error_ns: transfer.total_error_ns,
        p50_ns: transfer.running.median(),
        p90_ns: transfer.running.quantile(0.9),
        p99_ns: transfer.running.quantile(0.99),
        max_ns: transfer.running.max(),
        bytes: Some(transfer.bytes),
        ..on_device("transfer", transfer.kind.name(), transfer.device, snapshot)
    });
    let buffers = snapshot.buffers.iter().map(|buffer| CsvRow {
        pid: Some(buffer.pid),
        bytes: Some(buffer.size_bytes),
        buffer_kind: Some(buffer.kind),
        detail: buffer.site.as_deref().map(place).or(buffer.label.as_deref().map(cell)),
        ..on_device("buffer", &buffer.id.to_string(), buffer.device, snapshot)
    });
    let findings = snapshot.findings.iter().map(|finding| CsvRow {
        record: "finding",
        name: Some(cell(&finding.rule)),
        pid: finding.pid,
        total_ns: finding.time_ns,
        bytes: finding.bytes,
        detail: Some(cell(&finding.message)),
        ..CsvRow::default()
    });
    processes.chain(ranks).chain(kernels).chain(transfers).chain(buffers).chain(findings)
}

fn hardware(snapshot: &Snapshot) -> impl Iterator<Item = CsvRow> {
    let devices = snapshot.devices.iter().map(|device| CsvRow {
        bytes: device.global_memory_bytes,
        detail: Some(cell(&format!("{} {}", device.platform_name, device.driver_version))),
        ..on_device("device", &device.name, device.id, snapshot)
    });
    let benchmarks = snapshot.measured().map(|result| CsvRow {
        count: Some(result.samples),
        bytes: result.size_bytes,
        status: Some(result.status),
        unit: Some(result.unit),
        median: result.median,
        p25: result.p25,
        p75: result.p75,
        clock: result.clock,
        detail: result.note.as_deref().map(cell),
        ..on_device("benchmark", &result.name, result.device, snapshot)
    });
    devices.chain(benchmarks)
}

fn on_device(record: &'static str, name: &str, device: DeviceId, snapshot: &Snapshot) -> CsvRow {
    CsvRow {
        record,
        name: Some(cell(name)),
        platform_index: Some(device.platform),
        device_index: Some(device.device),
        device_name: snapshot.device(device).map(|device| cell(&device.name)),
        ..CsvRow::default()
    }
}

fn place(site: &Frame) -> String {
    cell(&site.to_string())
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn cell(content: &str) -> String {
    let content = text::lines(content);
    if content.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{content}")
    } else {
        content
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kernel;

    #[test]
    fn formulas_quotes_and_line_breaks_stay_text() {
        let names = ["=1+1", " @cmd", "\t-2", "a,\"b\"\nc"];
        let kernels = names.map(|name| Kernel { name: name.into(), ..Kernel::default() }).to_vec();
        let mut file = Vec::new();
        write(&mut file, &Snapshot { kernels, ..Snapshot::default() }).unwrap();
        let rows = csv::Reader::from_reader(&file[..]).into_records().map(Result::unwrap);
        let read: Vec<_> =
            rows.filter(|row| &row[0] == "kernel").map(|row| row[1].to_owned()).collect();
        assert_eq!(read, ["'=1+1", "' @cmd", "' -2", "a,\"b\"\nc"]);
    }
}
