//! The errors that `--tolerance` allows: one share for all types, or a share for each.

use std::fmt;
use std::str::FromStr;

/// The types that round, each at a size of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Half,
    Float,
    Double,
    /// The integers of an image.
    Pixel,
}

/// In the order of [`Precision`].
const NAMES: [&str; 4] = ["half", "float", "double", "pixel"];

/// A share of a value for each [`Precision`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Allowance([f64; NAMES.len()]);

impl Allowance {
    pub fn everywhere(share: f64) -> Self {
        Self([share; NAMES.len()])
    }

    pub fn share(self, precision: Precision) -> f64 {
        self.0[precision as usize]
    }

    pub fn widen(&mut self, precision: Precision, share: f64) {
        self.0[precision as usize] = share.max(self.share(precision));
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.contains('=') {
            return Ok(Self::everywhere(parse_share(text)?));
        }
        let mut allowance = Self::default();
        for part in text.split(',') {
            let (name, share) = part.split_once('=').unwrap_or_default();
            let at = NAMES.iter().position(|known| name.trim().eq_ignore_ascii_case(known));
            let at = at.ok_or_else(|| {
                format!("expected TYPE=SHARE, where TYPE is one of {}", NAMES.join(", "))
            })?;
            allowance.0[at] = parse_share(share.trim())?;
        }
        Ok(allowance)
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // A computed power of ten may be off in its last digit, which `f32` drops.
        let shares = self.0.map(|share| share as f32);
        if *self == Self::everywhere(self.0[0]) {
            return write!(formatter, "{:e}", shares[0]);
        }
        let allowed = NAMES.iter().zip(shares).filter(|(_, share)| *share > 0.0);
        let parts: Vec<_> = allowed.map(|(name, share)| format!("{name}={share:e}")).collect();
        formatter.write_str(&parts.join(","))
    }
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 1e-6")
}

#[cfg(test)]
mod tests {
    use super::Precision::*;
    use super::*;

    #[test]
    fn a_number_covers_every_type_and_a_name_only_its_own() {
        let shares = |text: &str| {
            let allowance: Allowance = text.parse().unwrap();
            [Half, Float, Double, Pixel].map(|precision| allowance.share(precision))
        };
        assert_eq!(shares("0.01"), [0.01; 4]);
        assert_eq!(shares("Float=1e-6, pixel = 0.004"), [0.0, 1e-6, 0.0, 0.004]);
        for text in ["", "-1", "nan", "int=1e-6", "float=", "float=-1", "1e-6,double=0"] {
            assert!(text.parse::<Allowance>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_printed_parses_to_the_same() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let shares = NAMES.map(|_| random.choice([0.0, 1e-15, 1e-6, 0.004]).unwrap());
            assert_eq!(Allowance(shares).to_string().parse(), Ok(Allowance(shares)));
        }
    }
}
