//! The plots of benchmark results.

use crate::analysis::curves::Curve;
use crate::analysis::roofline::{Roof, Roofline};
use crate::model::Unit;
use crate::report::document::{Block, Document, Tone};
use crate::report::plot::{Plot, PlotCurve, XAxis};
use crate::units;

/// The curves between host and device. The others would flatten them.
const TRANSFER_MARKS: [(&str, char); 4] = [
    ("transfer.write.pageable", 'w'),
    ("transfer.read.pageable", 'r'),
    ("transfer.write.pinned", 'W'),
    ("transfer.read.pinned", 'R'),
];

/// Each curve is named by the last part of its benchmark's name.
pub fn sweeps<'a>(unit: Unit, curves: impl IntoIterator<Item = &'a Curve<'a>>) -> Plot {
    let plotted = |curve: &Curve| {
        let points = Vec::from_iter(
            curve.points().iter().map(|point| (point.size_bytes as f64, point.value)),
        );
        let mark = TRANSFER_MARKS.iter().find(|(name, _)| *name == curve.name);
        PlotCurve {
            name: curve.name.rsplit('.').next().unwrap_or_default().to_owned(),
            marks: Some((mark.map_or('o', |&(_, mark)| mark), points.clone())),
            points,
        }
    };
    let curves = curves.into_iter().map(plotted).collect();
    Plot { x: XAxis::Bytes, y: unit, is_from_zero: false, curves }
}

pub fn roofs(roofline: &Roofline) -> Plot {
    let [least, most] = roofline.intensities();
    let plotted = |(roof, mark): (&Roof, char)| PlotCurve {
        name: roof.name.to_owned(),
        points: [least, roof.ridge, most].map(|at| (at, roofline.attainable(roof, at))).into(),
        marks: Some((mark, vec![(roof.ridge, roof.peak)])),
    };
    let curves = roofline.roofs.iter().zip('A'..='Z').map(plotted).collect();
    Plot { x: XAxis::OperationsPerByte, y: Unit::Gops, is_from_zero: false, curves }
}

pub fn write_transfers(document: &mut Document, curves: &[&Curve]) {
    document.heading("Host and device: W write and R read pinned, w write and r read pageable");
    let marked = TRANSFER_MARKS.map(|(name, _)| curves.iter().find(|curve| curve.name == name));
    let plot = sweeps(Unit::GigabytesPerSecond, marked.into_iter().flatten().copied());
    document.push(Block::Plot(Plot { is_from_zero: true, ..plot }));
}

pub fn write_levels(document: &mut Document, curve: &Curve) {
    document.heading(format!("{} by working set: {}", curve.name, curve.summary()));
    document.push(Block::Plot(sweeps(curve.unit, [curve])));
}

pub fn write_roofline(document: &mut Document, roofline: &Roofline) {
    let slope = Unit::GigabytesPerSecond.text(roofline.bandwidth);
    document.heading(format!("Roofline: operations a second by operations per byte, at {slope}"));
    document.push(Block::Plot(roofs(roofline)));
    let legend = roofline.roofs.iter().zip('A'..='Z').map(|(roof, mark)| {
        let (peak, ridge) = (roof.unit.text(roof.peak), units::number(roof.ridge));
        format!("{mark}  {:8} {peak:>11}, bound by memory below {ridge} per byte", roof.name)
    });
    document.items(Tone::Plain, legend);
}
