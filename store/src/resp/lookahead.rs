//! A quick look at requests that have not been parsed yet, to guess the keys that they name.
//!
//! The guess only steers prefetching, so it may be wrong or stop early without harm.

use super::parser::short_number_line;

/// Yields the first argument of each whole, ordinary request at the start of some input.
pub(crate) struct Lookahead<'a> {
    rest: &'a [u8],
}

impl<'a> Lookahead<'a> {
    pub(crate) fn new(input: &'a [u8]) -> Self {
        Self { rest: input }
    }

    /// How much of the input lies beyond the requests seen so far.
    pub(crate) fn unseen_bytes(&self) -> usize {
        self.rest.len()
    }
}

impl<'a> Iterator for Lookahead<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (count, line_length) = short_number_line(self.rest, b'*')?;
        let mut rest = &self.rest[line_length..];
        let mut key = None;
        for index in 0..count {
            let (length, line_length) = short_number_line(rest, b'$')?;
            let (word, after) = rest[line_length..].split_at_checked(length)?;
            if index == 1 {
                key = Some(word);
            }
            rest = after.get(b"\r\n".len()..)?;
        }
        self.rest = rest;
        key
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_keys_of_whole_requests() {
        let cut = "*2\r\n$3\r\nGET\r\n$1\r\nc";
        let input =
            format!("*2\r\n$3\r\nGET\r\n$1\r\na\r\n*3\r\n$3\r\nSET\r\n$1\r\nb\r\n$1\r\nv\r\n{cut}");
        let mut lookahead = Lookahead::new(input.as_bytes());
        assert_eq!(lookahead.by_ref().collect::<Vec<_>>(), [b"a", b"b"]);
        assert_eq!(lookahead.unseen_bytes(), cut.len());
    }
}
