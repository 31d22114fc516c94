//! Each way of breaking the protocol gives its own error. Limits are tried from both sides.

use vsockv_link::{Endpoints, LinkError, LinkError::*, Role};

use crate::subject::{Seen, Subject, id, windows};
use crate::wire::*;

/// What an acceptor with stream 0 open makes of the last frame, having taken those before it.
#[track_caller]
fn verdict(frames: &[Frame]) -> Result<(), LinkError> {
    let (last, before) = frames.split_last().expect("there is a frame");
    let mut acceptor = Subject::new(Role::Acceptor);
    acceptor.accept(&[open(0)]);
    acceptor.accept(before);
    acceptor.receive(std::slice::from_ref(last))
}

fn verdict_on_body(body: &[u8]) -> Result<(), LinkError> {
    Subject::new(Role::Acceptor).receive_body(body)
}

#[test]
fn a_bad_batch_length_is_refused_from_the_header_alone() {
    let verdict = |length: u16, inverted: u16| {
        let header = [length.to_le_bytes(), inverted.to_le_bytes(), [0; 2], [0; 2]];
        Subject::new(Role::Acceptor).receive_bytes(&header.concat())
    };
    for length in [0, 7, 32_769, u16::MAX] {
        assert_eq!(verdict(length, !length), Err(BadBatchLength), "{length}");
    }
    for length in [8, 9, 32_768] {
        assert_eq!(verdict(length, !length), Ok(()), "{length}");
        assert_eq!(verdict(length, length), Err(BadBatchLength), "{length}");
    }
}

#[test]
fn unknown_kinds_and_stream_types_are_named() {
    for kind in 10..=u8::MAX {
        assert_eq!(verdict(&[bare(kind, 0)]), Err(UnknownFrame(kind)));
    }
    for stream_type in 1..=u8::MAX {
        let open = frame(OPEN, 1, &[stream_type, b' ']);
        assert_eq!(verdict(&[open]), Err(UnknownStreamType(stream_type)));
    }
}

#[test]
fn a_payload_of_the_wrong_shape_is_malformed() {
    let cases: [(u8, &[u8]); 13] = [
        (PADDING, b"x"),
        (OPEN, b""),
        (OPEN, b"\0"),
        (OPEN, b"\0no-space"),
        (DATA, b""),
        (FINISH, b"x"),
        (CLOSE, b"x"),
        (STREAM_CREDIT, &[0; 3]),
        (STREAM_CREDIT, &[0; 5]),
        (LINK_CREDIT, &[0; 3]),
        (LINK_CREDIT, &[0; 5]),
        (PING, b"x"),
        (PONG, b"x"),
    ];
    for (kind, payload) in cases {
        assert_eq!(
            verdict(&[frame(kind, 0, payload)]),
            Err(MalformedFrame(kind))
        );
    }
}

#[test]
fn a_frame_must_end_within_its_batch_and_keep_its_reserved_byte() {
    let mut whole = open(0).encode();
    assert_eq!(verdict_on_body(&whole), Ok(()));
    for cut in 1..whole.len() {
        assert_eq!(verdict_on_body(&whole[..cut]), Err(MalformedFrame(OPEN)));
    }
    whole[1] = 1;
    assert_eq!(verdict_on_body(&whole), Err(MalformedFrame(OPEN)));
}

#[test]
fn padding_is_zeros_to_the_end_of_the_batch() {
    for length in 1..=20 {
        let mut body = [bare(PONG, 0).encode(), vec![0; length]].concat();
        assert_eq!(verdict_on_body(&body), Ok(()));
        body.extend(bare(PONG, 0).encode());
        assert_eq!(verdict_on_body(&body), Err(MalformedFrame(PADDING)));
    }
}

#[test]
fn an_open_needs_a_free_id_in_range() {
    assert_eq!(verdict(&[open(0)]), Err(BadOpen(id(0))));
    assert_eq!(verdict(&[bare(CLOSE, 0), open(0)]), Ok(()));
    assert_eq!(verdict(&[open(65_535)]), Ok(()));
    for number in [65_536, u32::MAX] {
        assert_eq!(verdict(&[open(number)]), Err(BadOpen(id(number))));
    }
}

#[test]
fn an_id_is_not_free_until_its_close_is_answered() {
    let mut acceptor = Subject::new(Role::Acceptor);
    acceptor.accept(&[open(0)]);
    acceptor.link.close(id(0));
    assert_eq!(acceptor.receive(&[open(0)]), Err(BadOpen(id(0))));
}

#[test]
fn an_acceptor_may_neither_open_nor_finish() {
    for (frame, error) in [
        (open(1), BadOpen(id(1))),
        (bare(FINISH, 0), MalformedFrame(FINISH)),
    ] {
        let mut dialer = Subject::new(Role::Dialer);
        dialer.open();
        assert_eq!(dialer.receive(&[frame]), Err(error));
    }
}

#[test]
fn a_stream_is_unknown_before_its_open_and_after_its_close() {
    for number in [0, 1, u32::MAX] {
        let credit = credit(STREAM_CREDIT, number, 0);
        for frame in [
            data(number, 1),
            bare(FINISH, number),
            bare(CLOSE, number),
            credit,
        ] {
            assert_eq!(
                verdict(&[bare(CLOSE, 0), frame]),
                Err(UnknownStream(id(number)))
            );
        }
    }
}

#[test]
fn only_credit_and_the_close_may_follow_a_finish() {
    let after_finish = |frame| verdict(&[bare(FINISH, 0), frame]);
    assert_eq!(after_finish(data(0, 1)), Err(SentAfterFinish(id(0))));
    assert_eq!(after_finish(bare(FINISH, 0)), Err(SentAfterFinish(id(0))));
    assert_eq!(after_finish(credit(STREAM_CREDIT, 0, 0)), Ok(()));
    assert_eq!(after_finish(bare(CLOSE, 0)), Ok(()));
}

#[test]
fn data_needs_credit_on_its_stream() {
    let mut acceptor = Subject::with(Role::Acceptor, windows(1024, 8192), windows(8192, 8192));
    acceptor.accept(&[open(3), data(3, 1024)]);
    // Too little to be returned yet, so the peer cannot know of it.
    acceptor.link.release(id(3), 255);
    assert_eq!(acceptor.receive(&[data(3, 1)]), Err(CreditExceeded(id(3))));
}

#[test]
fn data_needs_credit_on_the_link() {
    for (length, verdict) in [(769, Ok(())), (770, Err(CreditExceeded(id(1))))] {
        let mut acceptor = Subject::with(Role::Acceptor, windows(8192, 1024), windows(8192, 8192));
        acceptor.accept(&[open(0), open(1), data(0, 255)]);
        assert_eq!(acceptor.receive(&[data(1, length)]), verdict);
    }
}

#[test]
fn no_more_credit_returns_than_was_spent() {
    for kind in [STREAM_CREDIT, LINK_CREDIT] {
        let mut dialer = Subject::new(Role::Dialer);
        let stream = dialer.open();
        dialer.link.send(stream, &[0; 100]);
        dialer.accept(&[credit(kind, 0, 60), credit(kind, 0, 40)]);
        assert_eq!(dialer.receive(&[credit(kind, 0, 1)]), Err(CreditOverflow));
    }
}

#[test]
fn a_peer_that_pings_must_read_the_pongs() {
    // Each of these asks for 32,000 bytes of pongs, and 4 MiB of them may wait.
    let pings = bare(PING, 0).encode().repeat(4000);
    let (mut read, mut unread) = (Subject::new(Role::Acceptor), Subject::new(Role::Acceptor));
    let mut first_error = None;
    for round in 0..200 {
        assert_eq!(read.receive_body(&pings), Ok(()));
        read.writes();
        first_error = first_error.or_else(|| Some((round, unread.receive_body(&pings).err()?)));
    }
    assert_eq!(first_error, Some((131, PeerNotReading)));
}

#[test]
fn a_farewell_carries_its_reason_made_harmless() {
    let farewell = |reason: &[u8]| verdict(&[frame(FAREWELL, 0, reason)]);
    assert_eq!(farewell(b""), Err(Farewell(String::new())));
    assert_eq!(
        farewell(b"a b\r\n\x1b\xff"),
        Err(Farewell("a b????".into()))
    );
    assert_eq!(farewell(&[b'x'; 2049]), Err(Farewell("x".repeat(2048))));
}

#[test]
fn endpoints_are_made_harmless() {
    let payload = [b"\0a\r\n\xff b c".as_slice(), &[b'x'; 300]].concat();
    let seen = Subject::new(Role::Acceptor).accept(&[frame(OPEN, 0, &payload)]);
    let [Seen::Opened(_, endpoints)] = &seen[..] else {
        panic!("saw {seen:?}");
    };
    assert_eq!(endpoints.peer(), "a???");
    assert_eq!(endpoints.local(), format!("b?c{}", "x".repeat(252)));
    assert_eq!(Endpoints::new("a b", "").peer(), "a?b");
}
