//! The streams of a service link, each of which needs its feature on both sides.

use vsockv_link::service::Service;
use vsockv_link::storage::Lane;
use vsockv_link::{LinkError, Preface, Role};

use crate::subject::{Seen, Subject, id};
use crate::wire::{OPEN, frame};

/// Each service, its feature bit, and the payload that opens it.
fn services() -> [(Service, u8, Vec<u8>); 3] {
    let storage = Service::Storage(Lane::Snapshot, [9; 16]);
    [
        (storage, 1 << 2, [&[3, 1][..], &[9; 16]].concat()),
        (Service::Egress, 1 << 3, vec![4]),
        (Service::Stop, 1 << 4, vec![5, 1]),
    ]
}

fn subject(role: Role, features: [u8; 2]) -> Subject {
    let [ours, theirs] = features.map(|bits| {
        let mut preface = Preface::new(0);
        preface.offers_storage = bits & 1 << 2 != 0;
        preface.offers_egress = bits & 1 << 3 != 0;
        preface.offers_control = bits & 1 << 4 != 0;
        assert_eq!(preface.encode()[12], bits & 0b11100);
        assert_eq!(Preface::decode(&preface.encode()), Ok(Some(preface)));
        preface
    });
    Subject::with(role, ours, theirs)
}

#[test]
fn each_opens_with_its_payload_and_no_other() {
    for (service, bit, payload) in services() {
        let mut dialer = subject(Role::Dialer, [bit; 2]);
        assert_eq!(dialer.link.open_service(service), Some(id(0)));
        assert_eq!(dialer.flush()[0], frame(OPEN, 0, &payload));
        let seen = subject(Role::Acceptor, [bit; 2]).accept(&[frame(OPEN, 0, &payload)]);
        assert_eq!(seen, [Seen::ServiceOpened(id(0), service)]);
    }
    for bad in [&[3, 0][..], &[3; 18], &[4, 0], &[5], &[5, 2]] {
        let verdict = subject(Role::Acceptor, [!0; 2]).receive(&[frame(OPEN, 0, bad)]);
        assert_eq!(verdict, Err(LinkError::MalformedFrame(OPEN)));
    }
}

#[test]
fn neither_one_offer_nor_the_other_features_are_enough() {
    for (service, bit, payload) in services() {
        for features in [[!0, !bit], [!bit, !0]] {
            assert_eq!(
                subject(Role::Dialer, features).link.open_service(service),
                None
            );
            let verdict = subject(Role::Acceptor, features).receive(&[frame(OPEN, 0, &payload)]);
            assert_eq!(verdict, Err(LinkError::UnknownStreamType(payload[0])));
        }
    }
}

#[test]
fn a_client_stream_cannot_be_opened_again_as_one() {
    for (_, bit, payload) in services() {
        let frames = [frame(OPEN, 0, b"\0a b"), frame(OPEN, 0, &payload)];
        let verdict = subject(Role::Acceptor, [bit; 2]).receive(&frames);
        assert_eq!(verdict, Err(LinkError::BadOpen(id(0))));
    }
}
