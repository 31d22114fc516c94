//! One HTTP/1.1 response, which must say where it ends.

use httparse::{EMPTY_HEADER, Status};

/// A reply of KMS has about 2 kB.
const RESPONSE_MAX_BYTES: usize = 32 * 1024;
const HEADERS_MAX: usize = 64;
const NOT_HTTP: &str = "it is not HTTP";

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) body: Vec<u8>,
}

impl Response {
    /// Gives `None` while more of it must come.
    pub(crate) fn read(bytes: &[u8]) -> Result<Option<Self>, &'static str> {
        if bytes.len() > RESPONSE_MAX_BYTES {
            return Err("it is too long");
        }
        let mut headers = [EMPTY_HEADER; HEADERS_MAX];
        let mut head = httparse::Response::new(&mut headers);
        let Status::Complete(head_bytes) = head.parse(bytes).map_err(|_| NOT_HTTP)? else {
            return Ok(None);
        };
        let (status, rest) = (head.code.ok_or(NOT_HTTP)?, &bytes[head_bytes..]);
        let header = |name: &str| {
            let found = head
                .headers
                .iter()
                .find(|it| it.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value))
        };
        let body = match (header("transfer-encoding"), header("content-length")) {
            // The status is all that an error needs.
            (None, None) if status != 200 => Some(Vec::new()),
            (None, Some(length)) => {
                let length: usize = length.parse().map_err(|_| NOT_HTTP)?;
                rest.get(..length).map(Vec::from)
            }
            (Some(coding), None) if coding.eq_ignore_ascii_case("chunked") => join_chunks(rest)?,
            _ => return Err("its length is unclear"),
        };
        Ok(body.map(|body| Self { status, body }))
    }
}

fn join_chunks(mut rest: &[u8]) -> Result<Option<Vec<u8>>, &'static str> {
    let mut body = Vec::new();
    loop {
        let size = httparse::parse_chunk_size(rest).map_err(|_| NOT_HTTP)?;
        let (start, size) = match size {
            Status::Partial => return Ok(None),
            Status::Complete((_, 0)) => return Ok(Some(body)),
            Status::Complete((start, size)) => (start, size.try_into().unwrap_or(usize::MAX)),
        };
        match rest[start..].split_at_checked(size) {
            None | Some((_, [] | [b'\r'])) => return Ok(None),
            Some((chunk, after)) => {
                body.extend_from_slice(chunk);
                rest = after.strip_prefix(b"\r\n").ok_or(NOT_HTTP)?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_counts_only_once_it_is_whole() {
        for text in [
            "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nabc",
            "HTTP/1.1 200 \r\ntransfer-encoding: Chunked\r\n\r\n2\r\nab\r\n1;x\r\nc\r\n0\r\n",
        ] {
            for length in 0..text.len() {
                assert_eq!(Response::read(&text.as_bytes()[..length]), Ok(None));
            }
            let response = Response::read(text.as_bytes()).unwrap().unwrap();
            assert_eq!((response.status, &response.body[..]), (200, &b"abc"[..]));
        }
    }

    #[test]
    fn refuses_an_unclear_or_endless_one() {
        let endless = format!(
            "Content-Length: 99999\r\n\r\n{}",
            "a".repeat(RESPONSE_MAX_BYTES)
        );
        for rest in [
            "\r\n",
            "Content-Length: -1\r\n\r\n",
            "Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n",
            "Transfer-Encoding: chunked\r\n\r\n1\r\nabc",
            &endless,
        ] {
            let text = format!("HTTP/1.1 200 OK\r\n{rest}");
            assert!(Response::read(text.as_bytes()).is_err(), "{text:.80}");
        }
    }
}
