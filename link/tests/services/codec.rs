//! The bytes of `docs/link-protocol.md`, which later releases must keep.

use std::io::ErrorKind;

use vsockv_link::service::Verdict;
use vsockv_link::storage::{Header, Malformed, Name, Reply, Request};

use crate::message;

fn name(text: &str) -> Name<'_> {
    Name::new(text.as_bytes()).expect("it is one of a store's")
}

fn split(bytes: &[u8]) -> Result<(Header, &[u8]), Malformed> {
    let (header, payload) = bytes.split_first_chunk().expect("it has a header");
    Ok((Header::decode(*header)?, payload))
}

fn reply(bytes: &[u8]) -> Result<Reply<'_>, Malformed> {
    split(bytes).and_then(|(header, payload)| Reply::decode(header, payload))
}

fn request(bytes: &[u8]) -> Result<Request<'_>, Malformed> {
    split(bytes).and_then(|(header, payload)| Request::decode(header, payload))
}

fn entry(name: &str) -> Vec<u8> {
    let length = u8::try_from(name.len()).expect("it is short");
    [&[7, 0, 0, 0, 0, 0, 0, 0, length], name.as_bytes()].concat()
}

#[test]
fn every_message_has_its_bytes() {
    let log = name("log-1");
    for (value, kind, payload) in [
        (Request::Hello(1, 258), 1, &b"\x01\0\x02\x01"[..]),
        (Request::List, 2, b""),
        (Request::Read(log), 3, b"log-1"),
        (Request::Next, 4, b""),
        (Request::Open(log, 258), 5, b"\x02\x01\0\0\0\0\0\0log-1"),
        (Request::Append(b"abc"), 6, b"abc"),
        (Request::Sync, 7, b""),
        (Request::Publish(log), 8, b"log-1"),
        (Request::Remove(log), 9, b"log-1"),
    ] {
        let (bytes, (start, rest)) = (message(kind, payload), value.encode());
        assert_eq!([&start, rest].concat(), bytes);
        assert_eq!(request(&bytes), Ok(value));
        assert_eq!(reply(&bytes), Err(Malformed(kind)));
    }
    let full = Reply::Failed(ErrorKind::StorageFull, "full".into());
    let listing = Reply::Listing(vec![("log-1".into(), 7)]);
    for (value, kind, payload) in [
        (Reply::Done, 128, &b""[..]),
        (Reply::Agreed(1), 129, b"\x01\0"),
        (listing, 130, &entry("log-1")),
        (Reply::Piece(b"abc"), 131, b"abc"),
        (full, 132, b"\x03full"),
    ] {
        let (bytes, (start, rest)) = (message(kind, payload), value.encode());
        assert_eq!([&start, rest].concat(), bytes);
        assert_eq!(reply(&bytes), Ok(value));
        assert_eq!(request(&bytes), Err(Malformed(kind)));
    }
}

#[test]
fn a_length_is_refused_from_the_header_alone() {
    let header = |kind: u8, length: u32| {
        let [a, b, c, d] = length.to_le_bytes();
        Header::decode([kind, a, b, c, d])
    };
    for kind in 0..=u8::MAX {
        assert_eq!(header(kind, 4 << 20), Err(Malformed(kind)));
    }
    for (kind, most) in [(7, 0), (6, 262_144), (131, 262_144), (132, 256)] {
        assert!(header(kind, most).is_ok() && header(kind, most + 1).is_err());
    }
}

#[test]
fn only_a_stores_own_names_pass() {
    let longest = format!("log-{}", "1".repeat(44));
    for good in ["snapshot", "snapshot.new", "log-01", "vsockv-a-1", &longest] {
        assert_eq!(
            request(&message(3, good.as_bytes())),
            Ok(Request::Read(name(good)))
        );
    }
    let others = "|.|..|.new|notes|lost+found|Snapshot|snapshot.bak|snapshot.new.new|snapshot/|\
        ../snapshot|/snapshot|log-|log-1x|log-1/../a|vsockv-|vsockv-a/b|vsockv-..|vsockv-\u{e9}|log-1\0";
    for bad in others.split('|').chain([(longest + "1").as_str()]) {
        for (kind, start) in [(3, &[][..]), (5, &[0; 8]), (8, &[]), (9, &[])] {
            let bytes = message(kind, &[start, bad.as_bytes()].concat());
            assert_eq!(request(&bytes), Err(Malformed(kind)), "{bad:?}");
        }
    }
}

#[test]
fn a_listing_is_whole_ordered_bounded_and_of_a_stores_names() {
    let (one, two) = (entry("log-1"), entry("log-2"));
    let many = |count| Vec::from_iter((0..count).flat_map(|n| entry(&format!("log-{n:05}"))));
    assert!(reply(&message(130, &many(65_536))).is_ok());
    for bad in [
        [&two[..], &one].concat(),
        [&one[..], &one].concat(),
        one[..one.len() - 1].to_vec(),
        entry("forged\nline"),
        many(65_537),
    ] {
        assert_eq!(reply(&message(130, &bad)), Err(Malformed(130)));
    }
}

#[test]
fn a_cause_is_clipped_and_made_printable() {
    let unknown = Reply::Failed(ErrorKind::Other, "a?b?[0m".into());
    assert_eq!(reply(&message(132, b"\xffa\nb\x1b[0m")), Ok(unknown));
    let (bytes, _) = Reply::Failed(ErrorKind::TimedOut, "x".repeat(999)).encode();
    let clipped = Reply::Failed(ErrorKind::Other, "x".repeat(255));
    assert_eq!(reply(&bytes), Ok(clipped));
}

#[test]
fn only_one_zero_byte_says_that_the_server_has_stopped() {
    assert_eq!(Verdict::Stopping.encode(), [0]);
    assert_eq!(Verdict::decode(&[0]), Some(Verdict::Stopping));
    assert_eq!(Verdict::CalledOff("a\n".into()).encode(), b"\x01a?");
    let called_off = Verdict::CalledOff("a?".into());
    assert_eq!(Verdict::decode(b"\x01a\n"), Some(called_off));
    for bad in [&[][..], &[0, 0], &[2]] {
        assert_eq!(Verdict::decode(bad), None);
    }
    let long = Verdict::CalledOff("x".repeat(9999));
    assert_eq!(long.encode().len(), Verdict::MAX_BYTES);
}
