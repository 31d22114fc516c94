//! Where the shim looks for AWS credentials, and where it does not.

use std::fs;

use anyhow::Result;
use vsockv_tests::kms::{Credentials, Metadata};
use vsockv_tests::{Process, Program, Server};

use crate::site::{PARENT, Site, check_waiting, loaded};

/// A shim in whose environment AWS's own tools would find credentials in three ways.
fn tempted_shim(site: &Site, server: &Server, imds: &Metadata, flags: &[&str]) -> Result<Process> {
    let Credentials {
        id, secret, token, ..
    } = site.kms.issue(PARENT);
    let mut shim = Program::Shim.command()?;
    shim.args(["--listen=tcp:127.0.0.1:0", &site.allowing_kms()]);
    shim.arg(format!("--upstream={}", server.address()));
    shim.arg("--dir").arg(site.disk.directory()).args(flags);
    shim.env("AWS_ACCESS_KEY_ID", id);
    shim.env("AWS_SECRET_ACCESS_KEY", secret);
    shim.env("AWS_SESSION_TOKEN", token);
    shim.env("AWS_SHARED_CREDENTIALS_FILE", site.credentials_file());
    let service = format!("http://{}", imds.endpoint());
    Process::spawn(shim.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", service))
}

#[test]
fn the_shim_looks_only_where_it_is_told() -> Result<()> {
    let (site, imds) = (Site::new()?, Metadata::start()?);
    imds.attach(site.kms.issue(PARENT));
    let server = site.start_server(&[])?;

    let shim = tempted_shim(&site, &server, &imds, &[])?;
    check_waiting(&server, "give the shim --aws-credentials SOURCE")?;
    drop(shim);
    let missing = format!("{}.missing", site.reading_credentials());
    let shim = tempted_shim(&site, &server, &imds, &[&missing])?;
    check_waiting(&server, "credentials.missing: No such file")?;
    drop(shim);
    assert_eq!(site.calls(), [""; 0]);

    let _shim = tempted_shim(&site, &server, &imds, &["--aws-credentials=env"])?;
    loaded(&server)?;
    assert_eq!(imds.connections(), 0);
    Ok(())
}

#[test]
fn the_metadata_service_is_asked_anew_until_its_credentials_work() -> Result<()> {
    let (site, imds) = (Site::new()?, Metadata::start()?);
    let server = site.start_server(&[])?;
    let source = format!("--aws-credentials=imds:{}", imds.endpoint());
    let _shim = site.start_shim(&server, &[&site.allowing_kms(), &source])?;
    check_waiting(&server, "status 404; check that the instance has a role")?;

    let expired = site.kms.issue(PARENT);
    for issued in &mut site.kms.state().credentials {
        issued.is_expired = true;
    }
    imds.attach(expired);
    check_waiting(&server, "renew the shim's AWS credentials")?;

    imds.attach(site.kms.issue(PARENT));
    loaded(&server).map(drop)
}

#[test]
fn a_wrong_secret_is_named_and_a_mended_file_is_read() -> Result<()> {
    let site = Site::new()?;
    let Credentials { id, secret, .. } = site.kms.issue(PARENT);
    // A user's long-term key has no token.
    for issued in &mut site.kms.state().credentials {
        issued.token.clear();
    }
    let profile = format!("[default]\naws_access_key_id = {id}\naws_secret_access_key = {secret}");
    fs::write(site.credentials_file(), format!("{profile}x"))?;
    let boot = site.boot(&[])?;
    check_waiting(&boot.server, "InvalidSignatureException")?;
    fs::write(site.credentials_file(), profile)?;
    loaded(&boot.server).map(drop)
}
