//! A KMS that is busy, wrong or not KMS, and settings that cannot work.

use anyhow::{Context, Result};
use vsockv_tests::kms::Mishap::{
    HungUp, Internal, OtherKey, Plaintext, ShortKey, Throttled, Unavailable,
};
use vsockv_tests::shim::{RoutedShim, ShimRoute};
use vsockv_tests::tls::Authority;
use vsockv_tests::{PATIENCE, Process, Program};

use crate::site::{Site, check_waiting, loaded};

#[test]
fn throttling_and_faults_pass() -> Result<()> {
    let site = Site::new()?;
    (site.kms.state().mishaps).extend([Throttled, Internal, Unavailable, HungUp, Throttled]);
    let boot = site.boot(&[])?;
    loaded(&boot.server)?;
    // One call gives up after four retries, and the server then begins another.
    assert_eq!(
        boot.server
            .process
            .log_lines("trying GenerateDataKey again")?
            .len(),
        4
    );
    for cause in [
        "Rate exceeded",
        "KMSInternalException",
        "status 503",
        "has failed",
    ] {
        boot.server.process.wait_for_log(cause)?;
    }
    let calls = site.calls();
    assert_eq!((calls.len(), &calls[5][..]), (6, "GenerateDataKey OK"));
    Ok(())
}

#[test]
fn a_reply_that_is_not_as_asked_is_refused() -> Result<()> {
    let site = Site::new()?;
    for (mishap, cause) in [
        (Plaintext, "it holds a Plaintext"),
        (OtherKey, "it is about another key"),
        (ShortKey, "holds no 256-bit key"),
    ] {
        site.kms.state().mishaps.push_back(mishap);
        site.check_refusal(&[], cause)?;
    }
    Ok(())
}

#[test]
fn a_missing_or_disabled_key_is_named() -> Result<()> {
    let site = Site::new()?;
    site.check_refusal(
        &["--seal-key", &format!("kms:{}0", site.arn)],
        "NotFoundException",
    )?;
    for key in site.kms.state().service.keys.values_mut() {
        key.is_enabled = false;
    }
    site.check_refusal(&[], "enable the key")
}

#[test]
fn a_host_under_another_ca_is_told_nothing() -> Result<()> {
    let (site, other) = (Site::new()?, Authority::new()?);
    let roots = other.ca.path().to_str().context("a path")?;
    site.check_refusal(
        &["--kms-ca-cert-file", roots],
        "has not proved that it is KMS",
    )?;
    assert_eq!(site.calls(), [""; 0]);
    Ok(())
}

#[test]
fn the_shim_dials_only_what_is_on_its_list() -> Result<()> {
    let site = Site::new()?;
    let by_name = site.kms.endpoint().replace("127.0.0.1", "LocalHost");
    let remedy = format!("give the shim --allow-egress {}", by_name.to_lowercase());
    let server = site.start_server(&["--kms-endpoint", &by_name])?;
    let credentials = site.reading_credentials();

    // The same place under another name, and the same name with another port.
    let near = [
        &credentials,
        &site.allowing_kms(),
        "--allow-egress=localhost:1",
    ];
    let shim = site.start_shim(&server, &near)?;
    check_waiting(&server, &remedy)?;
    shim.process.wait_for_log(&remedy)?;
    assert_eq!(site.calls(), [""; 0]);
    drop(shim);

    let _shim = site.start_shim(&server, &[&credentials, "--allow-egress", &by_name])?;
    loaded(&server).map(drop)
}

#[test]
fn a_route_has_neither_the_egress_nor_the_credentials_of_another() -> Result<()> {
    let (site, folder) = (Site::new()?, tempfile::TempDir::new()?);
    let egress = format!("allow-egress {}", site.kms.endpoint());
    let credentials = format!("aws-credentials file:{}", site.credentials_file().display());
    let (mut servers, mut routes) = (Vec::new(), Vec::new());
    for (name, lines) in [
        ("both", vec![&egress, &credentials]),
        ("no-egress", vec![&credentials]),
        ("no-credentials", vec![&egress]),
    ] {
        let server = site.start_server(&[])?;
        let directory = format!("dir {}", folder.path().join(name).display());
        let route = ShimRoute::new(name, server.address()).with(directory);
        routes.push(lines.into_iter().fold(route, ShimRoute::with));
        servers.push(server);
    }
    let shim = RoutedShim::start(&[], &routes)?;
    loaded(&servers[0])?;
    check_waiting(&servers[1], "is not on the allow-list")?;
    check_waiting(&servers[2], "there are no AWS credentials")?;
    let refusal = "route no-egress: cannot serve the server's request for egress";
    shim.process.wait_for_log(refusal).map(drop)
}

#[test]
fn settings_that_cannot_work_stop_the_start() -> Result<()> {
    let site = Site::new()?;
    let alias = format!("kms:{}", site.arn.replace("key/", "alias/"));
    let not_pem = site.credentials_file().display().to_string();
    for (flags, cause) in [
        (
            ["--seal-key", &alias],
            "an alias can be pointed at another key",
        ),
        (["--attestation", "off"], "attest"),
        (["--kms-ca-cert-file", ""], "needs a kms-ca-cert-file"),
        (["--kms-ca-cert-file", &not_pem], "no -----BEGIN line"),
        (["--kms-endpoint", "https://localhost"], "with no scheme"),
        (["--kms-context", "${x}"], "letters, digits"),
    ] {
        let mut command = Program::Server.command()?;
        command.args(["--listen", "tcp:127.0.0.1:0"]);
        let server = Process::spawn(command.args(site.server_flags(&flags)))?;
        assert!(!server.wait_for_exit(PATIENCE)?.success());
        server.wait_for_log(cause)?;
    }
    Ok(())
}

#[test]
fn a_running_server_cannot_be_pointed_elsewhere() -> Result<()> {
    let site = Site::new()?;
    let boot = site.boot(&[])?;
    let mut client = loaded(&boot.server)?;
    for name in ["kms-endpoint", "kms-ca-cert-file", "kms-context"] {
        let reply = String::from_utf8(client.call(&["CONFIG", "SET", name, "localhost"])?)?;
        assert!(reply.contains("immutable"), "{reply}");
    }
    Ok(())
}
