//! The log stream, which both sides must offer.

use vsockv_link::{LinkError, Preface, Role};

use crate::subject::{Seen, Subject, id};
use crate::wire::{OPEN, frame};

fn subject(role: Role, offers: [bool; 2]) -> Subject {
    let [ours, theirs] = offers.map(|offers_log| {
        let mut preface = Preface::new(0);
        preface.offers_log = offers_log;
        preface
    });
    Subject::with(role, ours, theirs)
}

#[test]
fn it_opens_with_its_type_and_nothing_else() {
    let mut dialer = subject(Role::Dialer, [true; 2]);
    assert_eq!(dialer.link.open_log(), Some(id(0)));
    assert_eq!(dialer.flush()[0], frame(OPEN, 0, &[1]));

    let mut acceptor = subject(Role::Acceptor, [true; 2]);
    assert_eq!(
        acceptor.accept(&[frame(OPEN, 0, &[1])]),
        [Seen::LogOpened(id(0))]
    );
    let verdict = acceptor.receive(&[frame(OPEN, 1, &[1, 0])]);
    assert_eq!(verdict, Err(LinkError::MalformedFrame(OPEN)));
}

#[test]
fn one_offer_is_not_enough() {
    for offers in [[true, false], [false, true]] {
        assert_eq!(subject(Role::Dialer, offers).link.open_log(), None);
        let verdict = subject(Role::Acceptor, offers).receive(&[frame(OPEN, 0, &[1])]);
        assert_eq!(verdict, Err(LinkError::UnknownStreamType(1)));
    }
}
