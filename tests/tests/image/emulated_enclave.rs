//! The image in QEMU's `nitro-enclave` machine, whose NSM measures the EIF but signs nothing.
//!
//! Debian's QEMU lacks that machine, so `.ci/run` leaves this module out by its name.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, SHA384, digest};
use ciborium::Value;
use tempfile::TempDir;
use vsockv_attestation::{Binding, EXPORTER_LABEL, Nonce};
use vsockv_tests::guest::{Daemon, Guest, GuestConfig, quote};
use vsockv_tests::shim::RELAYED;
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, Shim, bulk};

use crate::OLD_KERNEL;
use crate::built::Image;
use crate::session::{connect, refuses};

#[test]
#[ignore = "needs the image, and a QEMU that has the nitro-enclave machine"]
fn the_image_boots_attests_and_serves() -> Result<()> {
    let qemu = env::var_os("VSOCKV_NITRO_QEMU")
        .context("set VSOCKV_NITRO_QEMU to a QEMU that has the nitro-enclave machine")?;
    let (image, folder) = (Image::locate()?, TempDir::new()?);
    let socket = folder.path().join("device.sock");
    let config = GuestConfig {
        programs: [image.files()?, vec![PathBuf::from(OLD_KERNEL)]].concat(),
        device_socket: Some(socket.clone()),
        ..GuestConfig::default()
    };
    let guest = Guest::boot_enclave(&config, qemu.as_ref())?;
    let server = start(&guest, &image)?;
    server.wait_for_log_lines("is ready", 1)?;
    let upstream = Address::Hybrid(socket, 6379);
    let shim = Shim::start(&upstream, &[])?;
    shim.wait_for_links(1)?;

    let pcr0 = measure(&fs::read(guest.eif())?)?;
    for address in [shim.address(), &upstream] {
        the_document_binds(&mut connect(address)?, &pcr0)?;
        only_credentials_admit(&mut connect(address)?, &image)?;
        let mut plain = Client::connect(address)?;
        refuses(&mut plain, &["PING"], "ERR this server accepts only TLS")?;
    }
    the_verifier_refuses(shim.address(), &pcr0, folder.path())?;

    let relayed = shim.process.wait_for_log("listening on vsock:6379")?;
    assert!(relayed.contains(RELAYED), "{relayed}");
    assert_eq!(server.stop("TERM")?, 0, "{}", server.describe());
    assert!(!shim.process.log()?.contains(&image.password("app")?));
    Ok(())
}

/// Runs the CMD as an enclave's init does: among the image's files alone, with loopback down.
fn start<'a>(guest: &'a Guest, image: &Image) -> Result<Daemon<'a>> {
    let root = quote(&image.root().display().to_string());
    guest.run(&format!(
        "set -e; ip link set lo down
        for f in dev proc sys; do mkdir {root}/$f; mount -o bind /$f {root}/$f; done"
    ))?;
    let words: Vec<_> = image.command()?.iter().map(|word| quote(word)).collect();
    guest.spawn(&format!(
        "vsockv-old-kernel chroot {root} {}",
        words.join(" ")
    ))
}

/// PCR0: a register of zeros, extended once with the kernel, its command line and the ramdisks.
fn measure(eif: &[u8]) -> Result<Vec<u8>> {
    let (mut rest, mut measured) = (&eif[548..], Vec::new());
    while let Some(([_, kind, _, _, size @ ..], tail)) = rest.split_first_chunk::<12>() {
        let content;
        (content, rest) = tail.split_at(u64::from_be_bytes(*size).try_into()?);
        if (1..=3).contains(kind) {
            measured.extend_from_slice(content);
        }
    }
    let extended = [&[0; 48], digest(&SHA384, &measured).as_ref()].concat();
    Ok(digest(&SHA384, &extended).as_ref().to_vec())
}

/// Takes the document apart by hand, since the verifier rightly stops at its envelope.
fn the_document_binds(session: &mut Client, pcr0: &[u8]) -> Result<()> {
    let nonce = Nonce::fresh()?;
    let document = session.query(&[b"ATTEST", nonce.as_bytes()])?;
    let envelope: Value = ciborium::from_reader(document.bytes()?)?;
    let payload = envelope.as_array().and_then(|parts| parts[2].as_bytes());
    let payload: Value = ciborium::from_reader(&payload.context("no payload")?[..])?;
    assert_eq!(entry(entry(&payload, "pcrs")?, 0)?, &Value::from(pcr0));
    assert_eq!(entry(&payload, "nonce")?, &Value::from(nonce.as_bytes()));
    assert_eq!(entry(&payload, "public_key")?, &Value::Null);

    let user_data = entry(&payload, "user_data")?.as_bytes();
    let binding = Binding::decode(user_data.context("no user data")?)?;
    let tls = session.tls()?;
    let exporter = tls.export_keying_material([0; 32], EXPORTER_LABEL, None)?;
    let chain = tls.peer_certificates().context("no certificates")?;
    assert_eq!(binding.exporter, exporter);
    assert_eq!(binding.leaf_sha256, digest(&SHA256, &chain[0]).as_ref());
    assert_eq!(binding.ca_sha256, digest(&SHA256, &chain[1]).as_ref());
    assert!(!binding.insecure);
    Ok(())
}

fn entry(map: &Value, key: impl Into<Value>) -> Result<&Value> {
    let (key, entries) = (key.into(), map.as_map().context("no map")?);
    let found = entries.iter().find(|(name, _)| *name == key);
    Ok(&found.with_context(|| format!("no entry {key:?}"))?.1)
}

fn only_credentials_admit(session: &mut Client, image: &Image) -> Result<()> {
    let password = image.password("app")?;
    refuses(session, &["GET", "key"], "NOAUTH")?;
    refuses(session, &["AUTH", "default", &password], "WRONGPASS")?;
    refuses(session, &["AUTH", "admin", &password], "WRONGPASS")?;
    session.check(&["AUTH", "app", &password], "+OK\r\n")?;
    let value = "v".repeat(200_000);
    session.check(&["SET", "key", &value], "+OK\r\n")?;
    session.check(&["GET", "key"], bulk(&value))?;

    session.check(&["AUTH", "admin", &image.password("admin")?], "+OK\r\n")?;
    refuses(
        session,
        &["CONFIG", "SET", "tls-required", "no"],
        "ERR CONFIG SET failed",
    )?;
    refuses(
        session,
        &["ACL", "SETUSER", "default", "on", "nopass"],
        "ERR",
    )
}

fn the_verifier_refuses(address: &Address, pcr0: &[u8], folder: &Path) -> Result<()> {
    let ca = folder.join("ca.pem");
    let mut attest = Program::Cli.command()?;
    attest.args(["attest", "--upstream", &address.to_string()]);
    attest
        .args(["--pcr0", &hex::encode(pcr0), "--write-ca"])
        .arg(&ca);
    let attest = Process::spawn(&mut attest)?;
    assert!(!attest.wait_for_exit(PATIENCE)?.success());
    let log = attest.log()?;
    assert!(log.contains("refused") && log.contains("ES384"), "{log}");
    assert!(!ca.exists());
    Ok(())
}
