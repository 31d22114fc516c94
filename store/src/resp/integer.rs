//! Decimal integers as Redis reads them.

/// Reads the canonical form only: no `+`, no spaces, no leading zeros and no `-0`.
pub(crate) fn parse_integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = match text {
        b"0" => return Some(0),
        [b'-', digits @ ..] => (-1, digits),
        digits => (1, digits),
    };
    if !matches!(digits.first(), Some(b'1'..=b'9')) {
        return None;
    }
    digits.iter().try_fold(0i64, |value, &byte| {
        let digit = byte.is_ascii_digit().then(|| i64::from(byte - b'0'))?;
        value.checked_mul(10)?.checked_add(sign * digit)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_whole_range() {
        for value in [0, 7, -7, 1000, i64::MAX, i64::MIN] {
            assert_eq!(parse_integer(value.to_string().as_bytes()), Some(value));
        }
    }

    #[test]
    fn refuses_every_other_spelling() {
        let beyond = ["9223372036854775808", "-9223372036854775809"];
        let odd = ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "1e3", "0x1"];
        for text in odd.iter().chain(&beyond) {
            assert_eq!(parse_integer(text.as_bytes()), None, "{text:?}");
        }
    }
}
