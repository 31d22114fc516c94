//! ATTEST, and the pause that it causes.

use vsockv_store::Ending;

use crate::{Fixture, NOAUTH, OK};

const ATTESTING: &str = "attestation simulated:folder\nrequirepass a";
const ATTEST: &str = "ATTEST 0123456789abcdef";

#[test]
fn attest_needs_tls_an_attester_and_a_fit_nonce() {
    let mut fixture = Fixture::new("", false);
    let mut session = fixture.connect_with_tls(None);
    assert!(fixture.ask(&mut session, ATTEST).contains("is off"));
    let mut fixture = Fixture::new(ATTESTING, false);
    let mut session = fixture.connect(true);
    assert!(fixture.ask(&mut session, ATTEST).contains("needs TLS"));
    for (length, fits) in [(15, false), (16, true), (64, true), (65, false)] {
        let (mut session, nonce) = (fixture.connect_with_tls(None), "n".repeat(length));
        let reply = fixture.ask(&mut session, &format!("ATTEST {nonce}"));
        assert_eq!(reply.contains("16 to 64 bytes"), !fits);
        assert_eq!(
            session.take_attestation_request(),
            fits.then(|| nonce.into())
        );
        assert_eq!(session.take_attestation_request(), None);
    }
}

#[test]
fn replies_keep_their_order_through_pauses_and_a_half_close() {
    let mut fixture = Fixture::new(ATTESTING, false);
    let mut session = fixture.connect_with_tls(None);
    assert_eq!(
        fixture.ask(&mut session, &format!("PING\n{ATTEST}\nAUTH a")),
        NOAUTH
    );
    assert_eq!(
        fixture.ask(&mut session, &format!("{ATTEST}\nECHO b\n*2\r")),
        ""
    );
    session.finish();
    assert_eq!(
        fixture
            .executor
            .resume(&mut session, Ok(b"doc"), fixture.now),
        2
    );
    assert_eq!(fixture.take(&mut session), format!("$3\r\ndoc\r\n{OK}"));
    assert!(session.ended().is_none() && session.take_attestation_request().is_some());
    assert_eq!(
        fixture
            .executor
            .resume(&mut session, Err("BUSY later"), fixture.now),
        1
    );
    assert_eq!(fixture.take(&mut session), "-BUSY later\r\n$1\r\nb\r\n");
    assert_eq!(session.ended(), Some(Ending::Finished));
}

#[test]
fn a_paused_session_is_still_bounded() {
    let mut fixture = Fixture::new(ATTESTING, false);
    let mut session = fixture.connect_with_tls(None);
    fixture.ask(
        &mut session,
        &format!("{ATTEST}\n{}", "PING\n".repeat(50_000)),
    );
    assert_eq!(session.ended(), Some(Ending::AnonymousLimit));
    assert_eq!(
        fixture
            .executor
            .resume(&mut session, Ok(b"doc"), fixture.now),
        0
    );
    assert!(session.replies().is_empty());
}

#[test]
fn a_failure_drops_the_replies_and_the_pause() {
    let mut fixture = Fixture::new(ATTESTING, false);
    let mut session = fixture.connect_with_tls(None);
    fixture.executor.execute(
        &mut session,
        format!("PING\n{ATTEST}\n").as_bytes(),
        fixture.now,
    );
    session.fail();
    assert_eq!(session.ended(), Some(Ending::TlsFailed));
    assert_eq!(session.take_attestation_request(), None);
}
