//! `vsockv dev --nodes N`.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::cluster::Router;
use vsockv_tests::storage::{Disk, is_loaded};
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, Signal, ask, bulk, wait_until};

use crate::{OK, check_refused};

/// One for each of three nodes.
const KEYS: [&str; 3] = ["{this}", "{away}", "{that}"];

fn spawn(folder: &Path, flags: &str) -> Result<Process> {
    let mut command = Program::Cli.command()?;
    command.arg("dev").args(flags.split(' '));
    Process::spawn(command.env("TMPDIR", folder))
}

/// The addresses in the welcome, once each node has loaded its data.
fn nodes(dev: &Process) -> Result<Vec<Address>> {
    dev.wait_for_log("Ctrl-C stops it")?;
    let address = |line: String| -> Result<Address> {
        let address = line.split_whitespace().nth(2).context("no address")?;
        let address = format!("tcp:{address}").parse()?;
        wait_until("the node to serve", || {
            Ok(is_loaded(&mut Client::connect(&address)?).unwrap_or(false))
        })?;
        Ok(address)
    };
    dev.log_lines("   slots ")?
        .into_iter()
        .map(address)
        .collect()
}

fn stop(dev: &Process) -> Result<()> {
    dev.signal(Signal::INT)?;
    dev.wait_for_success(PATIENCE).map(drop)
}

#[test]
fn three_nodes_share_the_keys_and_stop_alone_or_together() -> Result<()> {
    let folder = TempDir::new()?;
    let dev = spawn(folder.path(), &format!("--nodes 3 --listen {ANY_PORT}"))?;
    let nodes = nodes(&dev)?;
    assert_eq!(nodes.len(), 3);
    let advice = format!("redis-cli -c -h 127.0.0.1 -p {} set", nodes[0].port()?);
    dev.wait_for_log(&advice)?;
    let mut router = Router::new(&nodes[0], None);
    (KEYS.iter()).try_for_each(|key| router.check(&["SET", key, key], OK))?;
    for node in &nodes {
        Client::connect(node)?.check(&["DBSIZE"], ":1\r\n")?;
    }

    let mut doomed = Client::connect(&nodes[2])?;
    doomed.send(&["SHUTDOWN"])?;
    doomed.expect_closed()?;
    drop(doomed);
    dev.wait_for_log("the shim has stopped")?;
    assert!(router.call(&["GET", KEYS[2]]).is_err());
    (KEYS[..2].iter()).try_for_each(|key| router.check(&["GET", key], bulk(key)))?;

    drop(router);
    stop(&dev)?;
    assert_eq!(folder.path().read_dir()?.count(), 0);
    Ok(())
}

#[test]
fn each_node_keeps_its_data_and_another_count_is_refused() -> Result<()> {
    let (folder, disk) = (TempDir::new()?, Disk::new()?);
    let (dir, key) = (disk.directory(), disk.seal_key());
    let stored = format!(
        "--listen {ANY_PORT} --dir {} --seal-key {key}",
        dir.display()
    );
    let start = |count: &str| spawn(folder.path(), &format!("{stored}{count}"));

    let dev = start(" --nodes 3")?;
    let mut router = Router::new(&nodes(&dev)?[0], None);
    (KEYS.iter()).try_for_each(|key| router.check(&["SET", key, key], OK))?;
    drop(router);
    stop(&dev)?;
    assert_eq!(disk.names()?, ["node-a", "node-b", "node-c"]);

    for other in [" --nodes 2", " --nodes 4", ""] {
        check_refused(&start(other)?, &["give --nodes 3"])?;
    }
    let dev = start(" --nodes 3")?;
    let mut router = Router::new(&nodes(&dev)?[0], None);
    (KEYS.iter()).try_for_each(|key| router.check(&["GET", key], bulk(key)))?;
    drop(router);
    stop(&dev)?;

    // A node that cannot load stops the others.
    for file in fs::read_dir(dir.join("node-b"))? {
        fs::write(file?.path(), "damaged")?;
    }
    check_refused(&start(" --nodes 3")?, &["vsockv: node b: "])
}

#[test]
fn a_lone_servers_data_is_not_passed_over() -> Result<()> {
    let (folder, disk) = (TempDir::new()?, Disk::new()?);
    fs::write(disk.directory().join("snapshot"), "")?;
    let (dir, key) = (disk.directory(), disk.seal_key());
    let flags = format!(
        "--nodes 2 --listen {ANY_PORT} --dir {} --seal-key {key}",
        dir.display()
    );
    check_refused(&spawn(folder.path(), &flags)?, &["leave out --nodes"])?;
    assert_eq!(disk.names()?, ["snapshot"]);
    Ok(())
}

#[test]
fn ports_go_upwards_and_a_taken_one_is_named() -> Result<()> {
    let folder = TempDir::new()?;
    // Another program may hold a neighbouring port, and then this starts again elsewhere.
    wait_until("two free ports in a row", || {
        let squatter = TcpListener::bind("127.0.0.1:0")?;
        let second = squatter.local_addr()?.port();
        let flags = format!("--nodes 2 --listen tcp:127.0.0.1:{}", second - 1);
        let refused = spawn(folder.path(), &flags)?;
        check_refused(&refused, &["--listen", "in use"])?;
        drop(squatter);
        let dev = spawn(folder.path(), &flags)?;
        let is_named = refused.log()?.contains(&format!("127.0.0.1:{second}"));
        let (true, Ok(nodes)) = (is_named, nodes(&dev)) else {
            return Ok(false);
        };
        assert_eq!([nodes[0].port()?, nodes[1].port()?], [second - 1, second]);
        let map = ask(&mut Client::connect(&nodes[1])?, "CLUSTER MAP")?;
        assert!(map.text()?.starts_with("b\n"));
        Ok(true)
    })
}

#[test]
fn an_address_that_suits_no_cluster_is_refused() -> Result<()> {
    let folder = TempDir::new()?;
    let unix = format!("--nodes 2 --listen unix:{}/sock", folder.path().display());
    for (flags, words) in [
        ("--nodes 0", &["--nodes", "1..=16"][..]),
        ("--nodes 17", &["--nodes", "1..=16"]),
        (&unix, &["TCP", "--listen"]),
        (
            "--nodes 2 --listen tcp:0.0.0.0:0",
            &["0.0.0.0", "127.0.0.1"],
        ),
        ("--nodes 3 --listen tcp:127.0.0.1:65534", &["last port"]),
    ] {
        check_refused(&spawn(folder.path(), flags)?, words)?;
    }
    assert_eq!(folder.path().read_dir()?.count(), 0);
    Ok(())
}
