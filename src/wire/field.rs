//! The encoding of a record's fields: numbers of varying length, and byte strings after their length.

use super::Call;

pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// Takes a value off the front of `input`, which may hold anything.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

/// A number of up to 56 bits takes a byte for each 7, and the zeros at its low end count the bytes
/// after the first. A larger one follows a zero byte. Unlike LEB128, that is written with no loop.
impl Field for u64 {
    #[inline(never)]
    fn put(&self, out: &mut Vec<u8>) {
        let more_bytes = (self | 1).ilog2() as usize / 7;
        if more_bytes >= size_of::<Self>() {
            return put_large(*self, out);
        }
        let end = out.len() + 1 + more_bytes;
        out.extend_from_slice(&((self << 1 | 1) << more_bytes).to_le_bytes());
        out.truncate(end);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let more_bytes = input.first()?.trailing_zeros() as usize;
        let (bytes, mut word) = (input.split_off(..=more_bytes)?, [0; size_of::<u128>()]);
        word[..bytes.len()].copy_from_slice(bytes);
        Some((u128::from_le_bytes(word) >> (more_bytes + 1).min(size_of::<Self>())) as Self)
    }
}

#[cold]
fn put_large(number: u64, out: &mut Vec<u8>) {
    out.push(0);
    out.extend(number.to_le_bytes());
}

/// A field that travels as a number.
macro_rules! numeric_field {
    ($type:ty, $to_number:expr, $from_number:expr) => {
        impl Field for $type {
            fn put(&self, out: &mut Vec<u8>) {
                u64::put(&$to_number(*self), out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                u64::take(input).and_then($from_number)
            }
        }
    };
}
pub(super) use numeric_field;

/// Defines a struct whose fields travel in order.
macro_rules! fields {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl Field for $name {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: Field::take(input)?,)* })
            }
        }
    };
}
pub(super) use fields;

numeric_field!(u32, u64::from, |number| u32::try_from(number).ok());
numeric_field!(i32, |value| u64::from(value as u32), |number| Some(number as i32));
numeric_field!(bool, u64::from, |number| Some(number != 0));
numeric_field!(Call, |call| call as u64, Call::from_number);

impl Field for Vec<u8> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let length = usize::try_from(u64::take(input)?).ok()?;
        input.split_off(..length).map(<[u8]>::to_vec)
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        self.iter().for_each(|item| item.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| Field::take(input)).collect()
    }
}

impl<const N: usize> Field for [u64; N] {
    fn put(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|number| number.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut numbers = [0; N];
        for number in &mut numbers {
            *number = u64::take(input)?;
        }
        Some(numbers)
    }
}

impl<T: Field> Field for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? { T::take(input).map(Some) } else { Some(None) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back_in_turn() {
        let numbers = Vec::from_iter((0..64).flat_map(|bit| [1u64 << bit, u64::MAX >> bit, 0]));
        let mut bytes = Vec::new();
        numbers.put(&mut bytes);
        let mut input = &bytes[..];
        assert_eq!((Field::take(&mut input), input.len()), (Some(numbers), 0));
    }
}
