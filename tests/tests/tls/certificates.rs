//! The server's certificates, and those of its clients.

use std::fs;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use vsockv_tests::tls::{Authority, Issued, Pinned, Simulation};
use vsockv_tests::{Address, Client, Server, Stack, bulk};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::{Attested, OK, PONG, refusal, text};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn chain(server: &Attested) -> Result<Vec<Certificate>> {
    let mut client = server.client()?;
    let chain = client.tls()?.peer_certificates().context("no chain")?;
    Ok(chain
        .iter()
        .map(|der| Certificate::from_der(der))
        .collect::<Result<_, _>>()?)
}

fn whoami(ca: &Pinned, address: &Address, own: Option<&Issued>) -> Result<Vec<u8>> {
    Client::connect_tls(address, ca.config(own)?, "localhost")?.call(&["ACL", "WHOAMI"])
}

#[test]
fn both_are_backdated_and_long_lived_and_each_boot_names_its_own_ca() -> Result<()> {
    let (first, second) = (
        chain(&Attested::start(&[])?)?,
        chain(&Attested::start(&[])?)?,
    );
    assert_eq!(first.len(), 2);
    for certificate in &first {
        let validity = certificate.tbs_certificate().validity();
        let age = validity.not_before.to_system_time().elapsed()?;
        assert!((DAY..DAY + DAY / 24).contains(&age), "{age:?}");
        assert!(validity.not_after.to_system_time() > SystemTime::now() + DAY * 3650);
    }
    let ca_name = |chain: &[Certificate]| chain[1].tbs_certificate().subject().to_string();
    assert_ne!(ca_name(&first), ca_name(&second));
    Ok(())
}

#[test]
fn given_names_replace_the_default_ones() -> Result<()> {
    let server = Attested::start(&["--tls-name", "cache.example", "--tls-name", "10.1.2.3"])?;
    let connect = |name| Client::connect_tls(server.stack.address(), server.ca.config(None)?, name);
    connect("cache.example")?.check(&["PING"], PONG)?;
    connect("10.1.2.3")?.check(&["PING"], PONG)?;
    assert!(connect("localhost").is_err() && connect("127.0.0.1").is_err());
    Ok(())
}

#[test]
fn a_wrong_name_or_ca_file_stops_the_start_with_its_remedy() -> Result<()> {
    let broken = tempfile::NamedTempFile::new()?;
    fs::write(
        &broken,
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    )?;
    for (flag, value, remedy) in [
        ("--tls-name", "cache.example:6379", "without a port"),
        (
            "--tls-ca-cert-file",
            &text(broken.path()),
            "CA certificates, in PEM",
        ),
        ("--tls-ca-cert-file", "/dev/null", "CA certificates, in PEM"),
        ("--tls-ca-cert-file", "/no/such/file", "No such file"),
    ] {
        let error = Server::start_with(&[flag, value]).unwrap_err();
        assert!(format!("{error:#}").contains(remedy), "{error:#}");
    }
    Ok(())
}

#[test]
fn required_certificates_keep_out_everyone_else() -> Result<()> {
    let (authority, simulation) = (Authority::new()?, Simulation::new()?);
    let ca_file = text(authority.ca.path());
    let flags = [simulation.flag(), "--tls-ca-cert-file", &ca_file];
    let stack = Stack::start_with(&flags, &[])?;
    assert!(refusal(&simulation, stack.address(), &[])?.contains("give --cert and --key"));

    assert!(
        stack
            .client()?
            .call(&["PING"])?
            .starts_with(b"-ERR this server accepts only TLS")
    );

    let (member, stranger) = (authority.issue("app")?, Authority::new()?.issue("app")?);
    let (cert, key) = (text(member.certificate.path()), text(member.key.path()));
    let ca = simulation.attested_ca(stack.address(), &["--cert", &cert, "--key", &key])?;
    assert_eq!(
        whoami(&ca, stack.address(), Some(&member))?,
        bulk("default")
    );
    for own in [None, Some(&stranger)] {
        let error = whoami(&ca, stack.address(), own).unwrap_err();
        assert!(format!("{error:#}").contains("fatal alert"), "{error:#}");
    }
    Ok(())
}

#[test]
fn names_that_log_in_rule_out_an_open_user() -> Result<()> {
    let authority = Authority::new()?;
    let ca_file = text(authority.ca.path());
    let flags = [
        "--tls-ca-cert-file",
        &ca_file,
        "--tls-auth-clients-user",
        "CN",
    ];
    let error = Server::start_with(&flags).unwrap_err();
    assert!(
        format!("{error:#}").contains("say `user default off`"),
        "{error:#}"
    );
    Ok(())
}

#[test]
fn a_common_name_logs_in_as_its_user_only_while_that_is_enabled() -> Result<()> {
    let authority = Authority::new()?;
    let flags = format!(
        "--tls-ca-cert-file {} --tls-auth-clients optional --tls-auth-clients-user CN \
         --requirepass secret --user app on +acl",
        authority.ca.path().display()
    );
    let server = Attested::start(&flags.split_whitespace().collect::<Vec<_>>())?;
    let whoami = |own: Option<&Issued>| whoami(&server.ca, server.stack.address(), own);
    let app = authority.issue("app")?;
    assert_eq!(whoami(Some(&app))?, bulk("app"));
    for own in [None, Some(&authority.issue("nobody")?)] {
        assert!(whoami(own)?.starts_with(b"-NOAUTH"));
    }
    let mut owner = server.client()?;
    owner.check(&["AUTH", "secret"], OK)?;
    assert!(
        owner
            .call(&["ACL", "SETUSER", "default", "nopass"])?
            .starts_with(b"-ERR")
    );
    owner.check(&["ACL", "SETUSER", "app", "off"], OK)?;
    assert!(whoami(Some(&app))?.starts_with(b"-NOAUTH"));
    Ok(())
}
