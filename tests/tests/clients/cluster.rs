//! Cluster clients on three nodes behind one shim: plain, and on the bundle of `vsockv attest`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use vsockv_tests::cluster::{Cluster, apply, start_peers};
use vsockv_tests::{PATIENCE, PeerKind, Process};

use crate::{TIMEOUT, go, node, python, run, wait_for_pass};

const OK: &str = "+OK\r\n";
/// The sealed identity keeps the bundle valid through a node's restart.
const TLS_ALONE: [&str; 2] = ["--tls-required=yes", "--seal-tls-identity=yes"];

fn start_plain() -> Result<Cluster> {
    Cluster::of(3).behind_one_shim().start()
}

/// The fourth node waits for a place.
fn start_with_tls() -> Result<Cluster> {
    let layout = Cluster::of(4).placed(3).sealed().attested();
    layout.behind_one_shim().flags(&TLS_ALONE).start()
}

/// The CAs that attesting these nodes gives, in one file.
fn bundle(cluster: &Cluster, indices: &[usize]) -> Result<PathBuf> {
    let mut bundle = Vec::new();
    for &index in indices {
        let address = cluster.nodes[index].address();
        bundle.extend(fs::read(
            cluster.simulation.attested_ca(address, &[])?.path(),
        )?);
    }
    cluster.write("bundle.pem", bundle)
}

/// Runs a program's checks, and on its cues kills a node, restarts it, and adds another.
fn run_with_cues(mut program: Command) -> Result<()> {
    let mut cluster = start_with_tls()?;
    // Clients must trust a node before it joins.
    program.env("VSOCKV_CA", bundle(&cluster, &[0, 3])?);
    let port = cluster.nodes[0].address().port()?.to_string();
    let program = Process::spawn(program.env("VSOCKV_CUES", "yes").arg(port))?;
    for action in ["kill", "restart", "grow"] {
        program.wait_for_log_lines(&format!("cue: {action}"), 1, TIMEOUT)?;
        match action {
            "kill" => drop(cluster.nodes[2].server.kill()?),
            "restart" => cluster.nodes[2].restart()?,
            _ => {
                let map = cluster.write("four.map", cluster.map(&[0, 1, 2, 3]))?;
                apply(&map, &cluster.owner_file(), &cluster.simulation)?;
            }
        }
        (cluster.nodes[0].tls_client()?).check(&["SET", "{this}done", action], OK)?;
    }
    wait_for_pass(&program)
}

fn redis_py() -> Result<Command> {
    python("check_cluster.py")
}

fn ioredis() -> Result<Command> {
    node("check-cluster.js")
}

fn go_redis() -> Result<Command> {
    let mut program = go()?;
    program.arg("-cluster");
    Ok(program)
}

/// Makes two tests of each program.
macro_rules! tests {
    ($($name:ident)*) => {$(
        mod $name {
            use super::*;

            #[test]
            #[ignore = "needs what tests/clients/install installs"]
            fn plain() -> Result<()> {
                run($name()?, start_plain()?.nodes[0].address())
            }

            #[test]
            #[ignore = "needs what tests/clients/install installs"]
            fn with_tls_through_an_outage_and_a_move() -> Result<()> {
                run_with_cues($name()?)
            }
        }
    )*};
}

tests!(redis_py ioredis go_redis);

/// A failure here is a fault of the program.
#[test]
#[ignore = "needs Redis 7.4, and what tests/clients/install installs"]
fn all_on_redis() -> Result<()> {
    let peers = start_peers(PeerKind::Redis74, 3)?;
    let mut programs = [redis_py, ioredis, go_redis].into_iter();
    programs.try_for_each(|program| run(program()?, peers[0].address()))
}

fn redis_tool(name: &str, ca: Option<&Path>, arguments: &str) -> Result<String> {
    let mut command = Command::new(PeerKind::Redis.tool(name)?);
    if let Some(ca) = ca {
        command.args(["--tls", "--cacert"]).arg(ca);
    }
    Process::run(command.args(arguments.split(' ')), PATIENCE)
}

fn check_redis_tools(cluster: &Cluster, ca: Option<&Path>) -> Result<()> {
    let port = cluster.nodes[0].address().port()?;
    let cli = |words: &str| redis_tool("redis-cli", ca, &format!("-c -p {port} {words}"));
    for tag in ["{this}", "{away}", "{that}"] {
        assert_eq!(cli(&format!("MSET {tag}a 1 {tag}b 2"))?, "OK\n");
        assert_eq!(cli(&format!("MGET {tag}a {tag}b"))?, "1\n2\n");
    }
    let report = cli(&format!("--cluster check 127.0.0.1:{port}"))?;
    for verdict in [
        "6 keys in 3 masters",
        "All nodes agree",
        "All 16384 slots covered",
    ] {
        ensure!(report.contains(verdict), "{report}");
    }
    let load = format!("--cluster -p {port} --csv -c 6 -n 300 -t set,get");
    let report = redis_tool("redis-benchmark", ca, &load)?;
    ensure!(report.contains("\"GET\""), "{report}");

    cluster.nodes[2].server.kill()?;
    assert!(cli("GET {that}a").is_err());
    assert_eq!(cli("GET {away}a")?, "1\n");
    Ok(())
}

#[test]
#[ignore = "needs Redis 8.8's tools"]
fn redis_tools_plain() -> Result<()> {
    check_redis_tools(&start_plain()?, None)
}

#[test]
#[ignore = "needs Redis 8.8's tools"]
fn redis_tools_with_tls() -> Result<()> {
    let cluster = start_with_tls()?;
    let ca = bundle(&cluster, &[0])?;
    // The bundle is of the cluster's nodes, and not of every server with their image.
    let outsider = format!("-p {} PING", cluster.nodes[3].address().port()?);
    let refusal = redis_tool("redis-cli", Some(&ca), &outsider).expect_err("it is trusted");
    assert!(refusal.to_string().contains("certificate verify failed"));
    check_redis_tools(&cluster, Some(&ca))
}
