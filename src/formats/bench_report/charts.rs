//! What the report plots.

use std::io::{self, Write};

use super::plot::{PlotLine, TextAxis, TextPlot};
use crate::analysis::curves::Curve;
use crate::analysis::roofline::Roofline;
use crate::model::{Unit, text};
use crate::units;

/// The curves between host and device. The others would flatten them.
const TRANSFER_MARKS: [(&str, char); 4] = [
    ("transfer.write.pageable", 'w'),
    ("transfer.read.pageable", 'r'),
    ("transfer.write.pinned", 'W'),
    ("transfer.read.pinned", 'R'),
];

pub fn transfers(out: &mut dyn Write, curves: &[&Curve]) -> io::Result<()> {
    let marked = |&(name, mark): &(&str, char)| {
        Some(sweep(curves.iter().find(|curve| curve.name == name)?, mark))
    };
    let lines: Vec<_> = TRANSFER_MARKS.iter().filter_map(marked).collect();
    let title = "Host and device: W write and R read pinned, w write and r read pageable";
    let label = |value| Unit::GigabytesPerSecond.text(value);
    let y = TextAxis::from_zero(values(&lines), label);
    TextPlot { title, rows: 10, x: size_axis(&lines), y, lines: &lines }.write(out)
}

pub fn levels(out: &mut dyn Write, curve: &Curve) -> io::Result<()> {
    let title = &text::line(&format!("{} by working set: {}", curve.name, curve.summary()));
    let lines = &[sweep(curve, 'o')];
    let y = TextAxis::logarithmic(values(lines), |value| curve.unit.text(value));
    TextPlot { title, rows: 7, x: size_axis(lines), y, lines }.write(out)
}

pub fn roofline(out: &mut dyn Write, roofline: &Roofline) -> io::Result<()> {
    let [least, most] = roofline.intensities();
    let roofs = || roofline.roofs.iter().zip('A'..='Z');
    let lines: Vec<_> = roofs()
        .map(|(roof, mark)| PlotLine {
            points: [least, roof.ridge, most].map(|at| (at, roofline.attainable(roof, at))).into(),
            marks: vec![(roof.ridge, roof.peak, mark)],
        })
        .collect();
    let slope = Unit::GigabytesPerSecond.text(roofline.bandwidth);
    let title = &format!("Roofline: operations a second by operations per byte, at {slope}");
    let x = TextAxis::logarithmic([least, most], |intensity| format!("{intensity}"));
    let y = TextAxis::logarithmic(values(&lines), |value| Unit::Gops.text(value));
    TextPlot { title, rows: 10, x, y, lines: &lines }.write(out)?;
    for (roof, mark) in roofs() {
        let (name, peak) = (text::line(roof.name), roof.unit.text(roof.peak));
        let ridge = units::number(roof.ridge);
        writeln!(out, "  {mark}  {name:8} {peak:>11}, bound by memory below {ridge} per byte")?;
    }
    Ok(())
}

fn sweep(curve: &Curve, mark: char) -> PlotLine {
    let points: Vec<_> =
        curve.points().iter().map(|point| (point.size_bytes as f64, point.value)).collect();
    PlotLine { marks: points.iter().map(|&(x, y)| (x, y, mark)).collect(), points }
}

fn values(lines: &[PlotLine]) -> impl Iterator<Item = f64> {
    lines.iter().flat_map(|line| &line.points).map(|&(_, y)| y)
}

fn size_axis(lines: &[PlotLine]) -> TextAxis<'static> {
    let sizes = lines.iter().flat_map(|line| &line.points).map(|&(x, _)| x);
    TextAxis::logarithmic(sizes, |size| units::bytes(size as u64))
}
