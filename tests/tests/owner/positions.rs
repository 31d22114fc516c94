//! `--min-position`: every history but the true one is refused, wherever it is demanded.

use anyhow::{Result, ensure};
use vsockv_client::dial::{DialError, Dialer};
use vsockv_tests::storage::{Disk, Files, Sealed, wait_for_save};
use vsockv_tests::{PATIENCE, Relay, Server, Tunnel, ask, wait_until};

use crate::{OK, Owner, check_keys, check_locked, check_refused, position, write_keys};

const LACKS: &str = "lacks the minimum position";

/// A store's files at two times, and its position at the later one, when it has six keys.
struct History {
    older: Files,
    newest: Files,
    position: String,
}

impl History {
    fn new(owner: &Owner) -> Result<Self> {
        let sealed = owner.unlocked(Disk::new()?, "")?;
        write_keys(&sealed, 0..3)?;
        let older = sealed.disk.files()?;
        write_keys(&sealed, 3..6)?;
        Ok(Self {
            older,
            position: position(owner.attest(&sealed, "")?)?,
            newest: sealed.crash()?.files()?,
        })
    }
}

fn holding(files: &Files) -> Result<Disk> {
    Disk::new()?.with_files(files)
}

fn sequence(position: &str) -> Result<u64> {
    Ok(position.split(':').nth(1).unwrap_or_default().parse()?)
}

fn tunnel(owner: &Owner, sealed: &Sealed, minimum: &str) -> Result<Tunnel> {
    let flags = ["--min-position", minimum];
    Tunnel::start(&sealed.address(), &owner.simulation, &flags)
}

/// Waits until a client that writes is told `cause`, and fails if it is ever served.
fn check_tunnel_refuses(tunnel: &Tunnel, cause: &str) -> Result<()> {
    tunnel.process.wait_for_log(cause)?;
    wait_until("the tunnel's refusal", || {
        let reply = tunnel.client()?.call(&["SET", "planted", "planted"]);
        let reply = String::from_utf8(reply.unwrap_or_default())?;
        ensure!(reply != OK, "the tunnel has forwarded it");
        Ok(reply.starts_with("-ERR vsockv tunnel has no attested") && reply.contains(cause))
    })
}

fn check_tunnel_serves(tunnel: &Tunnel, keys: usize) -> Result<()> {
    wait_until("the tunnel to serve", || {
        let reply = tunnel.client()?.call(&["DBSIZE"]).unwrap_or_default();
        Ok(reply == format!(":{keys}\r\n").as_bytes())
    })
}

/// Offers `files` to an owner who demands `minimum`, and then to one who has not asked at unlock.
fn check_all_refuse(owner: &Owner, files: &Files, minimum: &str) -> Result<()> {
    let sealed = owner.locked(holding(files)?, "")?;
    let flag = format!("--min-position {minimum}");
    let unlock = owner.unlock(&sealed, "key", &flag)?;
    check_refused(unlock, &["ROLLBACK", "restore the right files"])?;
    check_locked(&sealed)?;
    assert!(sealed.disk.files()? == *files);

    position(owner.unlock(&sealed, "key", "")?)?;
    let writing = format!("{flag} --write-ca ca.pem --write-document document");
    check_refused(owner.attest(&sealed, &writing)?, &[LACKS])?;
    assert!(
        !["ca.pem", "document"]
            .iter()
            .any(|name| owner.folder.path().join(name).exists())
    );
    let rotate = owner.rotate(&sealed, &format!("{flag} --new-key-file next-key"))?;
    check_refused(rotate, &[LACKS])?;
    check_tunnel_refuses(&tunnel(owner, &sealed, minimum)?, LACKS)?;
    sealed.client()?.check(&["EXISTS", "planted"], ":0\r\n")
}

#[test]
fn older_files_and_no_files_are_refused() -> Result<()> {
    let owner = Owner::new()?;
    let history = History::new(&owner)?;
    check_all_refuse(&owner, &history.older, &history.position)?;
    check_all_refuse(&owner, &Files::new(), &history.position)
}

#[test]
fn another_store_with_the_same_key_and_the_same_writes_is_refused() -> Result<()> {
    let owner = Owner::new()?;
    let (ours, other) = (History::new(&owner)?, History::new(&owner)?);
    check_all_refuse(&owner, &other.newest, &ours.position)
}

#[test]
fn a_fork_that_has_run_past_the_sequence_number_is_refused_also_after_a_rewrite() -> Result<()> {
    let owner = Owner::new()?;
    let history = History::new(&owner)?;
    let fork = owner.unlocked(holding(&history.older)?, "")?;
    write_keys(&fork, 100..110)?;
    assert!(sequence(&position(owner.attest(&fork, "")?)?)? > sequence(&history.position)?);
    check_all_refuse(&owner, &fork.disk.files()?, &history.position)?;
    fork.client()?.check(&["SAVE"], OK)?;
    check_all_refuse(&owner, &fork.crash()?.files()?, &history.position)
}

#[test]
fn the_true_history_keeps_every_position_through_rewrites_and_restarts() -> Result<()> {
    let owner = Owner::new()?;
    let (mut sealed, mut positions) = (owner.unlocked(Disk::new()?, "")?, Vec::new());
    for (round, rewrite) in ["PING", "BGREWRITEAOF", "BGSAVE", "PING"]
        .iter()
        .enumerate()
    {
        write_keys(&sealed, 2 * round..2 * round + 1)?;
        positions.push(position(owner.attest(&sealed, "")?)?);
        write_keys(&sealed, 2 * round + 1..2 * round + 2)?;
        let mut client = sealed.client()?;
        ask(&mut client, rewrite)?.text()?;
        wait_for_save(&mut client)?;
        sealed = owner.locked(sealed.crash()?, "")?;
        let minimum = format!("--min-position {}", positions[round / 2]);
        positions.push(position(owner.unlock(&sealed, "key", &minimum)?)?);
    }
    for minimum in &positions {
        position(owner.attest(&sealed, &format!("--min-position {minimum}"))?)?;
    }
    check_tunnel_serves(&tunnel(&owner, &sealed, &positions[0])?, 8)?;
    check_keys(&sealed, 8)
}

#[test]
fn a_tunnel_checks_again_at_each_restart_and_waits_for_the_unlock() -> Result<()> {
    let owner = Owner::new()?;
    let history = History::new(&owner)?;
    let sealed = owner.unlocked(holding(&history.newest)?, "")?;
    let (relay, flags) = (
        Relay::start(&sealed.address())?,
        ["--min-position", &history.position],
    );
    let tunnel = Tunnel::start(relay.address(), &owner.simulation, &flags)?;
    check_tunnel_serves(&tunnel, 6)?;

    let stale = owner.unlocked(holding(&history.older)?, "")?;
    relay.redirect(&stale.address());
    let disk = sealed.crash()?;
    check_tunnel_refuses(&tunnel, LACKS)?;
    check_keys(&stale, 3)?;

    let sealed = owner.locked(disk, "")?;
    relay.redirect(&sealed.address());
    let attest = owner.attest(&sealed, &flags.join(" "))?;
    check_tunnel_refuses(&tunnel, "waits to be unlocked")?;
    check_refused(attest, &["waits to be unlocked"])?;
    position(owner.unlock(&sealed, "key", "")?)?;
    check_tunnel_serves(&tunnel, 6)
}

#[test]
fn a_server_without_storage_passes_only_where_no_position_is_demanded() -> Result<()> {
    let owner = Owner::new()?;
    let server = Server::start_with(&[owner.simulation.flag()])?;
    let output = (owner.run(server.address(), "attest")?).wait_for_success(PATIENCE)?;
    assert!(!output.contains("position"), "{output}");
    let demanding = format!("attest --min-position {0}:1:{0}{0}", "ab".repeat(16));
    check_refused(owner.run(server.address(), &demanding)?, &["seal-key"])?;
    for malformed in ["attest --min-position=", "attest --min-position=1:2"] {
        let attest = owner.run(server.address(), malformed)?;
        assert_eq!(attest.wait_for_exit(PATIENCE)?.code(), Some(2));
    }
    Ok(())
}

#[tokio::test]
async fn a_stale_copy_gets_no_password_from_the_library_and_retires_no_boot() -> Result<()> {
    let owner = Owner::new()?;
    let history = History::new(&owner)?;
    let sealed = owner.unlocked(holding(&history.newest)?, "--requirepass secret")?;
    let stale = owner.unlocked(holding(&history.older)?, "")?;
    let relay = Relay::start(&sealed.address())?;
    let dialer = (owner.dialer(relay.address())?).with_min_position(&history.position);
    let builder = vsockv_client::Client::builder(dialer).response_timeout(PATIENCE);
    let mut client = builder.password("secret").connect().await?;

    relay.redirect(&stale.address());
    let refusal = client.dedicated().await.expect_err("it is stale");
    assert!(matches!(
        DialError::behind(&refusal),
        Some(DialError::Rollback(_))
    ));
    let stats = stale.client()?.query(&["INFO", "commandstats"])?;
    assert!(stats.text()?.contains("cmdstat_attest") && !stats.text()?.contains("auth"));
    let keys: usize = redis::cmd("DBSIZE").query_async(&mut client).await?;
    assert_eq!(keys, 6);

    let plain = Dialer::plain(sealed.address().to_string().parse()?);
    let dialed = plain.with_min_position(&history.position).dial().await;
    assert!(matches!(dialed, Err(DialError::NoPosition(_))));
    Ok(())
}
