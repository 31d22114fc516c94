//! `vsockv export`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use vsockv_tests::{PATIENCE, PeerKind, Process, Signal, ask, wait_until};

use crate::content::{ensure_same, everything};
use crate::syncing::{ask_for_file, read_mark, store_large};
use crate::{Enclave, OK, PEERS, peer_loading, run_all, samples};

#[test]
fn a_private_file_takes_everything_to_another_server() -> Result<()> {
    let (from, to) = (
        Enclave::start(&["--requirepass=secret"])?,
        Enclave::start(&[])?,
    );
    let (mut client, file) = (from.client()?, to.path("dump.rdb"));
    client.check(&["AUTH", "secret"], OK)?;
    samples::fill_all(&mut client)?;
    fs::write(from.path("password"), "secret\n")?;
    fs::write(&file, "older")?;
    let export = format!("export {}", file.display());
    from.refuses(&export, &["NOAUTH", "--password-file"])?;
    let summary = from.run(&format!("{export} --password-file password"))?;
    assert!(
        summary.contains("verified") && !summary.contains('\r'),
        "{summary}"
    );
    assert_eq!(file.metadata()?.permissions().mode() & 0o777, 0o600);
    to.run("import dump.rdb")?;
    ensure_same(&everything(&mut to.client()?)?, &everything(&mut client)?)
}

#[test]
#[ignore = "needs Redis 7.4, Redis 8.8 and Valkey 9.1"]
fn each_peer_loads_the_file_for_it_and_all_load_one_without_disputed_values() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let (mut client, file) = (enclave.client()?, enclave.path("dump.rdb"));
    samples::fill_all(&mut client)?;
    run_all(
        &mut client,
        &format!("XADD disputed * f {}", "x".repeat(16_378)),
    )?;
    let check = |kind: PeerKind, expected: &_| {
        ensure_same(
            &everything(&mut peer_loading(kind, &file)?.client()?)?,
            expected,
        )
    };
    let expected = everything(&mut client)?;
    for (kind, flags) in PEERS
        .into_iter()
        .zip(["", " --for redis-8.8", " --for valkey-9"])
    {
        enclave.run(&format!("export dump.rdb{flags}"))?;
        check(kind, &expected)?;
    }
    run_all(&mut client, "DEL disputed expiring-small expiring-large")?;
    enclave.run("export dump.rdb")?;
    let expected = everything(&mut client)?;
    PEERS
        .into_iter()
        .try_for_each(|kind| check(kind, &expected))
}

#[test]
fn one_that_is_interrupted_or_cut_off_leaves_the_old_file_and_nothing_else() -> Result<()> {
    let enclave = Enclave::start(&[])?;
    let (mut blocker, mut observer) = (enclave.client()?, enclave.client()?);
    fs::write(enclave.path("dump.rdb"), "older")?;
    store_large(&mut blocker)?;
    run_all(
        &mut blocker,
        "ACL SETUSER slow on nopass +@all\nAUTH slow x",
    )?;
    ask_for_file(&mut blocker)?;
    read_mark(&mut blocker)?;
    for (calls, is_interrupted) in [(2, true), (3, false)] {
        let export = Process::spawn(&mut enclave.command("export dump.rdb")?)?;
        wait_until("its SYNC", || {
            let counts = ask(&mut observer, "INFO commandstats")?;
            Ok(counts
                .text()?
                .contains(&format!("cmdstat_sync:calls={calls},")))
        })?;
        match is_interrupted {
            true => export.signal(Signal::INT)?,
            false => run_all(&mut observer, "CLIENT KILL USER default")?,
        }
        assert_eq!(export.wait_for_exit(PATIENCE)?.code(), Some(1));
        assert!(export.log()?.contains("cannot export"), "{}", export.log()?);
        assert_eq!(fs::read(enclave.path("dump.rdb"))?, b"older");
        assert_eq!(fs::read_dir(enclave.folder.path())?.count(), 1);
    }
    Ok(())
}
