//! Reads the kinds of value that directives take.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::resp::parse_integer;

/// A value, or why it is refused. Where Redis refuses it too, the reason is Redis's.
pub(super) type Checked<T = ()> = Result<T, String>;

/// The choices of a directive, with their names.
pub(super) type Choices<T> = [(&'static str, T)];

const UNITS: &Choices<u64> = &[
    ("", 1),
    ("b", 1),
    ("k", 1_000),
    ("m", 1_000_000),
    ("g", 1_000_000_000),
    ("kb", 1 << 10),
    ("mb", 1 << 20),
    ("gb", 1 << 30),
];

pub(super) fn integer<T>(text: &str, range: RangeInclusive<T>) -> Checked<T>
where
    T: TryFrom<i64> + PartialOrd + Display,
{
    let value = parse_integer(text.as_bytes());
    let value = value.ok_or("argument couldn't be parsed into an integer")?;
    within(T::try_from(value).ok(), range)
}

/// A number of bytes with an optional unit, such as `512mb`.
pub fn memory(text: &str, range: RangeInclusive<usize>) -> Result<usize, String> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = text.strip_suffix(unit).filter(|digits| !digits.is_empty());
    let (Some(digits), Some(scale)) = (digits, find(unit, UNITS)) else {
        return Err("argument must be a memory value".into());
    };
    let bytes = digits.parse().ok().and_then(|n: u64| n.checked_mul(scale));
    within(bytes.and_then(|bytes| bytes.try_into().ok()), range)
}

pub(super) fn yes_or_no(text: &str) -> Checked<bool> {
    let answer = find(text, &[("yes", true), ("no", false)]);
    answer.ok_or_else(|| "argument must be 'yes' or 'no'".into())
}

pub(super) fn show_yes_or_no(answer: bool) -> String {
    if answer { "yes" } else { "no" }.into()
}

pub(super) fn choice<T: Copy>(text: &str, choices: &Choices<T>) -> Checked<T> {
    find(text, choices).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let names = names.join(", ");
        format!("argument(s) must be one of the following: {names}")
    })
}

pub(super) fn name_of<T: PartialEq>(value: T, choices: &Choices<T>) -> &'static str {
    let named = choices.iter().find(|(_, choice)| *choice == value);
    named.map_or("", |(name, _)| name)
}

pub(super) fn find<T: Copy>(text: &str, choices: &Choices<T>) -> Option<T> {
    let named = choices.iter().find(|c| c.0.eq_ignore_ascii_case(text));
    named.map(|&(_, choice)| choice)
}

pub(super) fn not_empty(text: &str) -> Checked<&str> {
    if text.trim().is_empty() {
        return Err("argument must not be empty".into());
    }
    Ok(text)
}

/// Refuses a value that asks for `feature`, since accepting it would be a false promise.
pub(super) fn refuse_if(asked: bool, feature: &str) -> Checked {
    if asked {
        return Err(format!("vsockv does not support {feature}"));
    }
    Ok(())
}

fn within<T: PartialOrd + Display>(value: Option<T>, range: RangeInclusive<T>) -> Checked<T> {
    value.filter(|value| range.contains(value)).ok_or_else(|| {
        let (least, most) = (range.start(), range.end());
        format!("argument must be between {least} and {most} inclusive")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_with_b_is_binary_and_one_without_is_decimal() {
        let sizes = [("7", 7), ("7B", 7), ("2k", 2000), ("002Mb", 2 << 20)];
        for (text, bytes) in sizes {
            assert_eq!(memory(text, 0..=usize::MAX), Ok(bytes));
        }
    }

    #[test]
    fn refuses_sizes_that_are_malformed_or_overflow() {
        let huge = ["17179869184gb", "18446744073709551616"];
        for text in ["", "mb", "-1", "1.5gb", "1 mb", "1tb"].iter().chain(&huge) {
            assert!(memory(text, 0..=usize::MAX).is_err(), "{text}");
        }
    }
}
