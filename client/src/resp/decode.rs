//! Turns a frame into the value that the `redis` crate would make of it.

use std::str::FromStr;

use redis::Value;

use super::Nonsense;
use super::token::{self, Progress, Shape};

/// `frame` comes from [`Frames`](super::Frames), which has bounded its depth and its counts.
pub(crate) fn decode(mut frame: &[u8]) -> Result<Value, Nonsense> {
    value(&mut frame)
}

fn value(input: &mut &[u8]) -> Result<Value, Nonsense> {
    let Progress::Whole(token) = token::read(input)? else {
        return Err(Nonsense::Malformed);
    };
    let raw;
    (raw, *input) = input.split_at(token.length);
    Ok(match (token.kind, token.shape) {
        (_, Shape::Null) => Value::Nil,
        (b'$', Shape::Scalar(bytes)) => Value::BulkString(bytes.to_vec()),
        (b'+', Shape::Scalar(b"OK")) => Value::Okay,
        (b':', Shape::Scalar(text)) => Value::Int(parsed(text)?),
        (b',', Shape::Scalar(text)) => Value::Double(parsed(text)?),
        // Both can quote an argument that is no UTF-8, which must not cost the connection.
        (b'+', Shape::Scalar(text)) => Value::SimpleString(String::from_utf8_lossy(text).into()),
        (b'-', Shape::Scalar(_)) => rare(String::from_utf8_lossy(raw).as_bytes())?,
        (_, Shape::Scalar(_)) => rare(raw)?,
        (b'*', Shape::Aggregate(count)) => Value::Array(values(input, count)?),
        (b'~', Shape::Aggregate(count)) => Value::Set(values(input, count)?),
        (b'%', Shape::Aggregate(count)) => Value::Map(pairs(input, count / 2)?),
        (b'|', Shape::Aggregate(count)) => Value::Attribute {
            attributes: pairs(input, count / 2)?,
            data: Box::new(value(input)?),
        },
        (_, Shape::Aggregate(_)) => return Err(Nonsense::Malformed),
    })
}

fn values(input: &mut &[u8], count: usize) -> Result<Vec<Value>, Nonsense> {
    let mut values = Vec::with_capacity(count);
    for _ in 0..count {
        values.push(value(input)?);
    }
    Ok(values)
}

fn pairs(input: &mut &[u8], count: usize) -> Result<Vec<(Value, Value)>, Nonsense> {
    (0..count)
        .map(|_| Ok((value(input)?, value(input)?)))
        .collect()
}

fn parsed<T: FromStr>(text: &[u8]) -> Result<T, Nonsense> {
    let text = str::from_utf8(text).map_err(|_| Nonsense::Malformed)?;
    text.parse().map_err(|_| Nonsense::Malformed)
}

/// Only the `redis` crate can build its errors, and its features decide what a big number is.
fn rare(raw: &[u8]) -> Result<Value, Nonsense> {
    redis::parse_redis_value(raw).map_err(|_| Nonsense::Malformed)
}
