//! The life of a stream's id, and the limits on opening.

use vsockv_link::{Endpoints, Role};

use crate::subject::{Seen, Subject, id};
use crate::wire::*;

#[test]
fn a_close_is_answered_once() {
    let mut acceptor = Subject::new(Role::Acceptor);
    acceptor.accept(&[open(4)]);
    assert_eq!(acceptor.accept(&[bare(CLOSE, 4)]), [Seen::Closed(id(4))]);
    acceptor.link.close(id(4));
    assert_eq!(acceptor.flush(), [bare(CLOSE, 4)]);
}

#[test]
fn frames_that_cross_a_close_raise_no_event_and_no_second_close() {
    let mut acceptor = Subject::new(Role::Acceptor);
    acceptor.accept(&[open(4)]);
    acceptor.link.close(id(4));
    assert_eq!(acceptor.link.sendable(id(4)), 0);
    let crossing = [
        data(4, 1),
        credit(STREAM_CREDIT, 4, 0),
        bare(FINISH, 4),
        bare(CLOSE, 4),
    ];
    assert_eq!(acceptor.accept(&crossing), []);
    assert_eq!(acceptor.flush(), [bare(CLOSE, 4)]);
}

#[test]
fn a_link_carries_65536_streams_and_reuses_an_id_after_both_closes() {
    let (mut dialer, endpoints) = (Subject::new(Role::Dialer), Endpoints::new("a", "b"));
    for number in 0..65_536 {
        assert_eq!(dialer.open().to_string(), number.to_string());
        dialer.writes();
    }
    assert_eq!(dialer.link.open(&endpoints), None);
    dialer.link.close(id(77));
    assert_eq!(dialer.link.open(&endpoints), None);
    dialer.accept(&[bare(CLOSE, 77)]);
    assert_eq!(dialer.link.open(&endpoints), Some(id(77)));
}

#[test]
fn a_stuck_link_opens_no_more_streams_until_it_is_written() {
    let (mut dialer, long) = (Subject::new(Role::Dialer), "x".repeat(255));
    let endpoints = Endpoints::new(&long, &long);
    let opened = (0..3000)
        .map_while(|_| dialer.link.open(&endpoints))
        .count();
    // A batch holds 63 of these frames, and 32 batches make 1 MiB.
    assert_eq!(opened, 32 * 63 + 1);
    dialer.writes();
    assert!(dialer.link.open(&endpoints).is_some());
}
