//! Prometheus metrics. docs/clusters.md lists them.

mod devices;
mod programs;
#[cfg(test)]
mod tests;

use prometheus::{GaugeVec, Opts, Registry, TextEncoder};

use crate::model::{Snapshot, text};
use programs::ProgramCounters;

/// Keeps counters rising while processes come and go.
pub struct Metrics {
    counters: ProgramCounters,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        Ok(Self { counters: ProgramCounters::new()? })
    }

    /// The text exposition of the snapshot, and of all that were rendered before it.
    pub fn render(&mut self, snapshot: &Snapshot) -> prometheus::Result<String> {
        let exposition = Exposition(Registry::new());
        exposition.gauge(
            "build_info",
            "The version of cltop.",
            ["version"],
            [([snapshot.cltop_version.clone()], Some(1.0))],
        )?;
        devices::add(&exposition, snapshot)?;
        self.counters.add(&exposition, snapshot)?;
        TextEncoder::new().encode_to_string(&exposition.0.gather())
    }
}

/// The metrics of one rendering. Gauges are made anew, so a series disappears with its device or
/// process.
struct Exposition(Registry);

impl Exposition {
    /// Rows with equal labels add up. A value that is not known has no series.
    fn gauge<const LABELS: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; LABELS],
        rows: impl IntoIterator<Item = ([String; LABELS], Option<f64>)>,
    ) -> prometheus::Result<()> {
        let gauge = GaugeVec::new(options(name, help), &labels)?;
        for (values, value) in rows {
            if let Some(value) = value.filter(|value| value.is_finite()) {
                gauge.with_label_values(&values.map(|value| label(&value))).add(value);
            }
        }
        self.0.register(Box::new(gauge))
    }
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("cltop")
}

fn label(value: &str) -> String {
    text::name(value.as_bytes())
}
