//! The gauges of one rendering, and the names and labels that all metrics share.

use prometheus::{GaugeVec, Opts, Registry};

use crate::model::text;

/// The metrics of one rendering. Gauges are made anew, so a series disappears with its device or
/// process.
pub struct Exposition(pub Registry);

impl Exposition {
    /// Rows with equal labels add up. A value that is not known has no series.
    pub fn gauge<const LABELS: usize>(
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

pub fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("cltop")
}

pub fn label(value: &str) -> String {
    text::name(value.as_bytes())
}
