//! `vsockv-shim`: the program that runs on the enclave's parent.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand, value_parser};
use clap_complete::Shell;
use tracing::info;
use tracing::level_filters::LevelFilter;
use vsockv_link::log::{self, Log};
use vsockv_link::{Address, process};
use vsockv_shim::config::{CommonFlags, Config, RouteFlags};
use vsockv_shim::routes::Routes;
use vsockv_shim::{Shim, StopError, request_stop};

const USAGE: &str = "\
vsockv-shim [OPTIONS] --listen <ADDR> --upstream <ADDR>
       vsockv-shim --config <FILE> [--check]    (the file takes all other options)
       vsockv-shim <COMMAND>";

const MORE_HELP: &str = "\
An ADDR is vsock:[CID:]PORT, tcp:HOST:PORT, unix:PATH or, to connect only, hybrid:PATH:PORT.

Examples:
  vsockv-shim --listen tcp:127.0.0.1:6379 --upstream vsock:16:6379
  vsockv-shim --listen tcp:0.0.0.0:6379 --upstream vsock:16:6379 --links 8
  vsockv-shim --listen tcp:0.0.0.0:6379 --upstream vsock:16:6379 --metrics tcp:127.0.0.1:9379
  vsockv-shim --listen tcp:0.0.0.0:6379 --upstream vsock:16:6379 --dir /var/lib/vsockv
  vsockv-shim --config /etc/vsockv/shim.conf
  vsockv-shim stop --upstream vsock:16:6379
  vsockv-shim stop --config /etc/vsockv/shim.conf --route private";

/// The status of `stop` when trying again would not help.
const NOBODY_TO_ASK: u8 = 3;
/// For the last lines of a log that is written in the background.
const LOG_PATIENCE: Duration = Duration::from_secs(5);

/// Carries Redis clients to a vsockv server in 32 KiB batches.
#[derive(Parser)]
#[command(version, override_usage = USAGE, after_help = MORE_HELP)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(disable_help_subcommand = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    route: Option<RouteFlags>,
    #[command(flatten)]
    common: CommonFlags,
    /// Serve the routes of this file, which takes the place of all flags above
    #[arg(long, value_name = "FILE", conflicts_with_all = ["RouteFlags", "CommonFlags"])]
    config: Option<PathBuf>,
    /// Only read the file of --config, and print its routes
    #[arg(long, requires = "config", conflicts_with_all = ["RouteFlags", "CommonFlags"])]
    check: bool,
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
        #[arg(required_unless_present = "config", conflicts_with_all = ["config", "route"])]
        upstream: Option<Address>,
        /// A shim's file of routes, in place of --upstream
        #[arg(long, value_name = "FILE", requires = "route")]
        config: Option<PathBuf>,
        /// The route in that file whose server is to stop
        #[arg(long, value_name = "NAME", requires = "config")]
        route: Option<String>,
        /// How long to wait for its answer
        #[arg(long, value_name = "SECONDS", default_value_t = 300)]
        #[arg(value_parser = value_parser!(u32).range(1..))]
        timeout: u32,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let line = CommandLine::parse();
    let mut log = Log::new("shim", line.common.log_format);
    let outcome = match line {
        CommandLine {
            command: Some(command),
            ..
        } => return stop(command, log).await,
        CommandLine {
            config: Some(path),
            check,
            ..
        } => use_file(&path, check, &mut log).await,
        CommandLine {
            route: Some(route),
            common,
            ..
        } => run_one(route, common, log).await,
        CommandLine { completions, .. } => completions.map_or(Ok(()), print_completions),
    };
    log::flush(LOG_PATIENCE);
    let Err(cause) = outcome else {
        return ExitCode::SUCCESS;
    };
    log.last_words("vsockv-shim", &cause.to_string());
    ExitCode::FAILURE
}

async fn stop(command: Command, log: Log) -> ExitCode {
    let Command::Stop {
        upstream,
        config,
        route,
        timeout,
    } = command;
    let (path, route) = (config.unwrap_or_default(), route.unwrap_or_default());
    let upstream = match upstream.map_or_else(|| Config::upstream_of(&path, &route), Ok) {
        Ok(upstream) => upstream,
        Err(cause) => {
            log.last_words("vsockv-shim", &cause.to_string());
            return ExitCode::FAILURE;
        }
    };
    let Err(cause) = request_stop(&upstream, Duration::from_secs(timeout.into())).await else {
        let _ = writeln!(io::stdout(), "The server has stopped.");
        return ExitCode::SUCCESS;
    };
    log.last_words("vsockv-shim", &format!("{upstream}: {cause}"));
    match cause {
        StopError::NoServer(_) | StopError::NotOffered => NOBODY_TO_ASK.into(),
        _ => ExitCode::FAILURE,
    }
}

fn print_completions(shell: Shell) -> io::Result<()> {
    let (mut command, mut script) = (CommandLine::command(), Vec::new());
    clap_complete::generate(shell, &mut command, "vsockv-shim", &mut script);
    io::stdout().write_all(&script)
}

async fn run_one(route: RouteFlags, common: CommonFlags, log: Log) -> io::Result<()> {
    let (descriptors, stop) = set_up(&common, log)?;
    let mut options = route.into_options();
    options.metrics = common.metrics;
    let shim = Shim::bind(options)?;
    announce(descriptors);
    shim.run(stop).await;
    Ok(())
}

/// It changes `log` to the file's format.
async fn use_file(path: &Path, only_checks: bool, log: &mut Log) -> io::Result<()> {
    let config = Config::read(path)?;
    if only_checks {
        return write!(io::stdout(), "{config}");
    }
    *log = Log::new("shim", config.common.log_format);
    log::write_in_background()?;
    log::speak_for(None);
    let (descriptors, stop) = set_up(&config.common, *log)?;
    let routes = Routes::start(config, descriptors)?;
    routes.run(|| announce(descriptors), stop).await
}

/// Returns how many descriptors the process may open, and its signal to stop.
fn set_up(common: &CommonFlags, log: Log) -> io::Result<(u64, impl Future<Output = ()> + use<>)> {
    log.start(if common.verbose {
        LevelFilter::DEBUG
    } else {
        LevelFilter::INFO
    });
    let descriptors = process::raise_descriptor_limit();
    let stop = process::stop_signal()?;
    process::survive_file_size_limit()?;
    Ok((descriptors, stop))
}

fn announce(descriptors: u64) {
    let version = env!("CARGO_PKG_VERSION");
    info!("vsockv-shim {version} is ready; open files allowed: {descriptors}");
}
