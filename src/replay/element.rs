//! The types of the values in buffers, images and arguments.

use crate::capture::Image;
use crate::wire::{Numeric, Parameter};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    /// Four bytes of a type that is not known, such as a struct.
    Word,
}

const NAMES: [(&str, Scalar); 11] = [
    ("char", Scalar::I8),
    ("uchar", Scalar::U8),
    ("short", Scalar::I16),
    ("ushort", Scalar::U16),
    ("int", Scalar::I32),
    ("uint", Scalar::U32),
    ("long", Scalar::I64),
    ("ulong", Scalar::U64),
    ("half", Scalar::F16),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

/// A scalar, a vector or a pixel. Indices and counts elsewhere are of scalars.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub scalar: Scalar,
    /// With the padding.
    pub lanes: usize,
    /// A vector of three takes the room of four, and its last lane is undefined.
    pub has_padding: bool,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 | Self::Word => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub fn bits(self, bytes: &[u8], index: usize) -> u64 {
        let at = &bytes[index * self.bytes()..];
        match *at {
            [a, b, c, d, ..] if self.bytes() == 4 => u32::from_le_bytes([a, b, c, d]).into(),
            [a, b, ..] if self.bytes() == 2 => u16::from_le_bytes([a, b]).into(),
            [a, b, c, d, e, f, g, h, ..] if self.bytes() == 8 => {
                u64::from_le_bytes([a, b, c, d, e, f, g, h])
            }
            _ => at[0].into(),
        }
    }

    pub fn value(self, bytes: &[u8], index: usize) -> f64 {
        let bits = self.bits(bytes, index);
        match self {
            Self::F16 => half(bits as u16),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ => self.integer(bits) as f64,
        }
    }

    fn integer(self, bits: u64) -> i128 {
        match self {
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => (bits as i64).into(),
            _ => bits.into(),
        }
    }

    /// All NaNs are equal, and so are the two zeros. A NaN is infinitely far from a number.
    pub fn distance(self, left: &[u8], right: &[u8], index: usize) -> f64 {
        if !self.is_float() {
            let [left, right] = [left, right].map(|bytes| self.integer(self.bits(bytes, index)));
            return left.abs_diff(right) as f64;
        }
        match (self.value(left, index), self.value(right, index)) {
            (left, right) if left == right || (left.is_nan() && right.is_nan()) => 0.0,
            (left, right) if left.is_nan() || right.is_nan() => f64::INFINITY,
            (left, right) => (left - right).abs(),
        }
    }

    /// With enough digits to tell it from every other value.
    pub fn text(self, bytes: &[u8], index: usize) -> String {
        match self {
            Self::F16 | Self::F32 => format!("{:?}", self.value(bytes, index) as f32),
            Self::F64 => format!("{:?}", self.value(bytes, index)),
            Self::Word => format!("{:#010x}", self.bits(bytes, index)),
            _ => self.integer(self.bits(bytes, index)).to_string(),
        }
    }
}

/// IEEE 754's binary16.
fn half(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff) / 1024.0;
    let magnitude = match i32::from(bits >> 10 & 0x1f) {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1.0 + fraction) * 2f64.powi(exponent - 15),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

impl Element {
    fn of(scalar: Scalar, lanes: usize) -> Self {
        Self { scalar, lanes, has_padding: false }
    }

    /// For this many bytes of an unknown type.
    pub fn untyped(bytes: usize) -> Self {
        Self::of(if bytes.is_multiple_of(4) { Scalar::Word } else { Scalar::U8 }, 1)
    }

    /// From a built-in type as drivers spell it, such as `float4*` or `unsigned int*`.
    pub fn parse(type_name: &str) -> Option<Self> {
        let declaration = format!("{} name", type_name.replace("atomic_", ""));
        let Numeric { scalar, lanes, .. } = Parameter::parse(&declaration)?.numeric()?;
        let scalar = NAMES.iter().find(|named| named.0 == scalar)?.1;
        Some(Self { scalar, lanes: lanes.next_power_of_two() as usize, has_padding: lanes == 3 })
    }

    /// Normalised channels are the integers that are stored.
    pub fn of_image(image: &Image) -> Self {
        use Scalar::*;
        // By channel type, from `CL_SNORM_INT8` to `CL_FLOAT`.
        let scalars = [I8, I16, U8, U16, U16, U16, U32, I8, I16, I32, U8, U16, U32, F16, F32];
        let scalar = scalars
            .get(image.channel_type.wrapping_sub(0x10D0) as usize)
            .map_or(U8, |&scalar| scalar);
        Self::of(scalar, (image.pixel_bytes as usize / scalar.bytes()).max(1))
    }

    /// The integer that stands for 1, in the channel types from `CL_SNORM_INT8` to `CL_UNORM_INT16`.
    pub fn full_scale(image: &Image) -> Option<f64> {
        [127.0, 32_767.0, 255.0, 65_535.0]
            .get(image.channel_type.wrapping_sub(0x10D0) as usize)
            .copied()
    }

    pub fn name(self) -> String {
        let base =
            NAMES.iter().find(|named| named.1 == self.scalar).map_or("words", |named| named.0);
        match self.lanes - usize::from(self.has_padding) {
            1 => base.to_owned(),
            lanes => format!("{base}{lanes}"),
        }
    }

    pub fn is_padding(self, index: usize) -> bool {
        self.has_padding && index % 4 == 3
    }

    /// One element, as an argument holds it.
    pub fn text(self, bytes: &[u8]) -> String {
        let lanes = (0..bytes.len() / self.scalar.bytes()).filter(|&lane| !self.is_padding(lane));
        match &lanes.map(|lane| self.scalar.text(bytes, lane)).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            several => format!("({})", several.join(", ")),
        }
    }
}

/// Any number in about four significant digits. Small whole numbers are exact.
pub fn number_text(value: f64) -> String {
    match value.abs() {
        size if !size.is_finite() || (size < 1e7 && size.fract() == 0.0) => value.to_string(),
        size @ 1e-3..1e4 => format!("{value:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{value:.2e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_names_as_drivers_spell_them() {
        let names = ["float4*", "unsigned int *", "uchar3", "atomic_int*", "float5*", "Particle*"];
        let parsed = names.map(|name| Element::parse(name).map_or("?".into(), Element::name));
        assert_eq!(parsed, ["float4", "uint", "uchar3", "int", "?", "?"]);
    }

    #[test]
    fn halves_cover_subnormals_and_infinity() {
        let values = [0x3c00, 0xc000, 0x7bff, 0x0001, 0x7c00].map(half);
        assert_eq!(values, [1.0, -2.0, 65504.0, 2f64.powi(-24), f64::INFINITY]);
        assert!(half(0x7e00).is_nan());
    }

    #[test]
    fn distances_keep_the_last_bit_and_ignore_nan_payloads() {
        let [left, right] = [i64::MAX, i64::MAX - 1].map(i64::to_le_bytes);
        assert_eq!(Scalar::I64.distance(&left, &right, 0), 1.0);
        let distance = |a: f32, b: f32| Scalar::F32.distance(&a.to_le_bytes(), &b.to_le_bytes(), 0);
        assert_eq!([distance(f32::NAN, -f32::NAN), distance(0.0, -0.0)], [0.0; 2]);
        assert_eq!(distance(f32::NAN, 1.0), f64::INFINITY);
    }

    #[test]
    fn numbers_stay_short() {
        let texts = [255.0, 0.012345, -12.345678, 3.2e-9, 1e20].map(number_text);
        assert_eq!(texts, ["255", "0.01235", "-12.35", "3.20e-9", "1.00e20"]);
    }
}
