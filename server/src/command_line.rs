//! `vsockv-server [redis.conf] [--DIRECTIVE VALUE...]...`, which is Redis's form: any directive is
//! a flag, and takes the words up to the next flag.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Parser;
use vsockv_server::{ConfigError, Settings};

const FILE_MAX_BYTES: u64 = 1024 * 1024;

const MORE_HELP: &str = "\
Common directives:
  --listen ADDR     where to listen; may be repeated. The default is vsock:6379 in a
                    Nitro Enclave, and tcp:127.0.0.1:6379 elsewhere
  --workers N       serving threads; the default is one for each processor
  --loglevel LEVEL  debug, verbose, notice, warning or nothing

An ADDR is vsock:[CID:]PORT, tcp:HOST:PORT or unix:PATH.

Examples:
  vsockv-server --listen vsock:6379
  vsockv-server redis.conf --listen unix:/run/vsockv.sock --maxclients 20000";

/// A Redis-compatible in-memory server that listens on AF_VSOCK.
#[derive(Parser)]
#[command(version, after_help = MORE_HELP)]
#[command(override_usage = "vsockv-server [redis.conf] [--listen ADDR]... [--DIRECTIVE VALUE]...")]
struct CommandLine {
    #[arg(allow_hyphen_values = true, hide = true)]
    words: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum UsageError {
    #[error("cannot read the configuration file {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0}: {1}")]
    File(PathBuf, ConfigError),
    #[error("'{0}' is not a flag; write --DIRECTIVE VALUE, with two dashes, after any file's name")]
    NotAFlag(String),
    #[error("{0}")]
    Flag(#[from] ConfigError),
}

/// The settings that the process's arguments ask for. It exits for `--help` and `--version`.
pub(crate) fn settings() -> Result<Settings, UsageError> {
    let words = CommandLine::parse().words;
    if words.iter().any(|word| word == "--help") {
        CommandLine::parse_from(["vsockv-server", "--help"]);
    }
    let mut settings = Settings::default();
    let mut flags = words.as_slice();
    if let [first, rest @ ..] = flags
        && !first.starts_with('-')
    {
        flags = rest;
        let path = Path::new(first);
        let text = read(path).map_err(|cause| UsageError::Unreadable(path.into(), cause))?;
        (settings.load(&text)).map_err(|cause| UsageError::File(path.into(), cause))?;
    }
    for flag in flags.chunk_by(|_, next| !next.starts_with("--")) {
        let not_a_flag = || UsageError::NotAFlag(flag[0].clone());
        let name = flag[0].strip_prefix("--").ok_or_else(not_a_flag)?;
        let (name, attached) = name
            .split_once('=')
            .map_or((name, None), |(n, v)| (n, Some(v)));
        let values = attached
            .into_iter()
            .chain(flag[1..].iter().map(String::as_str));
        settings.apply(name, &values.collect::<Vec<_>>())?;
    }
    Ok(settings)
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    File::open(path)?
        .take(FILE_MAX_BYTES + 1)
        .read_to_end(&mut text)?;
    if text.len() as u64 > FILE_MAX_BYTES {
        return Err(io::Error::other(
            "it is larger than 1 MiB, so it is hardly a redis.conf",
        ));
    }
    Ok(text)
}
