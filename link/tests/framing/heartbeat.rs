//! Silence brings a ping, then a loss of readiness, and only then the end of the link.

use vsockv_link::{Health, LinkError, Role};

use crate::subject::{Subject, TIMEOUT_SECONDS};
use crate::wire::*;

const ROLES: [Role; 2] = [Role::Dialer, Role::Acceptor];

/// What leaves after one more tick, and the health then.
#[track_caller]
fn tick(subject: &mut Subject) -> (Vec<Frame>, Health) {
    assert_eq!(subject.link.handle_tick(), Ok(()));
    (subject.flush(), subject.link.health())
}

#[test]
fn a_silent_peer_is_pinged_once_then_late_then_given_up() {
    for mut subject in ROLES.map(Subject::new) {
        assert_eq!(tick(&mut subject), (vec![], Health::Ready));
        assert_eq!(tick(&mut subject), (vec![bare(PING, 0)], Health::Ready));
        for _ in 2..TIMEOUT_SECONDS {
            assert_eq!(tick(&mut subject), (vec![], Health::Late));
        }
        let seconds = TIMEOUT_SECONDS;
        assert_eq!(
            subject.link.handle_tick(),
            Err(LinkError::Silent { seconds })
        );
    }
}

#[test]
fn an_idle_peer_that_answers_stays_ready() {
    for mut subject in ROLES.map(Subject::new) {
        for _ in 0..3 * TIMEOUT_SECONDS {
            assert_eq!(tick(&mut subject), (vec![], Health::Ready));
            assert_eq!(tick(&mut subject), (vec![bare(PING, 0)], Health::Ready));
            subject.accept(&[bare(PONG, 0)]);
        }
    }
}

#[test]
fn any_frame_is_a_sign_of_life() {
    for mut subject in ROLES.map(Subject::new) {
        for _ in 1..TIMEOUT_SECONDS {
            tick(&mut subject);
        }
        assert_eq!(subject.link.health(), Health::Late);
        for _ in 0..3 * TIMEOUT_SECONDS {
            subject.accept(&[credit(LINK_CREDIT, 0, 0)]);
            assert_eq!(subject.link.health(), Health::Ready);
            assert_eq!(tick(&mut subject), (vec![], Health::Ready));
        }
    }
}

#[test]
fn each_ping_gets_a_pong_whatever_its_stream_field() {
    for mut subject in ROLES.map(Subject::new) {
        assert_eq!(subject.accept(&[bare(PING, 0), bare(PING, 9)]), []);
        assert_eq!(subject.flush(), [bare(PONG, 0), bare(PONG, 0)]);
    }
}
