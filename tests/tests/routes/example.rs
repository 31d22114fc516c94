//! The example of mixed privacy in docs/shim.md.

use std::fs;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::shim::{LINK_UP, route_address, spawn_with_file};
use vsockv_tests::storage::{Disk, SNAPSHOT, is_loaded};
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Client, PATIENCE, bulk, wait_until};

use crate::{NIL, OK, server};

const MANUAL: &str = include_str!("../../../docs/shim.md");

/// The example's own text, with places on this machine for those that it names.
fn example(places: &[(&str, String)]) -> Result<String> {
    let (_, rest) = (MANUAL.split_once("# /etc/vsockv/shim.conf")).context("no example")?;
    let (text, _) = rest.split_once("```").context("no end")?;
    let mut text = text.to_owned();
    for (named, place) in places {
        assert_eq!(text.matches(named).count(), 1, "{named}");
        text = text.replace(named, place);
    }
    // Nothing that is left may lead off this machine.
    for left in ["vsock:", "0.0.0.0", "/var/lib", ":6400", "egress", "aws-"] {
        assert!(!text.contains(left), "{left}");
    }
    Ok(text)
}

#[test]
fn an_attested_server_and_an_ordinary_one_keep_their_keys_apart() -> Result<()> {
    let (simulation, disk, folder) = (Simulation::new()?, Disk::new()?, TempDir::new()?);
    let key = format!("--seal-key={}", disk.seal_key());
    let private = server(&[simulation.flag(), "--tls-required=yes", &key])?;
    let public = server(&[])?;
    let file = folder.path().join("shim.conf");
    let places = [
        ("tcp:127.0.0.1:9379", ANY_PORT.into()),
        ("tcp:0.0.0.0:6379", ANY_PORT.into()),
        ("tcp:0.0.0.0:6380", ANY_PORT.into()),
        ("vsock:16:6379", private.address().to_string()),
        ("tcp:127.0.0.1:6400", public.address().to_string()),
        (
            "/var/lib/vsockv/private",
            disk.directory().display().to_string(),
        ),
    ];
    fs::write(&file, example(&places)?)?;
    let shim = spawn_with_file(&file)?;
    shim.wait_for_log_lines(LINK_UP, 2, PATIENCE)?;
    let (private_port, public_port) = (
        route_address(&shim, "private")?,
        route_address(&shim, "public")?,
    );
    shim.wait_for_log("route private: services are attached")?;

    let ca = simulation.attested_ca(&private_port, &[])?;
    let (mut secret, mut open) = (ca.client(&private_port)?, Client::connect(&public_port)?);
    wait_until("the data to be loaded", || is_loaded(&mut secret))?;
    secret.check(&["SET", "card", "4111"], OK)?;
    open.check(&["SET", "page", "home"], OK)?;
    open.check(&["GET", "card"], NIL)?;
    secret.check(&["GET", "page"], NIL)?;
    secret.check(&["SAVE"], OK)?;
    assert!(disk.names()?.contains(&SNAPSHOT.to_owned()));

    // Neither port can pass for the other.
    let plain = Client::connect(&private_port)?.call(&["GET", "card"]);
    assert!(!plain.is_ok_and(|reply| reply.starts_with(b"$")));
    assert!(
        ca.client(&public_port)
            .and_then(|mut it| it.call(&["PING"]))
            .is_err()
    );
    let attest = simulation.attest(&public_port, &folder.path().join("ca.pem"), &[])?;
    assert!(!attest.wait_for_exit(PATIENCE)?.success());

    public.process.kill()?;
    open.expect_closed()?;
    secret.check(&["GET", "card"], bulk("4111"))?;
    ca.client(&private_port)?
        .check(&["GET", "card"], bulk("4111"))
}
