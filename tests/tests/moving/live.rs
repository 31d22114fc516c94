//! `vsockv import` of running servers.

use std::fs;

use anyhow::{Context, Result};
use vsockv_tests::tls::Authority;
use vsockv_tests::{Address, PeerKind, Server};

use crate::content::{ensure_same, everything, keys};
use crate::{Enclave, PEERS, run_all, samples, strict_peer};

const BY_KEY: &str = "read one by one";

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn each_peer_is_copied_through_sync_or_where_that_is_refused_key_by_key() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let mut ours = enclave.client()?;
    fs::write(enclave.path("password"), "secret\n")?;
    // Without a disk the file ends in a mark, and with one its length comes first.
    for (kind, is_diskless) in PEERS.into_iter().zip(["yes", "no", "yes"]) {
        let peer = strict_peer(kind, &["--repl-diskless-sync", is_diskless])?;
        let mut theirs = peer.client()?;
        samples::fill_all(&mut theirs)?;
        run_all(
            &mut theirs,
            "ACL SETUSER backup on >secret +sync +replconf
            ACL SETUSER reader on >secret ~* +@all -@admin",
        )?;
        let expected = everything(&mut theirs)?;
        for user in ["backup", "reader"] {
            let login = format!("--from-user {user} --from-password-file password");
            let summary = enclave.run(&format!("import --from {} {login}", peer.address()))?;
            assert_eq!(summary.contains(BY_KEY), user == "reader", "{summary}");
            ensure_same(&everything(&mut ours)?, &expected).context(kind.version()?)?;
            run_all(&mut ours, "FLUSHALL\nFUNCTION FLUSH")?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 8.8"]
fn a_source_may_demand_tls_and_its_module_types_are_named() -> Result<()> {
    let (enclave, authority, stranger) =
        (Enclave::start(&[])?, Authority::new()?, Authority::new()?);
    let issued = authority.issue("redis")?;
    let [ca, cert, key, other_ca] = [
        authority.ca.path(),
        issued.certificate.path(),
        issued.key.path(),
        stranger.ca.path(),
    ]
    .map(|path| path.display().to_string());
    let peer = strict_peer(PeerKind::Redis, &[])?;
    let mut theirs = peer.client()?;
    let files = format!("tls-cert-file {cert} tls-key-file {key} tls-ca-cert-file {ca}");
    // Somebody else may take a free port first.
    let listen = |_| {
        let address = Address::free_port().ok()?;
        let request = format!("CONFIG SET {files} tls-port {}", address.port().ok()?);
        run_all(&mut theirs, &request).ok().map(|()| address)
    };
    let address = (0..3).find_map(listen).context("Redis takes no TLS port")?;
    let import =
        |ca| format!("import --from {address} --from-ca {ca} --from-cert {cert} --from-key {key}");
    run_all(&mut theirs, "SET a b")?;
    enclave.refuses(&import(&other_ca), &["TLS to the source failed"])?;
    enclave.run(&import(&ca))?;
    enclave.client()?.check(&["GET", "a"], "$1\r\nb\r\n")?;

    run_all(&mut theirs, "DEL a\nVADD vectors VALUES 2 1 2 element")?;
    for way in ["", " --scan"] {
        enclave.refuses(
            &(import(&ca) + way),
            &["key \"vectors\"", "module type 'vectorset'"],
        )?;
    }
    Ok(())
}

#[test]
fn another_vsockv_is_copied_either_way_unless_a_key_exists() -> Result<()> {
    let (enclave, source) = (
        Enclave::start(&[])?,
        Server::start_with(&["--requirepass=secret"])?,
    );
    let (mut ours, mut theirs) = (enclave.client()?, source.client()?);
    run_all(&mut theirs, "AUTH secret")?;
    samples::fill_all(&mut theirs)?;
    run_all(
        &mut theirs,
        &String::from_iter((0..300).map(|n| format!("SET key{n} v\n"))),
    )?;
    let (import, expected) = (
        format!("import --from {}", source.address()),
        everything(&mut theirs)?,
    );
    enclave.refuses(
        &import,
        &["cannot log in to the source", "--from-password-file"],
    )?;
    fs::write(enclave.path("password"), "secret\n")?;
    for way in ["", " --scan"] {
        let import = format!("{import} --from-password-file password{way}");
        run_all(
            &mut ours,
            "FLUSHALL\nFUNCTION FLUSH\nSELECT 15\nSET empty old\nSELECT 0",
        )?;
        enclave.refuses(
            &import,
            &[
                "\"empty\" in database 15",
                "--replace",
                "nothing was written",
            ],
        )?;
        assert!(keys(&mut ours)?.is_empty());
        let summary = enclave.run(&format!("{import} --replace"))?;
        assert_eq!(summary.contains(BY_KEY), !way.is_empty(), "{summary}");
        ensure_same(&everything(&mut ours)?, &expected)?;
    }
    Ok(())
}
