//! `deploy/vsockv-deploy`, against a mock `docker` and `nitro-cli`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, SHA384, digest};
use vsockv_tests::{PATIENCE, Process, Program, Server};

use crate::mocks::Mocks;
use crate::session::{connect, refuses};
use crate::source;

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

#[test]
fn passwords_are_long_private_and_go_nowhere() -> Result<()> {
    let mocks = Mocks::new()?;
    let trial = mocks.spawn("vsockv-deploy", &["trial", "my site"])?;
    trial.wait_for_log("is running")?;
    assert!(trial.terminate()?.success());

    let seen = trial.log()? + &mocks.read("calls")? + &mocks.read("my site/vsockv.eif")?;
    let files = ["my site/admin.password", "my site/app.password"];
    assert_ne!(mocks.read(files[0])?, mocks.read(files[1])?);
    for file in files {
        let password = mocks.read(file)?;
        assert_eq!(hex::decode(&password)?.len(), 32);
        assert_eq!(
            fs::metadata(mocks.path(file))?.permissions().mode() & 0o777,
            0o600
        );
        assert!(!seen.contains(&password) && seen.contains(&sha256(&password)));
    }
    Ok(())
}

#[test]
fn a_release_admits_its_credentials_and_nothing_else() -> Result<()> {
    let mocks = Mocks::new()?;
    mocks.deploy(&["credentials", "site"])?;
    mocks.deploy(&["image", "site"])?;
    mocks.deploy(&["eif", "release"])?;

    // The simulated attester plays the image that the mock measured.
    let pcr0 = digest(&SHA384, &fs::read(mocks.path("release/vsockv.eif"))?);
    fs::write(mocks.path("pcr0"), hex::encode(pcr0))?;
    let settings = mocks.path("built.conf").display().to_string();
    let attestation = format!("simulated:{}", mocks.path("").display());
    let mut flags = vec![&settings, "--attestation", &attestation];
    flags.extend(["--tls-required", "yes", "--user", "default", "off"]);
    let server = Server::start_with(&flags)?;

    let mut attest = Program::Cli.command()?;
    attest.args(["attest", "--upstream", &server.address().to_string()]);
    attest
        .arg("--policy")
        .arg(mocks.path("release/measurements.json"));
    Process::run(attest.arg("--root").arg(mocks.path("root.pem")), PATIENCE)?;

    let (admin, app) = (
        mocks.read("site/admin.password")?,
        mocks.read("site/app.password")?,
    );
    let hash = sha256(&admin);
    for (user, guess) in [
        ("default", ""),
        ("default", &admin),
        ("admin", ""),
        ("admin", &app),
        ("admin", &hash),
        ("admin", &format!("#{hash}")),
        ("app", &admin),
    ] {
        let mut session = connect(server.address())?;
        refuses(&mut session, &["AUTH", user, guess], "WRONGPASS")?;
        refuses(&mut session, &["GET", "key"], "NOAUTH")?;
    }
    let mut session = connect(server.address())?;
    session.check(&["AUTH", "app", &app], "+OK\r\n")?;
    session.check(&["SET", "key", "value"], "+OK\r\n")?;
    assert_eq!(
        session.info::<u32>("server", "process_id")?,
        server.process.id()
    );
    refuses(&mut session, &["FLUSHALL"], "NOPERM")?;
    refuses(&mut session, &["ACL", "SETUSER", "app", "+@all"], "NOPERM")?;
    session.check(&["AUTH", "admin", &admin], "+OK\r\n")?;
    session.check(&["FLUSHALL"], "+OK\r\n")
}

#[test]
fn nothing_is_overwritten() -> Result<()> {
    let mocks = Mocks::new()?;
    mocks.deploy(&["credentials", "site"])?;
    let password = mocks.read("site/app.password")?;
    mocks.refuses(&["credentials", "site"], "exists")?;
    mocks.refuses(&["password", "site/app.password"], "exists")?;
    assert_eq!(mocks.read("site/app.password")?, password);
    let log = mocks.deploy(&["password", "site/next.password"])?;
    assert!(log.ends_with(&format!(
        "#{}\n",
        sha256(&mocks.read("site/next.password")?)
    )));

    mocks.deploy(&["image", "site"])?;
    fs::write(mocks.path("fail-build-enclave"), "")?;
    mocks.refuses(&["eif", "release"], "no measured image")?;
    fs::remove_file(mocks.path("fail-build-enclave"))?;
    mocks.deploy(&["eif", "release"])?;
    mocks.refuses(&["eif", "release"], "exists")
}

#[test]
fn no_secret_reaches_the_build() -> Result<()> {
    let mocks = Mocks::new()?;
    let inside = source("server/site").display().to_string();
    mocks.refuses(&["credentials", &inside], "inside the build context")?;
    mocks.refuses(&["password", &inside], "inside the build context")?;
    mocks.refuses(&["image", "site"], "run `credentials` first")?;

    fs::create_dir(mocks.path("site"))?;
    for line in [
        "RequirePass x",
        "# requirepass x",
        "\u{feff}requirepass x",
        "port 1\rrequirepass x",
        "r\0e\0quirepass x",
        "user a on >x",
        "user a on \">x y\"",
        "user a <x",
    ] {
        fs::write(
            mocks.path("site/vsockv.conf"),
            format!("workers 2\n{line}\n"),
        )?;
        mocks.refuses(&["image", "site"], "vsockv.conf, line 2")?;
    }
    fs::write(mocks.path("site/vsockv.conf"), "Include *.conf")?;
    mocks.refuses(&["image", "site"], "no file to include")?;
    fs::write(mocks.path("site/vsockv.conf"), "")?;
    fs::write(
        mocks.path("site/client-ca.pem"),
        "-----BEGIN EC PRIVATE KEY-----",
    )?;
    mocks.refuses(&["image", "site"], "client-ca.pem, line 1")?;
    let certificate = "-----BEGIN CERTIFICATE-----\nAAAA";
    fs::write(mocks.path("site/client-ca.pem"), certificate)?;
    mocks.refuses(&["image", "site"], "would be unused")?;
    assert!(!mocks.path("calls").exists());

    fs::write(
        mocks.path("site/vsockv.conf"),
        "\u{feff}tls-ca-cert-file /client-ca.pem",
    )?;
    mocks.deploy(&["image", "site"])?;
    assert_eq!(mocks.read("built.pem")?, certificate);
    Ok(())
}

#[test]
fn the_roots_for_kms_reach_the_build() -> Result<()> {
    let mocks = Mocks::new()?;
    fs::create_dir(mocks.path("site"))?;
    fs::write(
        mocks.path("site/vsockv.conf"),
        "kms-ca-cert-file /kms-ca.pem",
    )?;
    mocks.refuses(&["image", "site"], "site/kms-ca.pem is missing")?;
    let certificate = "-----BEGIN CERTIFICATE-----\nAAAA";
    fs::write(mocks.path("site/kms-ca.pem"), certificate)?;
    mocks.deploy(&["image", "site"])?;
    assert_eq!(mocks.read("built-kms.pem")?, certificate);
    Ok(())
}

#[test]
fn a_slot_map_reaches_the_build_and_places_the_node() -> Result<()> {
    let mocks = Mocks::new()?;
    fs::create_dir(mocks.path("site"))?;
    let settings = "cluster-enabled yes\ncluster-map /slots.map\ncluster-myself b\n";
    fs::write(mocks.path("site/vsockv.conf"), settings)?;
    mocks.refuses(&["image", "site"], "site/slots.map is missing")?;
    let map = "# Two nodes\r\na localhost:7000 0-16000\r\nb localhost:7001 16001-16383\r\n";
    fs::write(mocks.path("site/slots.map"), map)?;
    mocks.deploy(&["image", "site"])?;

    let (built, map) = (mocks.path("built.conf"), mocks.path("built.map"));
    let flags = [
        built.display().to_string(),
        format!("--cluster-map={}", map.display()),
    ];
    let server = Server::start_with(&[&flags[0], &flags[1]])?;
    (server.client()?).check(&["GET", "foo"], "-MOVED 12182 localhost:7000\r\n")?;

    fs::write(mocks.path("site/vsockv.conf"), "cluster-enabled yes")?;
    mocks.refuses(&["image", "site"], "slots.map would be unused")
}
