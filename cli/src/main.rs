//! `vsockv`: the data owner's tool.

mod attest;
mod cluster;
mod dev;
mod exchange;
mod files;
mod login;
mod moving;
mod owner;
mod report;
mod trust;
mod tunnel;
mod upstream;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use tracing::level_filters::LevelFilter;
use vsockv_link::log::{Format, Log};
use vsockv_link::process;

use self::moving::{export, import};

#[global_allocator]
static ALLOCATOR: vsockv_server::Allocator = vsockv_server::Allocator;

const MORE_HELP: &str = "\
Examples:
  vsockv dev
  vsockv attest --upstream tcp:parent:6379 --pcr0 HEX --write-ca ca.pem
  vsockv tunnel --listen tcp:127.0.0.1:6379 --upstream tcp:parent:6379 --pcr0 HEX
  vsockv unlock --upstream tcp:parent:6379 --pcr0 HEX --key-file seal.key --owner-file owner.secret
  vsockv cluster apply cluster.map --pcr0 HEX --owner-file owner.secret
  vsockv verify document.cbor --pcr0 HEX";

const DEV_HELP: &str = "\
Examples:
  vsockv dev
  vsockv dev --nodes 3
  vsockv dev --listen unix:/tmp/vsockv.sock
  vsockv dev --dir data --seal-key file:seal.key";

const VERIFY_HELP: &str = "\
Examples:
  vsockv verify document.cbor --pcr0 HEX
  vsockv verify - --policy measurements.json --at 1767225600 <document.b64";

const ATTEST_HELP: &str = "\
Examples:
  vsockv attest --upstream tcp:parent:6379 --pcr0 HEX --write-ca ca.pem
  vsockv attest --upstream tcp:127.0.0.1:6379 --policy DIR/pcr0 --root DIR/root.pem
  vsockv attest --upstream tcp:parent:6379 --pcr0 HEX --min-position \"$(cat position)\"
  vsockv attest --upstream tcp:parent:7000 --pcr0 HEX --map cluster.map --write-ca bundle.pem

The second checks a server that runs with --attestation simulated:DIR. The third also checks
that its stored data is no older than a position which was printed earlier. Given any node of a
cluster, as in the last, it checks all of them.";

const CLUSTER_HELP: &str = "\
Examples:
  vsockv cluster plan a=parent:7000 b=parent:7001 >cluster.map
  vsockv cluster apply cluster.map --pcr0 HEX --owner-file owner.secret --password-file password
  vsockv cluster show --upstream tcp:parent:7000 --pcr0 HEX";

/// The command-line tool of vsockv, a Redis-compatible server for AWS Nitro Enclaves.
#[derive(Parser)]
#[command(version, after_help = MORE_HELP)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print a script that completes this program's commands and flags
    #[arg(long, value_name = "SHELL", required = true)]
    completions: Option<Shell>,
}

#[derive(Subcommand)]
enum Command {
    /// Run a server and a shim on this machine, joined by a Unix socket
    #[command(after_help = DEV_HELP)]
    Dev(dev::Flags),
    /// Check a saved attestation document
    #[command(after_help = VERIFY_HELP)]
    Verify(verify::Flags),
    /// Check that a live server's TLS ends in an enclave that you trust
    #[command(after_help = ATTEST_HELP)]
    Attest(attest::Flags),
    /// Serve plain RESP here, and carry it to a server inside attested TLS
    #[command(after_help = tunnel::HELP)]
    Tunnel(tunnel::Flags),
    /// Give a waiting server the key of its data, inside attested TLS
    #[command(after_help = owner::UNLOCK_HELP)]
    Unlock(owner::Unlock),
    /// Have a server store its data under a new key
    #[command(after_help = owner::ROTATE_HELP)]
    Rotate(owner::Rotate),
    /// Load an RDB file or a running Redis into a server, inside attested TLS
    #[command(after_help = import::HELP)]
    Import(import::Flags),
    /// Save a server's data as an RDB file, inside attested TLS
    #[command(after_help = export::HELP)]
    Export(export::Flags),
    /// Make a cluster, change its nodes, or show its slot map
    #[command(subcommand)]
    #[command(after_help = CLUSTER_HELP)]
    Cluster(cluster::Command),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let line = CommandLine::parse();
    let log = match &line.command {
        Some(Command::Tunnel(flags)) => Log::new("tunnel", flags.log_format),
        _ => Log::new("vsockv", Format::Text),
    };
    let outcome = match line.command {
        Some(command) => run(command, log).await,
        None => line.completions.map_or(Ok(()), print_completions),
    };
    let Err(cause) = outcome else {
        return ExitCode::SUCCESS;
    };
    log.last_words("vsockv", &format!("{cause:#}"));
    ExitCode::FAILURE
}

fn print_completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "vsockv", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

async fn run(command: Command, log: Log) -> anyhow::Result<()> {
    log.start(LevelFilter::INFO);
    process::raise_descriptor_limit();
    match command {
        Command::Dev(flags) => dev::run(flags, process::stop_signal()?).await,
        Command::Verify(flags) => verify::run(&flags),
        Command::Attest(flags) => attest::run(&flags).await,
        Command::Tunnel(flags) => tunnel::run(flags, process::stop_signal()?).await,
        Command::Unlock(flags) => owner::unlock(&flags, process::stop_signal()?).await,
        Command::Import(flags) => import::run(&flags).await,
        Command::Export(flags) => export::run(&flags, process::stop_signal()?).await,
        Command::Cluster(command) => cluster::run(&command).await,
        Command::Rotate(flags) => owner::rotate(&flags, process::stop_signal()?).await,
    }
}
