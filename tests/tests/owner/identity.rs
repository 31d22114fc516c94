//! `seal-tls-identity`.

use std::fs;
use std::time::SystemTime;

use anyhow::Result;
use vsockv_attestation::Nonce;
use vsockv_client::dial::DialError;
use vsockv_tests::storage::{Disk, Sealed};
use vsockv_tests::tls::Pinned;
use vsockv_tests::{Client, PATIENCE, Relay};

use crate::{OK, Owner, position, printed};

const SEALING: &str = "--seal-tls-identity yes";

fn pin(owner: &Owner, sealed: &Sealed) -> Result<Pinned> {
    owner.simulation.attested_ca(&sealed.address(), &[])
}

fn is_trusted(sealed: &Sealed, ca: &Pinned) -> Result<bool> {
    match ca.client(&sealed.address()) {
        Ok(mut client) => client.call(&["PING"]).map(|_| true),
        Err(error) if error.to_string().contains("invalid peer certificate") => Ok(false),
        Err(error) => Err(error),
    }
}

#[test]
fn a_pinned_client_survives_a_restart_only_on_request() -> Result<()> {
    let owner = Owner::new()?;
    for flags in [SEALING, ""] {
        let sealed = owner.unlocked(Disk::new()?, flags)?;
        let ca = pin(&owner, &sealed)?;
        assert!(is_trusted(&sealed, &ca)?);
        let sealed = owner.locked(sealed.crash()?, flags)?;
        assert!(!is_trusted(&sealed, &ca)?);
        position(owner.unlock(&sealed, "key", "")?)?;
        assert_eq!(is_trusted(&sealed, &ca)?, flags == SEALING);
    }
    Ok(())
}

#[test]
fn it_outlasts_a_rotation_and_an_upgrade_from_the_snapshot_alone() -> Result<()> {
    let (owner, upgraded) = (Owner::new()?, Owner::new()?);
    let sealed = owner.unlocked(owner.unlocked(Disk::new()?, "")?.crash()?, SEALING)?;
    let ca = pin(&owner, &sealed)?;
    let sealed = owner.unlocked(sealed.crash()?, SEALING)?;
    position(owner.rotate(&sealed, "--new-key-file next-key")?)?;
    let sealed = upgraded.locked(sealed.crash()?.snapshot_alone()?, SEALING)?;
    position(upgraded.unlock(&sealed, "next-key", "")?)?;
    assert!(is_trusted(&sealed, &ca)?);
    let attested = pin(&upgraded, &sealed)?;
    assert_eq!(fs::read(attested.path())?, fs::read(ca.path())?);
    Ok(())
}

#[test]
fn other_names_or_a_rotation_without_it_replace_it_for_good() -> Result<()> {
    let owner = Owner::new()?;
    let renamed = format!("{SEALING} --tls-name localhost");
    for (between, afterwards) in [(&renamed[..], &renamed[..]), ("", SEALING)] {
        let sealed = owner.unlocked(Disk::new()?, SEALING)?;
        let old = pin(&owner, &sealed)?;
        let sealed = owner.unlocked(sealed.crash()?, between)?;
        assert!(!is_trusted(&sealed, &old)?);
        let new = pin(&owner, &sealed)?;
        let mut key = "key";
        if between != afterwards {
            position(owner.rotate(&sealed, "--new-key-file next-key")?)?;
            key = "next-key";
        }
        let sealed = owner.locked(sealed.crash()?, afterwards)?;
        position(owner.unlock(&sealed, key, "")?)?;
        assert!(!is_trusted(&sealed, &old)?);
        assert_eq!(is_trusted(&sealed, &new)?, between == afterwards);
    }
    Ok(())
}

#[test]
fn each_session_is_attested_with_the_certificates_that_it_saw() -> Result<()> {
    let owner = Owner::new()?;
    let prove = |client: &mut Client| {
        let nonce = Nonce::fresh()?;
        let document = client.query(&[b"ATTEST", nonce.as_bytes()])?;
        let (verifier, now) = (owner.verifier()?, SystemTime::now());
        anyhow::Ok(verifier.verify_session(client.tls()?, &nonce, document.bytes()?, now)?)
    };
    let sealed = owner.unlocked(Disk::new()?, SEALING)?;
    let first = prove(&mut owner.tls_client(&sealed)?)?;
    let sealed = owner.locked(sealed.crash()?, SEALING)?;
    let early_pin = owner.attest(&sealed, "--write-ca ca.pem")?;
    assert!((early_pin.wait_for_success(PATIENCE)?).contains("may replace this CA"));
    let mut early = owner.tls_client(&sealed)?;
    position(owner.unlock(&sealed, "key", "")?)?;

    let (old, new) = (prove(&mut early)?, prove(&mut owner.tls_client(&sealed)?)?);
    assert!(old.ca != first.ca && new.ca == first.ca);
    assert!(old.boot_id == new.boot_id && new.boot_id != first.boot_id);
    early.check(&["SET", "still", "served"], OK)
}

#[tokio::test]
async fn the_library_tells_apart_two_boots_that_share_it() -> Result<()> {
    let owner = Owner::new()?;
    let first = owner.unlocked(Disk::new()?, SEALING)?;
    let second = owner.unlocked(first.disk.with_files(&first.disk.files()?)?, SEALING)?;
    let ca = |sealed| printed(owner.attest(sealed, "")?, "CA");
    assert_eq!(ca(&first)?, ca(&second)?);

    let relay = Relay::start(&first.address())?;
    let dialer = owner.dialer(relay.address())?;
    dialer.dial().await?;
    relay.redirect(&second.address());
    dialer.dial().await?;
    relay.redirect(&first.address());
    assert!(matches!(
        dialer.dial().await,
        Err(DialError::RetiredBoot { .. })
    ));
    Ok(())
}
