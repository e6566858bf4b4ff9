//! Turns the bytes of an answer into words and human units.

use crate::model::text;
use crate::units;

/// More items of a list are cut, with a note. Real drivers have about a hundred extensions.
const MAX_ITEMS: usize = 500;
const NONE: &str = "none";

pub type Names = &'static [(u64, &'static str)];

#[derive(Debug, Clone, Copy)]
pub enum ValueFormat {
    Text,
    /// Words separated by spaces or semicolons.
    Words,
    Bool,
    Count,
    Hex,
    Bytes,
    /// A count of this unit.
    Of(&'static str),
    /// A duration in nanoseconds.
    Nanos,
    /// Names for the numbers of the bits that are set.
    Bits(Names),
    Choice(Names),
    /// A list of choices that are each this many bytes wide. Zeros end or pad it.
    Choices(usize, Names),
    /// A list of numbers that are each this many bytes wide, and their separator.
    Numbers(usize, &'static str),
    /// A `cl_version`.
    Version,
    /// A list of `cl_name_version`.
    NamedVersions,
    /// A structure.
    Custom(fn(&[u8]) -> Option<String>),
}

/// An integer of the width that the driver chose: some give 32 bits where the specification says 64.
pub fn number(bytes: &[u8]) -> Option<u64> {
    let narrow = bytes.try_into().map(|bytes| u32::from_ne_bytes(bytes).into());
    narrow.or(bytes.try_into().map(u64::from_ne_bytes)).ok()
}

pub fn numbers(bytes: &[u8], width: usize) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(width).filter_map(number)
}

pub fn words(bytes: &[u8]) -> Vec<String> {
    let list = text::from_c(bytes);
    let words = list.split(|c: char| c.is_whitespace() || c == ';').filter(|word| !word.is_empty());
    words.map(|word| text::name(word.as_bytes())).collect()
}

pub fn hex_digits(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(MAX_ITEMS).collect();
    shown.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("… {more} more")));
    if shown.is_empty() { NONE.to_owned() } else { shown.join(separator) }
}

fn choice(value: u64, names: Names) -> Option<String> {
    names.iter().find(|&&(known, _)| known == value).map(|&(_, name)| name.to_owned())
}

pub fn bits(value: u64, names: Names) -> String {
    let set = (0..64).filter(|bit| value >> bit & 1 == 1);
    list(set.map(|bit| choice(bit, names).unwrap_or_else(|| format!("bit {bit}"))), ", ")
}

fn version(packed: u64) -> String {
    format!("{}.{}.{}", packed >> 22, packed >> 12 & 0x3ff, packed & 0xfff)
}

impl ValueFormat {
    /// The text, and the number where the answer is one. `None` if its size is wrong for its kind.
    pub fn decode(self, bytes: &[u8]) -> Option<(String, Option<u64>)> {
        let scalar =
            |show: &dyn Fn(u64) -> String| number(bytes).map(|value| (show(value), Some(value)));
        let named = |value, names| choice(value, names).unwrap_or_else(|| format!("{value:#x}"));
        let text = match self {
            Self::Bool => return scalar(&|value| if value == 0 { "no" } else { "yes" }.to_owned()),
            Self::Count => return scalar(&units::grouped),
            Self::Hex => return scalar(&|value| format!("{value:#x}")),
            Self::Bytes => return scalar(&units::bytes),
            Self::Of(unit) => return scalar(&|count| format!("{} {unit}", units::grouped(count))),
            Self::Nanos => return scalar(&units::duration),
            Self::Bits(names) => return scalar(&|value| bits(value, names)),
            Self::Choice(names) => return scalar(&|value| named(value, names)),
            Self::Version => return scalar(&version),
            Self::Text => list(Some(text::name(bytes)).filter(|name| !name.is_empty()), ""),
            Self::Words => list(words(bytes), ", "),
            Self::Choices(width, names) => {
                let values = numbers(bytes, width).filter(|&value| value != 0);
                list(values.map(|value| named(value, names)), ", ")
            }
            Self::Numbers(width, between) => {
                list(numbers(bytes, width).map(units::grouped), between)
            }
            Self::NamedVersions => {
                let entries = bytes.chunks_exact(4 + 64).map(|entry| entry.split_at(4));
                let show = |(packed, name)| {
                    Some(format!("{} {}", text::name(name), version(number(packed)?)))
                };
                list(entries.filter_map(show), ", ")
            }
            Self::Custom(show) => show(bytes)?,
        };
        Some((text, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(format: ValueFormat, bytes: &[u8]) -> String {
        format.decode(bytes).unwrap().0
    }

    #[test]
    fn sizes_keep_all_64_bits() {
        let decoded = ValueFormat::Bytes.decode(&(4_u64 << 30).to_ne_bytes());
        assert_eq!(decoded, Some(("4 GiB".to_owned(), Some(4 << 30))));
        assert_eq!(text(ValueFormat::Bytes, &1024_u32.to_ne_bytes()), "1 KiB");
        assert_eq!(ValueFormat::Bytes.decode(&[1, 2, 3]), None);
    }

    #[test]
    fn unknown_bits_and_choices_are_shown_by_number() {
        const NAMES: Names = &[(1, "one")];
        assert_eq!(text(ValueFormat::Bits(NAMES), &0b1010_u32.to_ne_bytes()), "one, bit 3");
        assert_eq!(text(ValueFormat::Bits(NAMES), &[0; 8]), "none");
        assert_eq!(text(ValueFormat::Choice(NAMES), &255_u32.to_ne_bytes()), "0xff");
    }

    #[test]
    fn lists_are_tidy_and_bounded() {
        assert_eq!(text(ValueFormat::Words, b" a   b;c \0d"), "a, b, c");
        assert!(
            text(ValueFormat::Words, "x ".repeat(MAX_ITEMS + 7).as_bytes()).ends_with("… 7 more")
        );
        let entry = [&0x40_2003_u32.to_ne_bytes()[..], b"cl_x", &[0; 60]].concat();
        assert_eq!(text(ValueFormat::NamedVersions, &entry), "cl_x 1.2.3");
    }
}
