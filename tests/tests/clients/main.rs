//! Runs the programs in `tests/clients/`, which use real client libraries and frameworks.
//!
//! Each takes a port and checks its own results. It runs on vsockv through the shim, and on
//! Redis 7.4, where a failure is a fault of the program.

mod cluster;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use vsockv_tests::programs::{find_tool, target_folder};
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Peer, PeerKind, Process, Stack, Tunnel};

/// Longer than the programs' own deadlines, so that a stuck one ends its children itself.
const TIMEOUT: Duration = Duration::from_secs(300);
const PASSED: &str = "All checks passed.";
/// This shortens a first build. `tests/clients/lint` has it too, so that they share Go's cache.
const GO_UNOPTIMISED: &str = "-gcflags=all=-N -l -dwarf=false";
const INSTALL: &str = "run tests/clients/install";

fn folder(language: &str) -> Result<PathBuf> {
    let rig = env::var_os("CARGO_MANIFEST_DIR").context("run this suite with `cargo test`")?;
    Ok(Path::new(&rig).join("clients").join(language))
}

fn installed(path: PathBuf) -> Result<PathBuf> {
    ensure!(path.exists(), "{} is missing: {INSTALL}", path.display());
    Ok(path)
}

fn python(program: &str) -> Result<Command> {
    let folder = folder("python")?;
    let mut command = Command::new(installed(folder.join(".venv/bin/python"))?);
    command.arg(folder.join(program));
    Ok(command)
}

fn node(program: &str) -> Result<Command> {
    let folder = folder("node")?;
    let mut command = Command::new(find_tool("node", "install Node.js 20 or later")?);
    installed(folder.join("node_modules"))?;
    command.arg(folder.join(program));
    Ok(command)
}

/// The program is built first, since killing `go run` would leave it running.
fn go() -> Result<Command> {
    static BUILT: LazyLock<Result<PathBuf>> = LazyLock::new(|| {
        let program = target_folder()?.join("check-go-redis");
        let mut build = Command::new(find_tool("go", "install Go 1.26 or later")?);
        build.current_dir(folder("go")?);
        build.args(["build", GO_UNOPTIMISED, "-o"]);
        Process::run(build.arg(&program), TIMEOUT)?;
        Ok(program)
    });
    let program = BUILT.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    Ok(Command::new(program))
}

fn run(mut program: Command, server: &Address) -> Result<()> {
    wait_for_pass(&Process::spawn(program.arg(server.port()?.to_string()))?)
}

fn wait_for_pass(process: &Process) -> Result<()> {
    let status = process.wait_for_exit(TIMEOUT)?;
    // The whole log, since a traceback pushes the name of the check out of its tail.
    let log = process.log()?;
    ensure!(status.success() && log.contains(PASSED), "{status}:\n{log}");
    Ok(())
}

/// Makes two tests of each program.
macro_rules! tests {
    ($($name:ident: $program:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            #[ignore = "needs what tests/clients/install installs"]
            fn on_vsockv() -> Result<()> {
                run($program?, Stack::start()?.address())
            }

            #[test]
            #[ignore = "needs Redis 7.4, and what tests/clients/install installs"]
            fn on_redis() -> Result<()> {
                run($program?, Peer::start(PeerKind::Redis74)?.address())
            }
        }
    )*};
}

tests! {
    bullmq: node("check-bullmq.js"),
    celery: python("check_celery.py"),
    go_redis: go(),
    ioredis: node("check-ioredis.js"),
    node_redis: node("check-node-redis.js"),
    redis_py: python("check_redis_py.py"),
    rq: python("check_rq.py"),
}

#[test]
#[ignore = "needs what tests/clients/install installs"]
fn bullmq_through_a_tunnel() -> Result<()> {
    let program = node("check-bullmq.js")?;
    let simulation = Simulation::new()?;
    let stack = Stack::start_with(&[simulation.flag(), "--tls-required", "yes"], &[])?;
    let tunnel = Tunnel::start(stack.address(), &simulation, &[])?;
    tunnel.wait_for_sessions(stack.server.workers()?)?;
    run(program, tunnel.address())
}
