//! CPython's tables from instructions to lines.

#[derive(Clone, Copy, PartialEq)]
pub enum LineTable {
    /// 3.9: pairs of the bytes up to the next line's start, and the change of line.
    Starts,
    /// 3.10: pairs of a range's bytes, and the change of line before it.
    Ranges,
    /// From 3.11: entries of varying length, whose first byte alone has its top bit set.
    Locations,
}

const NO_LINE_IN_RANGE: i8 = -128;

impl LineTable {
    /// How far below the code's first line the instruction at byte `offset` is, if it has a line.
    pub fn line_at(self, table: &[u8], offset: usize) -> Option<i64> {
        let (mut end, mut line) = (0, 0);
        let pairs = table.as_chunks().0.iter();
        let mut pairs = pairs.map(|&[bytes, change]| (usize::from(bytes), change as i8));
        match self {
            Self::Starts => {
                let passed = pairs.take_while(|(bytes, _)| {
                    end += bytes;
                    end <= offset
                });
                Some(passed.map(|(_, change)| i64::from(change)).sum())
            }
            Self::Ranges => pairs.find_map(|(bytes, change)| {
                let change = Some(change).filter(|&change| change != NO_LINE_IN_RANGE);
                (end, line) = (end + bytes, line + i64::from(change.unwrap_or(0)));
                (offset < end).then(|| change.map(|_| line))
            })?,
            Self::Locations => table.chunk_by(|_, next| *next < 0x80).find_map(|entry| {
                let change = match entry[0] >> 3 & 15 {
                    15 => None,
                    13 | 14 => Some(signed_varint(&entry[1..])),
                    form @ 10..=12 => Some(i64::from(form) - 10),
                    _ => Some(0),
                };
                (end, line) =
                    (end + 2 * usize::from((entry[0] & 7) + 1), line + change.unwrap_or(0));
                (offset < end).then(|| change.map(|_| line))
            })?,
        }
    }
}

/// Six bits a byte, the lowest first, with the sign in the lowest bit.
fn signed_varint(bytes: &[u8]) -> i64 {
    let mut value = 0;
    for (byte, shift) in bytes.iter().zip((0..36).step_by(6)) {
        value |= i64::from(byte & 63) << shift;
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(format: LineTable, table: &[u8]) -> [Option<i64>; 5] {
        [0, 2, 4, 6, 8].map(|offset| format.line_at(table, offset))
    }

    #[test]
    fn each_format_steps_far_forwards_and_back() {
        let starts = [0, 1, 4, 127, 0, 73, 2, 0xfe];
        assert_eq!(lines(LineTable::Starts, &starts), [1, 1, 201, 199, 199].map(Some));
        let expected = [Some(1), None, Some(201), Some(199), None];
        assert_eq!(lines(LineTable::Ranges, &[2, 1, 2, 0x80, 0, 127, 2, 73, 2, 0xfe]), expected);
        let locations = [0xd8, 4, 9, 0xf8, 0xe8, 0x50, 6, 0xf0, 5, 0, 1, 2];
        assert_eq!(lines(LineTable::Locations, &locations), expected);
    }

    #[test]
    fn any_bytes_give_a_line_in_reach_or_none() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let table: Vec<u8> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
            for format in [LineTable::Starts, LineTable::Ranges, LineTable::Locations] {
                let line = format.line_at(&table, random.usize(..600));
                assert!(line.is_none_or(|line| line.abs() < 40 << 35));
            }
        }
    }
}
