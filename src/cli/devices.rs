//! `cltop devices`.

use std::io::{self, Write};

use super::Status;
use super::status::UsageError;
use super::wrapped_text::{write_problem, write_wrapped};
use crate::formats::json;
use crate::model::{self, Device, Discovery, Event, Property};
use crate::report::{Align, Table};
use crate::store::Store;
use crate::{sensors, supervisor, units};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Show every property of this device: platform:device, gpu, cpu, or part of its name
    device: Option<String>,
    /// Show only the properties that hold these words, in any letter case
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Print a snapshot
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    let mut discovery = supervisor::discover();
    for problem in &discovery.problems {
        write_problem(&mut io::stderr(), "warning", problem)?;
    }
    let status = if discovery.devices.is_empty() { Status::FAILED } else { Status::SUCCESS };
    if let Some(selector) = args.device.as_ref().filter(|_| status == Status::SUCCESS) {
        let device = model::select(&discovery.devices, selector);
        discovery.devices = vec![device.map_err(|error| UsageError(error.to_string()))?.clone()];
    }
    if let Some(words) = &args.search {
        for device in &mut discovery.devices {
            device.properties = device.search(words).cloned().collect();
        }
    }

    let mut out = io::stdout().lock();
    if args.json {
        let mut store = Store::new();
        store.apply([Event::Host(sensors::host()), Event::Discovered(discovery)]);
        json::write(out, store.snapshot())?;
    } else if args.device.is_some() || args.search.is_some() {
        for (index, device) in discovery.devices.iter().enumerate() {
            writeln!(
                out,
                "{}{}  {}",
                if index == 0 { "" } else { "\n" },
                device.id,
                title(device)
            )?;
            write_properties(&mut out, device, args.search.as_deref())?;
        }
    } else {
        write_list(&mut out, &discovery)?;
    }
    Ok(status)
}

pub(super) fn title(device: &Device) -> String {
    match device.duplicate_of {
        Some(original) => format!("{} (duplicate of {original})", device.full_name()),
        None => device.full_name(),
    }
}

fn write_list(out: &mut dyn Write, discovery: &Discovery) -> io::Result<()> {
    let mut table = Table::new([
        ("ID", Align::Left),
        ("NAME", Align::Left),
        ("TYPE", Align::Left),
        ("MEMORY", Align::Right),
        ("UNITS", Align::Right),
        ("OPENCL", Align::Right),
        ("PLATFORM", Align::Left),
    ]);
    for device in &discovery.devices {
        let version = Some(&device.opencl_version).filter(|version| !version.is_empty());
        table.push([
            device.id.to_string(),
            title(device),
            device.kind.label().to_owned(),
            units::or_unknown(device.global_memory_bytes, units::bytes),
            units::or_unknown(device.compute_units, |count| count.to_string()),
            units::or_unknown(version, String::clone),
            device.platform_name.clone(),
        ]);
    }
    write!(out, "{table}")?;
    // With no device at all, a warning has already named the empty platforms.
    let empty = discovery.platforms.iter().filter(|platform| platform.device_count == 0);
    for platform in empty.filter(|_| !discovery.devices.is_empty()) {
        writeln!(out, "Platform {} ({}) has no devices.", platform.index, platform.name)?;
    }
    Ok(())
}

fn write_properties(out: &mut dyn Write, device: &Device, search: Option<&str>) -> io::Result<()> {
    let quirks = device.quirks.iter().filter(|_| search.is_none());
    let quirks = quirks.map(|quirk| ("Quirks", &quirk.name, &quirk.description));
    let properties = device.properties.iter();
    let rows: Vec<_> = properties
        .map(|Property { group, label, text, .. }| (group.as_str(), label, text))
        .chain(quirks)
        .collect();
    let width = rows.iter().map(|(_, label, _)| label.chars().count()).max().unwrap_or(0);
    for group in rows.chunk_by(|one, next| one.0 == next.0) {
        writeln!(out, "\n{}", group[0].0)?;
        for (_, label, text) in group {
            write_wrapped(out, &format!("  {label:width$}  "), text)?;
        }
    }
    match search {
        Some(words) if rows.is_empty() => writeln!(out, "No property matches {words:?}."),
        _ => Ok(()),
    }
}
