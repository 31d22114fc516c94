//! When a batch leaves, and how large it is.

use vsockv_link::{Role, StreamId};

use crate::subject::{Subject, id, windows};
use crate::wire::*;

/// A dialer whose four batches have not been answered.
fn waiting_dialer() -> (Subject, StreamId) {
    let mut dialer = Subject::with(Role::Dialer, windows(1024, 8192), windows(1 << 20, 1 << 20));
    let stream = dialer.open();
    assert_eq!(dialer.flush(), [open(0), bare(PING, 0)]);
    for other in 1..4 {
        dialer.open();
        assert_eq!(dialer.flush(), [open(other), bare(PING, 0)]);
    }
    (dialer, stream)
}

fn lengths(subject: &mut Subject) -> Vec<usize> {
    subject.batches().iter().map(|batch| batch.length).collect()
}

#[test]
fn a_lone_request_never_waits() {
    let (mut dialer, stream) = waiting_dialer();
    for _ in 0..3 {
        dialer.accept(&[bare(PONG, 0)]);
        assert_eq!(dialer.flush(), []);
        dialer.link.send(stream, b"x");
        assert_eq!(dialer.flush(), [data(0, 1), bare(PING, 0)]);
    }
}

#[test]
fn a_batch_grows_until_the_pong() {
    let (mut dialer, stream) = waiting_dialer();
    for _ in 0..2 {
        dialer.link.send(stream, b"x");
        dialer.accept(&[data(0, 1)]);
        assert_eq!(dialer.flush(), []);
    }
    dialer.accept(&[bare(PONG, 0)]);
    dialer.link.flush();
    assert_eq!(lengths(&mut dialer), [8 + 9 + 9 + 8]);
}

#[test]
fn a_full_batch_waits_for_neither_flush_nor_pong() {
    let (mut dialer, stream) = waiting_dialer();
    dialer.link.send(stream, &[b'x'; FULL_BYTES]);
    assert_eq!(lengths(&mut dialer), [FULL_BYTES]);
    assert_eq!(dialer.flush(), []);
    dialer.accept(&[bare(PONG, 0)]);
    assert_eq!(dialer.flush(), [data(0, 16), bare(PING, 0)]);
}

#[test]
fn what_the_peer_may_be_waiting_for_is_not_held_back() {
    let (mut dialer, stream) = waiting_dialer();
    dialer.link.send(stream, b"x");
    dialer.accept(&[bare(PING, 0)]);
    assert_eq!(dialer.flush(), [data(0, 1), bare(PONG, 0)]);
    for _ in 0..2 {
        dialer.accept(&[data(0, 1000)]);
        dialer.link.release(stream, 1000);
        assert_eq!(dialer.flush(), [credit(STREAM_CREDIT, 0, 1000)]);
    }
    dialer.accept(&[data(0, 48)]);
    assert_eq!(dialer.flush(), [credit(LINK_CREDIT, 0, 2048)]);
    dialer.link.send(stream, b"x");
    assert_eq!(dialer.flush(), []);
    dialer.link.say_farewell("bye");
    assert_eq!(dialer.flush(), [data(0, 1), frame(FAREWELL, 0, b"bye")]);
}

#[test]
fn an_acceptor_does_not_pace() {
    let mut acceptor = Subject::new(Role::Acceptor);
    acceptor.accept(&[open(0)]);
    for _ in 0..3 {
        acceptor.link.send(id(0), b"x");
        assert_eq!(acceptor.flush(), [data(0, 1)]);
    }
}

#[test]
fn a_batch_that_overflows_is_exactly_full_whatever_was_left_of_it() {
    for left in 0..48 {
        for next in [data(0, 48), frame(FAREWELL, 0, &[b'x'; 48])] {
            let (mut dialer, stream) = waiting_dialer();
            dialer
                .link
                .send(stream, &vec![b'x'; FULL_BYTES - 16 - left]);
            match next.kind {
                DATA => dialer.link.send(stream, &next.payload),
                _ => dialer.link.say_farewell(&"x".repeat(48)),
            }
            assert_eq!(lengths(&mut dialer), [FULL_BYTES]);
            dialer.accept(&[bare(PONG, 0)]);
            let carried = if next.kind == DATA {
                left.saturating_sub(8)
            } else {
                0
            };
            assert_eq!(
                dialer.flush()[0],
                frame(next.kind, 0, &next.payload[carried..])
            );
        }
    }
}

#[test]
fn data_is_taken_only_64_kib_ahead_of_the_socket_and_leaves_in_full_writes() {
    let (mut dialer, stream) = waiting_dialer();
    for _ in 0..66 {
        assert_eq!(dialer.link.sendable(stream), FULL_BYTES);
        dialer.link.send(stream, &[b'x'; 992]);
    }
    assert!(!dialer.link.has_room());
    assert_eq!(dialer.link.sendable(stream), 0);
    let writes: Vec<_> = dialer.writes().iter().map(Vec::len).collect();
    assert_eq!(writes, [FULL_BYTES; 2]);
    assert!(dialer.link.has_room());
}
