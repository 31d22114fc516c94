//! An enclave fails closed, at its start and afterwards.

use vsockv_store::{Attestation, Ending};

use crate::{Fixture, HASH, NOAUTH, OK, PONG, settings};

const OWNER: &str = "user default on #{hash} ~* &* +@all\n";

#[test]
fn an_open_or_mistyped_image_does_not_start_and_no_password_is_quoted() {
    for (file, cause) in [
        ("", "the user 'default' would let anyone in"),
        (
            "user app on #{hash}",
            "the user 'default' would let anyone in",
        ),
        ("user default on #{empty}", "would let anyone in"),
        (
            "{owner}user app on nopass",
            "the user 'app' would let anyone in",
        ),
        ("user default off", "no user could log in"),
        ("user default on", "no user could log in"),
        (
            "tls-ca-cert-file ca\ntls-auth-clients optional",
            "would let anyone in",
        ),
        (
            "tls-ca-cert-file ca\ntls-auth-clients no",
            "would let anyone in",
        ),
        ("tls-auth-clients yes", "add `tls-ca-cert-file PATH`"),
        (
            "{owner}tls-auth-clients-user CN",
            "needs client certificates",
        ),
        ("{owner}tls-required no", "the parent can read"),
        ("{owner}attestation off", "impostor"),
        ("insecure-enclave yes\nattestation simulated:d", "simulated"),
        ("requirepass hunter2", "in clear"),
        ("{owner}requirepass hunter2\nrequirepass ''", "in clear"),
        ("{owner}user app off >hunter2 resetpass", "in clear"),
        ("{owner}user app #{hash} <hunter2", "in clear"),
        ("insecure-enclave yes\nrequirepass hunter2", "in clear"),
        ("requirepass hunter2 more", "it takes one value"),
        ("requirepass=hunter2", "its name and a space"),
        ("user app on\n>hunter2", "its name and a space"),
        ("port 1 -requirepass hunter2", "it takes one value"),
        ("user >hunter2 on", "start with a name"),
        ("user app on hunter2", "rule 2 after the name"),
        ("user app (>hunter2)", "rule 1 after the name"),
        ("user app (+get >hunter2", "closing parenthesis"),
        ("user app #hunter2", "a hash has 64 digits"),
        ("{owner}{owner}", "declared twice"),
    ] {
        let message = settings(&file.replace("{owner}", OWNER), true)
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(cause) && message.len() < 900,
            "{file}: {message}"
        );
        assert!(!message.contains("hunter2"), "{file}: {message}");
    }
}

#[test]
fn a_closed_image_attests_and_demands_tls_even_of_local_clients() {
    for file in [
        OWNER,
        "user default off\nuser app on #{hash}",
        "tls-ca-cert-file ca",
        "tls-ca-cert-file ca\ntls-auth-clients optional\ntls-auth-clients-user CN\nuser default on",
    ] {
        assert_eq!(settings(file, true).unwrap().attestation, Attestation::Nsm);
        let mut fixture = Fixture::new(file, true);
        let mut plain = fixture.connect(true);
        let reply = fixture.ask(&mut plain, "AUTH hunter2\nPING");
        assert!(reply.contains("accepts only TLS") && reply.lines().count() == 1);
        assert_eq!(plain.ended(), Some(Ending::TlsRequired));
    }
}

#[test]
fn an_insecure_enclave_serves_anyone() {
    let mut fixture = Fixture::new("insecure-enclave yes\nattestation off", true);
    let mut session = fixture.connect(false);
    assert_eq!(fixture.ask(&mut session, "PING"), PONG);
}

#[test]
fn no_command_opens_an_enclave() {
    let mut fixture = Fixture::new(&format!("{OWNER}user spare off nopass +@all"), true);
    let mut owner = fixture.connect_with_tls(None);
    assert_eq!(fixture.ask(&mut owner, "AUTH hunter2"), OK);
    let before = fixture.ask(&mut owner, "ACL LIST\nCONFIG GET *");
    for (request, cause) in [
        ("ACL SETUSER default nopass", "anyone"),
        ("ACL SETUSER default >", "anyone"),
        ("ACL SETUSER default #{empty}", "anyone"),
        ("ACL SETUSER spare on", "anyone"),
        ("ACL SETUSER new on NoPass", "anyone"),
        ("ACL SETUSER default reset", "no user could log in"),
        ("ACL SETUSER default resetpass", "no user could log in"),
        ("CONFIG SET maxclients 5 requirepass ''", "anyone"),
        ("CONFIG SET tls-required no", "immutable"),
        ("CONFIG SET insecure-enclave yes", "immutable"),
        ("CONFIG SET tls-ca-cert-file ca", "immutable"),
        ("CONFIG SET tls-auth-clients-user CN", "immutable"),
        ("CONFIG SET attestation off", "immutable"),
        ("CONFIG SET auth-timeout 0", "immutable"),
        ("CONFIG SET enable-debug-command yes", "immutable"),
        ("CONFIG SET user default", "Unknown option"),
    ] {
        let reply = fixture.ask(&mut owner, request);
        assert!(
            reply.starts_with("-ERR") && reply.contains(cause),
            "{request}: {reply}"
        );
    }
    assert_eq!(fixture.ask(&mut owner, "ACL LIST\nCONFIG GET *"), before);

    assert_eq!(fixture.ask(&mut owner, "CONFIG SET requirepass next"), OK);
    let mut other = fixture.connect_with_tls(Some("default"));
    assert_eq!(fixture.ask(&mut other, "PING"), NOAUTH);
    assert_eq!(fixture.ask(&mut other, "AUTH next"), OK);
}

#[test]
fn the_last_user_of_an_enclave_cannot_be_deleted() {
    let mut fixture = Fixture::new("user default off\nuser app on #{hash} +@all", true);
    let mut app = fixture.connect_with_tls(None);
    assert_eq!(fixture.ask(&mut app, "AUTH app hunter2"), OK);
    assert!(
        fixture
            .ask(&mut app, "ACL DELUSER app")
            .contains("no user could log in")
    );
    assert_eq!(fixture.ask(&mut app, "PING"), PONG);
}

#[test]
fn requirepass_must_agree_with_a_declared_default_user() {
    for file in [
        "requirepass a\nuser default on nopass",
        "user default on >b\nrequirepass a",
    ] {
        assert!(
            settings(file, false)
                .unwrap_err()
                .to_string()
                .contains("no effect")
        );
    }
    let printed = format!(
        "{:?}",
        settings(&format!("requirepass hunter2\n{OWNER}"), false).unwrap()
    );
    assert!(!printed.contains("hunter2") && !printed.contains(HASH));
}
