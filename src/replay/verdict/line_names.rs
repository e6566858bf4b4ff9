//! Names source lines in a sentence.

use crate::replay::lines::LineCost;

const MOST_NAMED: usize = 3;
/// Once the named lines have this share of the weight, no more are named.
const ENOUGH: f64 = 0.8;

pub struct NamedLines {
    /// `line 7`, `lines 7 and 9`, `lines 7 and helper.h:9`.
    pub text: String,
    /// Their weights together.
    pub weight: f64,
}

/// The few heaviest. `None` if no line has any weight.
pub fn heaviest(lines: &[LineCost], weigh: impl Fn(&LineCost) -> f64) -> Option<NamedLines> {
    let weighed = lines.iter().map(|line| (line, weigh(line))).filter(|&(_, weight)| weight > 0.0);
    let mut weighed = Vec::from_iter(weighed);
    weighed.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    let whole: f64 = weighed.iter().map(|(_, weight)| weight).sum();
    let (mut named, mut weight) = (Vec::new(), 0.0);
    for (line, own) in weighed.into_iter().take(MOST_NAMED) {
        if weight < ENOUGH * whole {
            named.push(line);
            weight += own;
        }
    }
    named.sort_by_key(|line| line.index);
    let has_one_file = lines.iter().all(|line| line.file == lines[0].file);
    let name = |line: &LineCost| match has_one_file {
        true => line.line.to_string(),
        false => format!("{}:{}", line.file.rsplit('/').next().unwrap_or_default(), line.line),
    };
    let text = match named.split_last()? {
        (last, []) => format!("line {}", name(last)),
        (last, others) => {
            format!(
                "lines {} and {}",
                Vec::from_iter(others.iter().map(|line| name(line))).join(", "),
                name(last)
            )
        }
    };
    Some(NamedLines { text, weight })
}
