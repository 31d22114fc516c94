//! `vsockv-shim`: the program that runs on the enclave's parent.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand, value_parser};
use clap_complete::Shell;
use tracing::info;
use tracing::level_filters::LevelFilter;
use vsockv_link::log::{Format, Log};
use vsockv_link::{Address, process};
use vsockv_shim::egress::{CredentialSource, Destination};
use vsockv_shim::{Options, Shim, StopError, request_stop};

const MORE_HELP: &str = "\
An ADDR is vsock:[CID:]PORT, tcp:HOST:PORT, unix:PATH or, to connect only, hybrid:PATH:PORT.

Examples:
  vsockv-shim --listen tcp:127.0.0.1:6379 --upstream vsock:16:6379
  vsockv-shim --listen tcp:0.0.0.0:6379 --upstream vsock:16:6379 --links 8
  vsockv-shim --listen tcp:0.0.0.0:6379 --upstream vsock:16:6379 --metrics tcp:127.0.0.1:9379
  vsockv-shim --listen tcp:0.0.0.0:6379 --upstream vsock:16:6379 --dir /var/lib/vsockv
  vsockv-shim stop --upstream vsock:16:6379";

/// The status of `stop` when trying again would not help.
const NOBODY_TO_ASK: u8 = 3;

/// Carries Redis clients to a vsockv server in 32 KiB batches.
#[derive(Parser)]
#[command(version, after_help = MORE_HELP)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(disable_help_subcommand = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Option<Flags>,
    /// Print a script that completes this program's flags
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<Shell>,
}

#[derive(Subcommand)]
enum Command {
    /// Asks the server to save and stop, and succeeds once it has
    Stop {
        /// Where the server listens
        #[arg(long, value_name = "ADDR", value_parser = Address::to_connect_to)]
        upstream: Address,
        /// How long to wait for its answer
        #[arg(long, value_name = "SECONDS", default_value_t = 300)]
        #[arg(value_parser = value_parser!(u32).range(1..))]
        timeout: u32,
    },
}

#[derive(Args)]
struct Flags {
    /// Where clients connect
    #[arg(long, value_name = "ADDR", value_parser = Address::to_listen_on)]
    listen: Address,
    /// Where the server listens
    #[arg(long, value_name = "ADDR", value_parser = Address::to_connect_to)]
    upstream: Address,
    /// Where to keep the server's sealed files
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The least number of links; there is always one for each of the server's workers
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    links: Option<u16>,
    /// The silence after which a link is closed [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(3..))]
    link_timeout: Option<u32>,
    /// How long to wait for replies to be delivered after SIGTERM [default: 10]
    #[arg(long, value_name = "SECONDS")]
    shutdown_timeout: Option<u32>,
    /// The most clients at once [default: 16384]
    #[arg(long, value_name = "N")]
    max_clients: Option<NonZero<usize>>,
    /// The most replies that may wait for all clients together [default: 256]
    #[arg(long, value_name = "MIB")]
    max_reply_memory: Option<NonZero<usize>>,
    /// Where to serve /metrics, /ready and /live over HTTP
    #[arg(long, value_name = "ADDR", value_parser = Address::to_listen_on)]
    metrics: Option<Address>,
    /// Let the server connect to this host, such as that of KMS; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    allow_egress: Vec<Destination>,
    /// Give the server AWS credentials, from imds[:HOST:PORT], file:PATH or env
    #[arg(long, value_name = "SOURCE")]
    aws_credentials: Option<CredentialSource>,
    /// The form of the log: text or json
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// Also log why single clients were lost
    #[arg(long)]
    verbose: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let CommandLine {
        command,
        flags,
        completions,
    } = CommandLine::parse();
    if let Some(Command::Stop { upstream, timeout }) = command {
        return stop(&upstream, seconds(timeout)).await;
    }
    let format = flags.as_ref().map_or(Format::Text, |f| f.log_format);
    let log = Log::new("shim", format);
    let outcome = match flags {
        Some(flags) => run(flags, log).await,
        None => completions.map_or(Ok(()), print_completions),
    };
    let Err(cause) = outcome else {
        return ExitCode::SUCCESS;
    };
    log.last_words("vsockv-shim", &cause.to_string());
    ExitCode::FAILURE
}

async fn stop(upstream: &Address, patience: Duration) -> ExitCode {
    let Err(cause) = request_stop(upstream, patience).await else {
        let _ = writeln!(io::stdout(), "The server has stopped.");
        return ExitCode::SUCCESS;
    };
    Log::new("shim", Format::Text).last_words("vsockv-shim", &cause.to_string());
    match cause {
        StopError::NoServer(_) | StopError::NotOffered => NOBODY_TO_ASK.into(),
        _ => ExitCode::FAILURE,
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

fn print_completions(shell: Shell) -> io::Result<()> {
    let (mut command, mut script) = (CommandLine::command(), Vec::new());
    clap_complete::generate(shell, &mut command, "vsockv-shim", &mut script);
    io::stdout().write_all(&script)
}

async fn run(flags: Flags, log: Log) -> io::Result<()> {
    log.start(if flags.verbose {
        LevelFilter::DEBUG
    } else {
        LevelFilter::INFO
    });
    let descriptors = process::raise_descriptor_limit();
    let stop = process::stop_signal()?;
    process::survive_file_size_limit()?;
    let mut options = Options::new(flags.listen, flags.upstream);
    options.links = flags.links.unwrap_or(options.links);
    options.link_timeout = flags.link_timeout.map_or(options.link_timeout, seconds);
    options.shutdown_timeout = flags
        .shutdown_timeout
        .map_or(options.shutdown_timeout, seconds);
    options.max_clients = flags.max_clients.map_or(options.max_clients, NonZero::get);
    options.max_reply_bytes = (flags.max_reply_memory).map_or(options.max_reply_bytes, |mib| {
        mib.get().saturating_mul(1 << 20)
    });
    options.metrics = flags.metrics;
    options.egress.allowed = flags.allow_egress;
    options.egress.credentials = flags.aws_credentials;
    options.directory = flags.dir;
    let shim = Shim::bind(options)?;
    let version = env!("CARGO_PKG_VERSION");
    info!("vsockv-shim {version} is ready; open files allowed: {descriptors}");
    shim.run(stop).await;
    Ok(())
}
