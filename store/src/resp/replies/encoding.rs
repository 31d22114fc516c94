//! The kinds of reply, in both versions of RESP.

use std::sync::Arc;

use super::{Protocol, Replies};
use crate::double;
use crate::resp::text::flattened;

impl Replies {
    pub(crate) fn ok(&mut self) {
        self.put(b"+OK\r\n");
    }

    pub(crate) fn status(&mut self, text: &str) {
        self.line(b"+", text.as_bytes());
    }

    /// `message` starts with its code, such as `ERR`. Control characters in it become spaces, so
    /// that text quoted from a request cannot pose as a further reply.
    pub(crate) fn error(&mut self, message: &[u8]) {
        self.line(b"-", &flattened(message));
    }

    /// A line of numbers that is no RESP: a [`Note`](crate::caching::Note) for a tunnel's cache.
    pub(crate) fn note(&mut self, marker: u8, numbers: &[u64]) {
        self.put(&[marker]);
        for &number in numbers {
            self.put(b" ");
            self.put(itoa::Buffer::new().format(number).as_bytes());
        }
        self.put(b"\r\n");
    }

    pub(crate) fn integer(&mut self, value: impl itoa::Integer) {
        self.number_line(b":", value);
    }

    #[inline]
    pub(crate) fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.number_line(b"$", bytes.len());
        self.put(bytes);
        self.put(b"\r\n");
    }

    /// A bulk string that is queued by reference.
    pub(crate) fn shared_bulk(&mut self, bytes: &Arc<Vec<u8>>) {
        self.number_line(b"$", bytes.len());
        self.encoded(bytes);
        self.put(b"\r\n");
    }

    /// A number, in the fewest digits that read back as it.
    pub(crate) fn double(&mut self, value: f64) {
        self.spelt_double(&double::format(value));
    }

    /// A number that has a format of its own.
    pub(crate) fn spelt_double(&mut self, text: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(text),
            Protocol::Resp3 => self.line(b",", text),
        }
    }

    /// Text for people to read, such as INFO's.
    pub(crate) fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_in(b"txt", text.as_ref());
    }

    /// The name of the format is cut or padded to three bytes.
    pub(crate) fn verbatim_in(&mut self, format: &[u8], text: &[u8]) {
        if self.protocol == Protocol::Resp2 {
            return self.bulk(text);
        }
        let letter = |index| format.get(index).copied().unwrap_or(b' ');
        let prefix = [letter(0), letter(1), letter(2), b':'];
        self.number_line(b"=", prefix.len() + text.len());
        self.line(&prefix, text);
    }

    /// The null that stands in for a bulk string.
    pub(crate) fn null(&mut self) {
        match self.protocol {
            Protocol::Resp2 => self.put(b"$-1\r\n"),
            Protocol::Resp3 => self.put(b"_\r\n"),
        }
    }

    /// The null that stands in for an array.
    pub(crate) fn null_array(&mut self) {
        match self.protocol {
            Protocol::Resp2 => self.put(b"*-1\r\n"),
            Protocol::Resp3 => self.null(),
        }
    }

    pub(crate) fn optional_bulk(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// An array of pairs, which RESP2 flattens. Start each with [`Self::pair`].
    pub(crate) fn pairs(&mut self, count: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(count * 2),
            Protocol::Resp3 => self.array(count),
        }
    }

    pub(crate) fn pair(&mut self) {
        if self.protocol == Protocol::Resp3 {
            self.array(2);
        }
    }

    pub(crate) fn array(&mut self, length: usize) {
        self.number_line(b"*", length);
    }

    pub(crate) fn set(&mut self, length: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(length),
            Protocol::Resp3 => self.number_line(b"~", length),
        }
    }

    /// An array that answers no request.
    pub(crate) fn push(&mut self, length: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(length),
            Protocol::Resp3 => self.number_line(b">", length),
        }
    }

    pub(crate) fn map(&mut self, pairs: usize) {
        match self.protocol {
            Protocol::Resp2 => self.array(pairs * 2),
            Protocol::Resp3 => self.number_line(b"%", pairs),
        }
    }

    /// One key of a map. Its value is to follow.
    pub(crate) fn field(&mut self, name: &str) -> &mut Self {
        self.bulk(name);
        self
    }

    #[inline]
    fn number_line(&mut self, marker: &[u8], number: impl itoa::Integer) {
        self.line(marker, itoa::Buffer::new().format(number).as_bytes());
    }

    #[inline]
    fn line(&mut self, marker: &[u8], text: &[u8]) {
        self.put(marker);
        self.put(text);
        self.put(b"\r\n");
    }
}

/// The kinds of reply that only scripts give.
#[cfg(feature = "scripting")]
impl Replies {
    pub(crate) fn flattened_status(&mut self, text: &[u8]) {
        self.line(b"+", &flattened(text));
    }

    pub(crate) fn boolean(&mut self, truth: bool) {
        match self.protocol {
            Protocol::Resp2 => self.integer(u8::from(truth)),
            Protocol::Resp3 => self.line(b"#", if truth { b"t" } else { b"f" }),
        }
    }

    pub(crate) fn big_number(&mut self, digits: &[u8]) {
        match self.protocol {
            Protocol::Resp2 => self.bulk(flattened(digits)),
            Protocol::Resp3 => self.line(b"(", &flattened(digits)),
        }
    }
}
