//! The bytes of an effect: a tag, and then its fields in order.

use crate::types::stream::Id;

/// The bits that each byte of a number carries. Its top bit says that another follows.
const DIGIT_BITS: u32 = 7;
const MORE: u8 = 1 << DIGIT_BITS;

/// Something that can be stored. `take` gives `None` for bytes that `put` never writes, or too few.
pub(crate) trait Field<'a>: Sized {
    fn put(&self, output: &mut Vec<u8>);
    fn take(input: &mut &'a [u8]) -> Option<Self>;
}

/// Declares an enum whose variants are stored under their tags.
macro_rules! stored {
    ($(#[$about:meta])* $name:ident<$life:lifetime> {
        $($(#[$doc:meta])* $tag:literal => $variant:ident { $($field:ident: $kind:ty),* },)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy)]
        pub(crate) enum $name<$life> {
            $($(#[$doc])* $variant { $($field: $kind),* },)*
        }

        impl<$life> Field<$life> for $name<$life> {
            #[inline]
            fn put(&self, output: &mut Vec<u8>) {
                match self {
                    $(Self::$variant { $($field),* } => {
                        output.push($tag);
                        $($field.put(output);)*
                    })*
                }
            }

            #[inline]
            fn take(input: &mut &$life [u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($tag => Some(Self::$variant { $($field: Field::take(input)?),* }),)*
                    _ => None,
                }
            }
        }
    };
}
pub(super) use stored;

impl Field<'_> for u64 {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= MORE.into() {
            output.push(rest.to_le_bytes()[0] | MORE);
            rest >>= DIGIT_BITS;
        }
        output.push(rest.to_le_bytes()[0]);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut value = 0;
        for shift in (0..Self::BITS).step_by(DIGIT_BITS as usize) {
            let byte = *input.split_off_first()?;
            value |= Self::from(byte & !MORE) << shift;
            if byte < MORE {
                return Some(value);
            }
        }
        None
    }
}

/// Stores a type as the number that it converts to.
macro_rules! as_number {
    ($($kind:ty: $to:expr, $from:expr;)*) => {$(
        impl Field<'_> for $kind {
            #[inline]
            fn put(&self, output: &mut Vec<u8>) {
                let number: u64 = $to(*self);
                number.put(output);
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                u64::take(input).and_then($from)
            }
        }
    )*};
}

as_number! {
    usize: |count| count as u64, |number| number.try_into().ok();
    i64: i64::cast_unsigned, |number| Some(number.cast_signed());
    bool: u64::from, |number| (number <= 1).then_some(number == 1);
}

impl Field<'_> for f64 {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        output.extend(self.to_le_bytes());
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let bytes = input.split_off(..size_of::<Self>())?.try_into().ok()?;
        Some(Self::from_le_bytes(bytes)).filter(|score| !score.is_nan())
    }
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        self.len().put(output);
        output.extend_from_slice(self);
    }

    #[inline]
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let length = usize::take(input)?;
        input.split_off(..length)
    }
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    #[inline]
    fn put(&self, output: &mut Vec<u8>) {
        self.is_some().put(output);
        self.iter().for_each(|value| value.put(output));
    }

    #[inline]
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        match bool::take(input)? {
            true => T::take(input).map(Some),
            false => Some(None),
        }
    }
}

impl Field<'_> for Id {
    fn put(&self, output: &mut Vec<u8>) {
        self.millis.put(output);
        self.sequence.put(output);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self::new(Field::take(input)?, Field::take(input)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_comes_back_whole_or_not_at_all() {
        for number in (0..u64::BITS).flat_map(|bit| [(1 << bit) - 1, 1 << bit, u64::MAX >> bit]) {
            let mut bytes = Vec::new();
            number.put(&mut bytes);
            assert_eq!(u64::take(&mut &bytes[..]), Some(number));
            assert_eq!(u64::take(&mut &bytes[..bytes.len() - 1]), None);
        }
        assert_eq!(u64::take(&mut &[0xac, 0x02][..]), Some(300));
        assert_eq!(u64::take(&mut &[0xff; 11][..]), None);
    }
}
