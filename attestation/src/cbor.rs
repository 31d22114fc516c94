//! CBOR from outside: bounded in depth, without trailing bytes or repeated keys.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ciborium::Value;
use ciborium::de::{Error, from_reader_with_recursion_limit};

use crate::FormatError;

/// Real documents nest two deep.
pub(crate) const DEPTH_MAX: usize = 16;

pub(crate) fn decode(part: &'static str, mut bytes: &[u8]) -> Result<Value, FormatError> {
    match from_reader_with_recursion_limit(&mut bytes, DEPTH_MAX) {
        Ok(value) if bytes.is_empty() => Ok(value),
        Ok(_) => Err(FormatError::TrailingBytes {
            part,
            found: bytes.len(),
        }),
        Err(Error::Io(_)) => Err(FormatError::Truncated { part }),
        Err(Error::RecursionLimitExceeded) => Err(FormatError::TooDeep { part }),
        Err(Error::Syntax(_) | Error::Semantic(..)) => Err(FormatError::NotCbor { part }),
    }
}

pub(crate) fn encode_map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Vec<u8> {
    let map = Value::Map(
        entries
            .into_iter()
            .map(|(key, value)| (key.into(), value))
            .collect(),
    );
    let mut bytes = Vec::new();
    ciborium::into_writer(&map, &mut bytes).expect("writing to a vector cannot fail");
    bytes
}

/// The entries of a map that have text keys.
pub(crate) struct Fields(BTreeMap<String, Value>);

impl Fields {
    pub(crate) fn decode(part: &'static str, bytes: &[u8]) -> Result<Self, FormatError> {
        let entries = decode(part, bytes)?
            .into_map()
            .map_err(|v| unexpected(part, "a map", &v))?;
        let mut fields = BTreeMap::new();
        for (key, value) in entries {
            if let Value::Text(key) = key
                && fields.insert(key.clone(), value).is_some()
            {
                return Err(FormatError::Duplicate {
                    key: key.chars().take(40).collect(),
                });
            }
        }
        Ok(Self(fields))
    }

    /// The NSM writes null for a field that it leaves out.
    pub(crate) fn optional(&mut self, field: &str) -> Option<Value> {
        self.0.remove(field).filter(|value| !value.is_null())
    }

    pub(crate) fn has(&self, field: &str) -> bool {
        self.0.get(field).is_some_and(|value| !value.is_null())
    }

    pub(crate) fn required(&mut self, field: &'static str) -> Result<Value, FormatError> {
        self.optional(field).ok_or(FormatError::Missing { field })
    }

    pub(crate) fn array<const N: usize>(
        &mut self,
        field: &'static str,
    ) -> Result<[u8; N], FormatError> {
        let value = self.required(field)?;
        let array = value
            .as_bytes()
            .and_then(|bytes| bytes.as_slice().try_into().ok());
        array.ok_or_else(|| unexpected(field, &format!("{N} bytes"), &value))
    }

    pub(crate) fn unsigned(&mut self, field: &'static str) -> Result<u64, FormatError> {
        let value = self.required(field)?;
        let number = value.as_integer().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| unexpected(field, "an unsigned integer", &value))
    }
}

pub(crate) fn bytes(
    field: &'static str,
    value: Value,
    length: RangeInclusive<usize>,
) -> Result<Vec<u8>, FormatError> {
    match value {
        Value::Bytes(bytes) if length.contains(&bytes.len()) => Ok(bytes),
        other => {
            let expected = format!("{} to {} bytes", length.start(), length.end());
            Err(unexpected(field, &expected, &other))
        }
    }
}

/// Describes `value` briefly, and in a form that is safe to print.
pub(crate) fn unexpected(field: &'static str, expected: &str, value: &Value) -> FormatError {
    let found = match value {
        Value::Bytes(bytes) => format!("{} bytes", bytes.len()),
        Value::Text(text) => format!("the text {:?}", text.chars().take(40).collect::<String>()),
        Value::Integer(number) => format!("the number {}", i128::from(*number)),
        Value::Array(items) => format!("an array of {}", items.len()),
        Value::Map(entries) => format!("a map of {}", entries.len()),
        Value::Tag(tag, _) => format!("tag {tag}"),
        Value::Null => "null".into(),
        _ => "a value of another type".into(),
    };
    FormatError::Unexpected {
        field,
        expected: expected.into(),
        found,
    }
}
