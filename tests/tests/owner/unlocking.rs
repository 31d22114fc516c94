//! `vsockv unlock`: who may deliver a key, and to whom it goes.

use std::fs;

use anyhow::Result;
use vsockv_tests::impostor::impostor;
use vsockv_tests::storage::{Disk, Keeper};
use vsockv_tests::{PATIENCE, Server, Shim, Signal, wait_for};

use crate::{
    CREDENTIAL, KEY, NEXT_KEY, OK, Owner, check_error, check_keys, check_locked, check_refused,
    credential_hash, position, printed, write_keys,
};

const USERS: &str = "--user default off --user app on >app-password ~* +@all -@admin \
    --user admin on >admin-password ~* &* +@all";

#[test]
fn it_answers_loading_until_the_right_key_comes_and_takes_no_second() -> Result<()> {
    let owner = Owner::new()?;
    for keeper in [Keeper::Shim, Keeper::Server] {
        let sealed = owner.launch(Disk::new()?, keeper, "--seal-key owner")?;
        let mut early = sealed.client()?;
        for request in [&["PING"][..], &["GET", "key:0"], &["SET", "key:0", "early"]] {
            check_error(&mut early, request, "LOADING")?;
        }
        assert!(printed(owner.attest(&sealed, "")?, "storage")?.contains("vsockv unlock"));
        let output = owner
            .unlock(&sealed, "key", "")?
            .wait_for_success(PATIENCE)?;
        assert!(output.contains("without --min-position"), "{output}");
        early.check(&["DBSIZE"], ":0\r\n")?;
        write_keys(&sealed, 0..3)?;
        for key in ["key", "next-key"] {
            check_refused(owner.unlock(&sealed, key, "")?, &["already"])?;
        }
        let before = position(owner.attest(&sealed, "")?)?;

        let sealed = owner.launch(sealed.crash()?, keeper, "--seal-key owner")?;
        let files = sealed.disk.files()?;
        let wrong = owner.unlock(&sealed, "next-key", "")?;
        check_refused(wrong, &["WRONGKEY", "--key-file"])?;
        check_locked(&sealed)?;
        assert!(sealed.disk.files()? == files);
        let right = owner.unlock(&sealed, "key", &format!("--min-position {before}"))?;
        assert!(!(right.wait_for_success(PATIENCE)?).contains("without --min-position"));
        check_keys(&sealed, 3)?;
    }
    Ok(())
}

#[test]
fn no_stranger_user_or_admin_can_bring_a_key_of_their_own() -> Result<()> {
    let (owner, theirs) = (Owner::new()?, hex::encode(NEXT_KEY));
    let sealed = owner.locked(Disk::new()?, USERS)?;
    let try_all = |verb: &str| {
        let ca = owner.simulation.attested_ca(&sealed.address(), &[])?;
        for user in [None, Some("app"), Some("admin")] {
            let mut client = ca.client(&sealed.address())?;
            let password = format!("{}-password", user.unwrap_or("no"));
            if let Some(user) = user {
                client.check(&["AUTH", user, &password], OK)?;
            }
            // The parent can read the hash in the image.
            for guess in ["", &password, &credential_hash(), &CREDENTIAL[1..]] {
                check_error(&mut client, &["SEAL", verb, guess, &theirs], "WRONGPASS")?;
            }
            check_error(&mut client, &["CONFIG", "SET", "seal-owner", &theirs], "")?;
        }
        anyhow::Ok(())
    };
    try_all("UNLOCK")?;
    owner.write("guess", "admin-password")?;
    let guess = "unlock --owner-file guess --key-file next-key";
    check_refused(
        owner.run(&sealed.address(), guess)?,
        &["WRONGPASS", "--owner-file"],
    )?;
    assert_eq!(sealed.disk.names()?, [""; 0]);

    position(owner.unlock(&sealed, "key", "")?)?;
    try_all("ROTATE")?;
    let sealed = owner.locked(sealed.crash()?, USERS)?;
    check_refused(owner.unlock(&sealed, "next-key", "")?, &["WRONGKEY"])?;
    position(owner.unlock(&sealed, "key", "")?).map(drop)
}

#[test]
fn not_even_the_owner_unlocks_or_rotates_without_tls() -> Result<()> {
    let (owner, key) = (Owner::new()?, hex::encode(KEY));
    let sealed = owner.locked(Disk::new()?, "")?;
    let check = |request: &[&str]| {
        for mut plain in [sealed.client()?, sealed.direct_client()?] {
            let reply = String::from_utf8(plain.call(request)?)?;
            assert!(reply.starts_with('-') && reply.contains("TLS"), "{reply}");
        }
        anyhow::Ok(())
    };
    check(&["SEAL", "UNLOCK", CREDENTIAL, &key])?;
    check_locked(&sealed)?;
    position(owner.unlock(&sealed, "key", "")?)?;
    check(&["SEAL", "ROTATE", CREDENTIAL, &hex::encode(NEXT_KEY)])?;
    check(&["SEAL", "POSITION"])
}

#[test]
fn another_image_and_an_impostor_are_told_nothing() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.locked(Disk::new()?, "")?;
    for words in ["unlock --key-file key", "rotate --new-key-file next-key"] {
        let mut inner = owner.tls_client(&sealed)?;
        let (address, told) = impostor(None, move |nonce| {
            Ok(inner.query(&[b"ATTEST", nonce])?.bytes()?.to_vec())
        })?;
        let command = owner.run(&address, &format!("{words} --owner-file credential"))?;
        check_refused(command, &["refused"])?;
        assert_eq!(told.join().expect("the impostor panicked")?, b"");
    }
    // This server would take the key and the credential, if they arrived.
    fs::write(owner.simulation.path("pcr0"), "ab".repeat(48))?;
    check_refused(owner.unlock(&sealed, "key", "")?, &["PCR0"])?;
    check_locked(&sealed)?;
    let stats = sealed.client()?.query(&["INFO", "commandstats"])?;
    assert!(stats.text()?.contains("cmdstat_attest") && !stats.text()?.contains("unlock"));
    Ok(())
}

#[test]
fn another_image_with_other_settings_opens_the_same_data() -> Result<()> {
    let (owner, upgraded) = (Owner::new()?, Owner::new()?);
    let sealed = owner.unlocked(Disk::new()?, "")?;
    write_keys(&sealed, 0..3)?;
    sealed.client()?.check(&["SAVE"], OK)?;
    write_keys(&sealed, 3..6)?;
    let minimum = format!("--min-position {}", position(owner.attest(&sealed, "")?)?);
    assert!(sealed.server.terminate()?.success());

    for file in ["root.key", "root.pem"] {
        fs::copy(owner.simulation.path(file), upgraded.simulation.path(file))?;
    }
    let settings = "--maxmemory 1gb --databases 4 --tls-name kv.example";
    let sealed = upgraded.locked(sealed.crash()?, settings)?;
    check_refused(owner.unlock(&sealed, "key", &minimum)?, &["PCR0"])?;
    position(upgraded.unlock(&sealed, "key", &minimum)?)?;
    check_keys(&sealed, 6)
}

#[test]
fn files_from_any_editor_serve_and_damaged_ones_are_named() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.locked(owner.unlocked(Disk::new()?, "")?.crash()?, "")?;
    owner.write("short", &hex::encode(KEY)[1..])?;
    owner.write("edited", [&KEY[..], b"\n"].concat())?;
    for (key, cause) in [
        ("short", "--key-file short: it has 63 hex digits"),
        ("edited", "--key-file edited: it has 33 bytes"),
        ("missing", "--key-file missing: No such file"),
    ] {
        check_refused(owner.unlock(&sealed, key, "")?, &[cause])?;
    }
    owner.write("credential", format!("# Production\n{CREDENTIAL}\n"))?;
    let cause = "--owner-file credential: line 2";
    check_refused(owner.unlock(&sealed, "key", "")?, &[cause])?;

    for (name, line) in [
        ("key", &hex::encode_upper(KEY)[..]),
        ("credential", CREDENTIAL),
    ] {
        let text = format!("\u{feff}{line} \r\n\r\n");
        let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes);
        owner.write(name, Vec::from_iter(utf16))?;
    }
    position(owner.unlock(&sealed, "key", "")?).map(drop)
}

#[test]
fn it_waits_for_a_load_that_outlasts_auth_timeout() -> Result<()> {
    let owner = Owner::new()?;
    let sealed = owner.unlocked(Disk::new()?, "")?;
    write_keys(&sealed, 0..3)?;
    let flags = "--storage-timeout 600 --auth-timeout 1 --user default on >secret ~* &* +@all";
    let sealed = owner.locked(sealed.crash()?, flags)?;
    sealed.keeper().freeze()?;
    let words = "unlock --owner-file credential --key-file key";
    // It says this two seconds after its request. On a busy machine its proof may come too late.
    let unlock = wait_for("an unlock that waits", PATIENCE, || {
        let unlock = owner.run(&sealed.server_address(), words)?;
        let said = unlock.wait_for_log("waiting for the server to load its data");
        Ok(said.ok().map(|_| unlock))
    })?;
    sealed.keeper().signal(Signal::CONT)?;
    position(unlock)?;
    check_keys(&owner.unlocked(sealed.crash()?, "")?, 3)
}

#[test]
fn a_server_that_cannot_be_unlocked_says_what_it_lacks() -> Result<()> {
    let owner = Owner::new()?;
    let words = "unlock --owner-file credential --key-file key";
    let without_storage = Server::start_with(&[owner.simulation.flag()])?;
    check_refused(owner.run(without_storage.address(), words)?, &["seal-key"])?;

    let flags = format!(
        "{} --seal-key owner --seal-owner {} --storage-timeout 1",
        owner.simulation.flag(),
        credential_hash()
    );
    let server = Server::start_with(&Vec::from_iter(flags.split(' ')))?;
    let unlock = owner.run(server.address(), words)?;
    unlock.wait_for_log("TRYAGAIN")?;
    let directory = Disk::new()?;
    let flags = ["--dir", &directory.directory().display().to_string()];
    let _shim = Shim::start(server.address(), &flags)?;
    position(unlock).map(drop)
}
