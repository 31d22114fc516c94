//! How credit is spent, and when it returns.

use vsockv_link::Role;

use crate::subject::{Seen, Subject, id, windows};
use crate::wire::*;

#[test]
fn a_sender_keeps_to_both_of_the_peers_windows() {
    let mut dialer = Subject::with(Role::Dialer, windows(9000, 9000), windows(1024, 1500));
    let streams = [dialer.open(), dialer.open()];
    let sendable = |dialer: &Subject| streams.map(|stream| dialer.link.sendable(stream));
    assert_eq!(sendable(&dialer), [1024, 1024]);
    dialer.link.send(streams[0], &[0; 1024]);
    assert_eq!(sendable(&dialer), [0, 476]);
    dialer.link.send(streams[1], &[0; 476]);
    assert!(!dialer.link.has_room());
    assert_eq!(dialer.accept(&[credit(LINK_CREDIT, 0, 1500)]), []);
    assert_eq!(sendable(&dialer), [0, 548]);
    assert_eq!(
        dialer.accept(&[credit(STREAM_CREDIT, 0, 7)]),
        [Seen::Writable(streams[0])]
    );
    assert_eq!(sendable(&dialer), [7, 548]);
}

#[test]
fn link_credit_returns_on_reading_and_stream_credit_on_release() {
    let mut acceptor = Subject::with(Role::Acceptor, windows(1024, 2048), windows(9000, 9000));
    acceptor.accept(&[open(5), data(5, 511)]);
    acceptor.link.release(id(5), 255);
    assert_eq!(acceptor.flush(), []);
    acceptor.accept(&[data(5, 1)]);
    assert_eq!(acceptor.flush(), [credit(LINK_CREDIT, 0, 512)]);
    acceptor.link.release(id(5), 1);
    assert_eq!(acceptor.flush(), [credit(STREAM_CREDIT, 5, 256)]);
}

#[test]
fn data_that_crosses_a_close_returns_link_credit_only() {
    let mut acceptor = Subject::with(Role::Acceptor, windows(1024, 2048), windows(9000, 9000));
    acceptor.accept(&[open(5), data(5, 300)]);
    acceptor.link.close(id(5));
    acceptor.link.release(id(5), 300);
    assert_eq!(acceptor.accept(&[data(5, 300)]), []);
    assert_eq!(
        acceptor.flush(),
        [bare(CLOSE, 5), credit(LINK_CREDIT, 0, 600)]
    );
}
