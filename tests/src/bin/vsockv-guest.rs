//! Runs a shell script in a throwaway guest.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use vsockv_tests::guest::{Guest, GuestConfig};
use vsockv_tests::{Program, process};

/// Tells a failure of the rig from one of the script, as `env` and `timeout` do.
const RIG_FAILED: u8 = 125;

/// Runs a shell script in an emulated Linux guest that has real AF_VSOCK, and no disk or network.
///
/// Exits with the script's status, or with 125 if the guest fails or the time runs out.
#[derive(Parser)]
#[command(name = "vsockv-guest")]
struct Options {
    /// Build vsockv's three programs and put them on the guest's PATH
    #[arg(long)]
    vsockv: bool,
    /// Put a file into the guest's /programs, which is on its PATH, with the libraries it loads
    #[arg(long, value_name = "FILE")]
    put: Vec<PathBuf>,
    /// Attach a virtio-vsock device, which the host dials as hybrid:SOCKET:PORT. Without one,
    /// both ends run in the guest and meet at vsock:1:PORT
    #[arg(long, value_name = "SOCKET")]
    device: Option<PathBuf>,
    /// The number of virtual CPUs
    #[arg(long, value_name = "N", default_value_t = GuestConfig::default().cpus)]
    cpus: u32,
    /// The size of the guest's memory
    #[arg(long, value_name = "MIB", default_value_t = GuestConfig::default().memory_mebibytes)]
    memory: u32,
    /// How long the script may run
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u64,
    /// The script, for BusyBox's shell
    script: String,
}

fn main() -> ExitCode {
    process::keep_logs_quiet();
    ExitCode::from(run(Options::parse()).unwrap_or_else(|error| {
        eprintln!("vsockv-guest: {error:#}");
        RIG_FAILED
    }))
}

fn run(options: Options) -> Result<u8> {
    let mut programs = options.put;
    if options.vsockv {
        for program in Program::ALL {
            programs.push(program.path()?);
        }
    }
    let guest = Guest::boot(&GuestConfig {
        programs,
        device_socket: options.device,
        cpus: options.cpus,
        memory_mebibytes: options.memory,
    })?;
    guest.stream(
        &options.script,
        Duration::from_secs(options.timeout),
        |text| {
            // A reader that has left, such as `head`, is no reason to stop the script.
            let _ = io::stdout().write_all(text.as_bytes());
        },
    )
}
