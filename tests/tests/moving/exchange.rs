//! Payloads that go between vsockv and real servers.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::{Keeper, Sealed};
use vsockv_tests::{Client, PeerKind, Reply, Server, ask};

use crate::content::{ensure_same, ensure_same_value, everything, keys, value};
use crate::{OK, PEERS, dump, ok, restore, run_all, samples, strict_peer};

/// Copies a key, compares it, and returns the payload's tag and version.
fn copy(from: &mut Client, to: &mut Client, key: &[u8]) -> Result<(u8, u8)> {
    let (name, payload) = (key.escape_ascii().to_string(), dump(from, key)?);
    let reply = restore(to, key, &payload)?;
    ensure!(reply == ok(), "{name}: {reply:?}");
    ensure_same_value(&name, &value(to, key)?, &value(from, key)?)?;
    Ok((payload[0], payload[payload.len() - 10]))
}

#[test]
fn every_value_comes_back_in_the_oldest_form_that_holds_it() -> Result<()> {
    let (first, second) = (Server::start()?, Server::start()?);
    let (mut from, mut to, mut forms) = (first.client()?, second.client()?, BTreeSet::new());
    samples::fill(&mut from)?;
    for key in keys(&mut from)? {
        forms.insert(copy(&mut from, &mut to, &key)?);
    }
    let plain = [0, 1, 2, 4].map(|tag| (tag, 6));
    let later = [(5, 8), (15, 9), (19, 10), (21, 11), (24, 12)];
    assert_eq!(Vec::from_iter(forms), [&plain[..], &later].concat());
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn every_encoding_of_every_peer_is_read() -> Result<()> {
    const COMMON_TAGS: [u8; 9] = [0, 2, 4, 5, 11, 16, 17, 18, 20];
    let own_tags: [&[u8]; 3] = [&[21, 24, 25], &[24, 25, 27], &[21, 22]];
    let server = Server::start()?;
    for (kind, own_tags) in PEERS.into_iter().zip(own_tags) {
        let peer = strict_peer(kind, &["--enable-debug-command", "yes"])?;
        let (mut from, mut to, mut tags) = (peer.client()?, server.client()?, BTreeSet::new());
        samples::fill(&mut from)?;
        let plain_node = format!("RPUSH plain a {} b", "x".repeat(9000));
        run_all(&mut from, &plain_node)?;
        for compression in ["yes", "no"] {
            from.check(&["CONFIG", "SET", "rdbcompression", compression], OK)?;
            assert_eq!(dump(&mut from, b"dull")?[1] == 0xc3, compression == "yes");
            for key in keys(&mut from)? {
                tags.insert(copy(&mut from, &mut to, &key).context(kind.version()?)?.0);
            }
        }
        // A node of kind 1, with a length of 9,000.
        let holds_plain_node = |it: &[u8]| it == [1, 0x63, 0x28, b'x'];
        assert!(dump(&mut from, b"plain")?.windows(4).any(holds_plain_node));
        assert_eq!(Vec::from_iter(tags), [&COMMON_TAGS, own_tags].concat());
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn every_peer_reads_every_value_but_valkey_refuses_fields_that_expire() -> Result<()> {
    let server = Server::start()?;
    let mut from = server.client()?;
    samples::fill(&mut from)?;
    for kind in PEERS {
        let peer = strict_peer(kind, &[])?;
        let mut to = peer.client()?;
        for key in keys(&mut from)? {
            if kind == PeerKind::Valkey && key.starts_with(b"expiring") {
                let refusal = restore(&mut to, &key, &dump(&mut from, &key)?)?;
                assert!(matches!(refusal, Reply::Error(text) if text.contains("version")));
            } else {
                copy(&mut from, &mut to, &key).context(kind.version()?)?;
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn both_forms_of_an_element_of_16383_bytes_are_read() -> Result<()> {
    let server = Server::start()?;
    for kind in PEERS {
        let peer = strict_peer(kind, &[])?;
        let (mut theirs, mut ours) = (peer.client()?, server.client()?);
        for length in 16_377..=16_379 {
            run_all(&mut theirs, &format!("XADD s * f {}", "x".repeat(length)))?;
        }
        copy(&mut theirs, &mut ours, b"s")?;
        if kind == PeerKind::Redis74 {
            copy(&mut ours, &mut theirs, b"s")?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 8.8"]
fn what_only_redis_8_has_is_approximated_or_refused_by_name() -> Result<()> {
    let (peer, server) = (strict_peer(PeerKind::Redis, &[])?, Server::start()?);
    let (mut from, mut to) = (peer.client()?, server.client()?);
    run_all(
        &mut from,
        "XADD s 1-1 a b
        XADD s 2-1 a b
        XADD s IDMP producer first * a b
        XGROUP CREATE s g 0
        XREADGROUP GROUP g ann STREAMS s >
        XNACK s g FAIL IDS 2 2-1 1-1
        VADD vectors VALUES 2 1 2 element
        ARSET array 1 x",
    )?;
    assert_eq!(restore(&mut to, b"s", &dump(&mut from, b"s")?)?, ok());
    for request in ["XRANGE s - +", "XAUTOCLAIM s g bob 999999999 0 JUSTID"] {
        assert_eq!(ask(&mut to, request)?, ask(&mut from, request)?);
    }
    assert_eq!(ask(&mut to, "XPENDING s g - + 9 bob")?.items()?.len(), 2);
    for (key, name) in [("vectors", "module type 'vectorset'"), ("array", "'array'")] {
        let reply = restore(&mut to, b"k", &dump(&mut from, key.as_bytes())?)?;
        assert!(
            matches!(&reply, Reply::Error(text) if text.contains(name)),
            "{reply:?}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn functions_go_both_ways() -> Result<()> {
    let server = Server::start()?;
    let mut ours = server.client()?;
    for kind in PEERS {
        let peer = strict_peer(kind, &[])?;
        let mut theirs = peer.client()?;
        samples::fill_all(&mut theirs)?;
        theirs.check(&["FLUSHALL"], OK)?;
        let expected = everything(&mut theirs)?;
        for _ in ["in", "out"] {
            let payload = ask(&mut theirs, "FUNCTION DUMP")?;
            ours.check(&["FUNCTION", "FLUSH"], OK)?;
            ours.check(&[b"FUNCTION", &b"RESTORE"[..], payload.bytes()?], OK)?;
            ours.check(&["FCALL", "second_f", "0"], ":7\r\n")?;
            ensure_same(&everything(&mut ours)?, &expected)?;
            std::mem::swap(&mut ours, &mut theirs);
        }
    }
    Ok(())
}

#[test]
fn what_is_restored_outlives_a_crash() -> Result<()> {
    let flags = ["--appendonly=yes", "--appendfsync=always"];
    let (source, mut sealed) = (Server::start()?, Sealed::start(Keeper::Shim, &flags)?);
    let (mut from, mut to) = (source.client()?, sealed.client()?);
    samples::fill_all(&mut from)?;
    run_all(&mut to, "SADD list-small replaced\nSADD set-small replaced")?;
    for key in keys(&mut from)? {
        let payload = dump(&mut from, &key)?;
        let request: [&[u8]; _] = [b"RESTORE", &key, b"9000000", &payload, b"REPLACE"];
        to.check(&request, OK)?;
    }
    let libraries = ask(&mut from, "FUNCTION DUMP")?;
    to.check(&[b"FUNCTION", &b"RESTORE"[..], libraries.bytes()?], OK)?;
    let expected = everything(&mut to)?;
    sealed.restart_server()?;
    ensure_same(&everything(&mut sealed.client()?)?, &expected)
}
