//! The encoding of a record's fields: LEB128 numbers, and byte strings after their length.

use super::Call;

pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>);
    /// Takes a value off the front of `input`, which may hold anything.
    fn take(input: &mut &[u8]) -> Option<Self>;
}

impl Field for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *input.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }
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
