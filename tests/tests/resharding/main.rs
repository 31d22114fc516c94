//! The owner's side of a cluster, against the real programs with the simulated attester.

mod attesting;
mod content;
mod files;
mod interruptions;
mod losses;
mod moves;
mod refusals;

use std::fs;

use anyhow::{Context, Result, ensure};
use vsockv_tests::cluster::{Cluster, Layout, Node};
use vsockv_tests::storage::Files;
use vsockv_tests::{Address, PATIENCE, Process, Program, Relay};

const OK: &str = "+OK\r\n";
const STAGES: [&str; 3] = ["released", "switched", "settled"];

/// Nodes that all have one configuration, and wait to be placed.
fn unplaced(nodes: usize) -> Layout {
    Cluster::of(nodes).placed(0).attested()
}

/// Starts `vsockv` in the cluster's folder, with its image to trust.
fn run(cluster: &Cluster, words: &str) -> Result<Process> {
    let mut command = Program::Cli.command()?;
    command.current_dir(cluster.owner_file().parent().context("no folder")?);
    command.args(words.split_whitespace());
    command
        .arg("--root")
        .arg(cluster.simulation.path("root.pem"));
    command.arg("--policy").arg(cluster.simulation.path("pcr0"));
    Process::spawn(command.arg(format!("--timeout={}", PATIENCE.as_secs())))
}

fn attest(cluster: &Cluster, node: usize, flags: &str) -> Result<Process> {
    let upstream = cluster.nodes[node].address();
    run(cluster, &format!("attest --upstream {upstream} {flags}"))
}

/// Starts `vsockv cluster apply`.
fn apply(cluster: &Cluster, map: &str, flags: &str) -> Result<Process> {
    // A run that has not read its map yet must not get another's.
    let name = format!("{:x}.map", fastrand::u64(..));
    cluster.write(&name, map)?;
    run(
        cluster,
        &format!("cluster apply {name} --owner-file owner {flags}"),
    )
}

/// Gives these nodes even shares, in this order.
fn place(cluster: &Cluster, indices: &[usize]) -> Result<String> {
    check_done(
        apply(cluster, &cluster.map(indices), "--new")?,
        &["applied"],
    )
}

fn read(cluster: &Cluster, name: &str) -> Result<String> {
    Ok(fs::read_to_string(
        cluster.owner_file().with_file_name(name),
    )?)
}

/// Fails unless the command succeeds, with all these words. Gives its output.
fn check_done(command: Process, words: &[&str]) -> Result<String> {
    let output = command.wait_for_success(PATIENCE)?;
    let is_told = words.iter().all(|word| output.contains(word));
    ensure!(is_told, "expected {words:?} in {output}");
    Ok(output)
}

/// Fails unless the command does, with all these words.
fn check_refused(command: Process, words: &[&str]) -> Result<()> {
    let (status, output) = (command.wait_for_exit(PATIENCE)?, command.log()?);
    let is_told = words.iter().all(|word| output.contains(word));
    ensure!(
        status.code() == Some(1)
            && is_told
            && !output.contains("verified")
            && !output.contains("applied "),
        "expected a refusal with {words:?}, got {status} and {output}"
    );
    Ok(())
}

/// What `output` has after each `name` that starts a line.
fn printed<'a>(output: &'a str, name: &str) -> Vec<&'a str> {
    let values = output.lines().filter_map(|line| line.strip_prefix(name));
    values.map(str::trim).collect()
}

/// Prepares a move on one node, and takes these steps, as the tool would.
fn drive(node: &Node, [from, to]: [&str; 2], steps: &[&str]) -> Result<()> {
    let mut owner = node.claim()?;
    owner.check(&["CLUSTER", "PREPARE", &node.name, from, to], OK)?;
    (steps.iter()).try_for_each(|step| owner.check(&["CLUSTER", "STEP", step], OK))
}

fn host_and_port(address: &Address) -> String {
    address.to_string().replacen("tcp:", "", 1)
}

/// A relay in front of each node.
struct Relays(Vec<Relay>);

impl Relays {
    fn start(cluster: &Cluster) -> Result<Self> {
        let relays = cluster
            .nodes
            .iter()
            .map(|node| Relay::start(node.address()));
        Ok(Self(relays.collect::<Result<_>>()?))
    }

    /// Like [`Cluster::map`], with the addresses of the relays.
    fn map(&self, cluster: &Cluster, indices: &[usize]) -> String {
        let line = |(line, &index): (&str, &usize)| {
            let relay = host_and_port(self.0[index].address());
            line.replace(&cluster.nodes[index].host_and_port(), &relay) + "\n"
        };
        cluster
            .map(indices)
            .lines()
            .zip(indices)
            .map(line)
            .collect()
    }
}

/// Stops a node, and starts it on other files.
fn restart_on(node: &mut Node, files: &Files) -> Result<()> {
    // After an orderly stop its shim has nothing left to write.
    node.server.terminate()?;
    for name in node.disk.names()? {
        fs::remove_file(node.disk.directory().join(name))?;
    }
    for (name, content) in files {
        fs::write(node.disk.directory().join(name), content)?;
    }
    node.restart()
}

/// What a node has stored. It is restarted, so that no file changes while they are read.
fn files_of(node: &mut Node) -> Result<Files> {
    node.server.terminate()?;
    let files = node.disk.files()?;
    node.restart().map(|()| files)
}
