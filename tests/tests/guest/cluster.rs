//! Two device guests behind one shim, as two enclaves on a parent.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vsockv_tests::cluster::{Router, share, slot_of};
use vsockv_tests::guest::{Daemon, GUEST_PATIENCE, Guest, quote};
use vsockv_tests::shim::{RoutedShim, ShimRoute};
use vsockv_tests::storage::is_loaded;
use vsockv_tests::tls::{Simulation, unproved_client};
use vsockv_tests::{Address, Server, bulk, wait_for};

use crate::{VSOCK_PORT, boot_with_device};

const NAMES: [&str; 2] = ["a", "b"];
const FLAGS: &str = "--workers 1 --cluster-enabled yes --cluster-map /image/slots.map \
    --attestation simulated:/image --tls-required yes --seal-key file:/image/key --seal-tls-identity yes \
    --appendonly yes --appendfsync always";

/// Each guest gets the same files.
fn boot(socket: &Path, simulation: &Simulation) -> Result<Guest> {
    let guest = boot_with_device(socket)?;
    let mut script = format!(
        "umask 077; mkdir /image; echo {} >/image/key",
        "5a".repeat(32)
    );
    for name in ["root.key", "root.pem", "pcr0", "slots.map"] {
        let text = fs::read_to_string(simulation.path(name))?.replace('\r', "");
        script += &format!("; printf %s {} >/image/{name}", quote(&text));
    }
    guest.run(&script)?;
    Ok(guest)
}

fn start_node<'a>(guest: &'a Guest, name: &str) -> Result<Daemon<'a>> {
    let place = format!("--listen vsock:{VSOCK_PORT} --cluster-myself {name}");
    guest.spawn(&format!("vsockv-server {place} {FLAGS}"))
}

fn wait_for_service(address: &Address, server: &Daemon<'_>) -> Result<()> {
    wait_for("the node to serve", GUEST_PATIENCE, || {
        let answer = unproved_client(address).and_then(|mut client| is_loaded(&mut client));
        Ok(answer.unwrap_or(false).then_some(()))
    })
    .with_context(|| server.describe())
}

#[test]
#[ignore = "needs QEMU, BusyBox and vhost-device-vsock"]
fn two_guests_form_a_cluster_behind_one_shim() -> Result<()> {
    let (folder, simulation) = (TempDir::new()?, Simulation::new()?);
    // A server on the host makes the simulated root and image.
    Server::start_with(&[simulation.flag()])?;
    let path = |name: &str, suffix: &str| folder.path().join(format!("{name}.{suffix}"));
    let routes = NAMES.map(|name| {
        let route = ShimRoute::new(name, Address::Hybrid(path(name, "sock"), VSOCK_PORT));
        route.with(format!("dir {}", path(name, "data").display()))
    });
    let shim = RoutedShim::start(&[], &routes)?;
    let (a, b) = (shim.address("a")?, shim.address("b")?);
    let (map, low, high) = (simulation.path("slots.map"), a.port()?, b.port()?);
    let text = format!("a 127.0.0.1:{low} 0-8191\nb 127.0.0.1:{high} 8192-16383\n");
    fs::write(&map, text)?;
    let first = boot(&path("a", "sock"), &simulation)?;
    let survivor = start_node(&first, "a")?;
    let second = boot(&path("b", "sock"), &simulation)?;
    let victim = start_node(&second, "b")?;
    wait_for_service(a, &survivor)?;
    wait_for_service(b, &victim)?;

    let bundle = simulation.attested_ca(a, &["--map", &map.display().to_string()])?;
    let mut router = Router::new(a, Some(bundle.config(None)?));

    let keys = Vec::from_iter((0..20).map(|number| format!("key:{number}")));
    // More than one write of a link carries.
    let value = |key: &str| key.repeat(8000);
    (keys.iter()).try_for_each(|key| router.check(&["SET", key, &value(key)], "+OK\r\n"))?;
    let is_kept = |key: &&String| share(0, 2).contains(&slot_of(key));
    let (kept, lost): (Vec<_>, Vec<_>) = keys.iter().partition(is_kept);
    for (address, own) in [(a, &kept), (b, &lost)] {
        assert!(!own.is_empty());
        (bundle.client(address)?).check(&["DBSIZE"], format!(":{}\r\n", own.len()))?;
    }

    victim.stop("KILL")?;
    assert!(router.call(&["GET", lost[0]]).is_err());
    (kept.iter()).try_for_each(|key| router.check(&["GET", key], bulk(value(key))))?;
    wait_for_service(b, &start_node(&second, "b")?)?;
    (keys.iter()).try_for_each(|key| router.check(&["GET", key], bulk(value(key))))
}
