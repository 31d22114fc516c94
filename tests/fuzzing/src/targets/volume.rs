//! The storage protocol's messages, in both directions, and the verdict on a stop request.

use std::io::ErrorKind;

use vsockv_link::service;
use vsockv_link::storage::{Header, Name, Reply, Request};

use super::check_message;
use crate::Verdict;

/// The input is a kind and a payload. The length is put right, since a liar can do that too.
pub(super) fn message(input: &[u8]) -> Verdict {
    if let Some(service::Verdict::CalledOff(cause)) = service::Verdict::decode(input) {
        check_message(&cause);
    }
    let Some((&kind, payload)) = input.split_first() else {
        return Verdict::Refused;
    };
    let [a, b, c, d, ..] = (payload.len() as u64).to_le_bytes();
    let Ok(header) = Header::decode([kind, a, b, c, d]) else {
        return Verdict::Refused;
    };
    let encoded = match (
        Request::decode(header, payload),
        Reply::decode(header, payload),
    ) {
        (Ok(request), _) => {
            if let Request::Read(name) | Request::Open(name, _) = request {
                assert!(!name.as_str().contains(['/', '\0']) && !name.as_str().contains(".."));
            }
            request.encode()
        }
        (_, Ok(Reply::Failed(_, cause))) => {
            check_message(&cause);
            return Verdict::Accepted;
        }
        (_, Ok(reply)) => reply.encode(),
        _ => return Verdict::Refused,
    };
    assert_eq!(without_length(encoded), input);
    Verdict::Accepted
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let name = |text: &'static str| Name::new(text.as_bytes()).expect("it is one of a store's");
    let requests = [
        Request::Hello(1, 1),
        Request::Read(name("vsockv-a")),
        Request::Open(name("snapshot.new"), 7),
        Request::Append(b"bytes"),
    ];
    let replies = [
        Reply::Listing(vec![("log-01".into(), 1), ("snapshot".into(), 2)]),
        Reply::Failed(ErrorKind::StorageFull, "no room".into()),
    ];
    let encoded = (requests.iter().map(Request::encode)).chain(replies.iter().map(Reply::encode));
    encoded.map(without_length).collect()
}

fn without_length((start, rest): (Vec<u8>, &[u8])) -> Vec<u8> {
    [&start[..1], &start[Header::BYTES..], rest].concat()
}
