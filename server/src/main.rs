//! `vsockv-server`: the program that runs inside the enclave.

mod allocator;
mod command_line;

use std::error::Error;
use std::process::ExitCode;

use tracing::level_filters::LevelFilter;
use tracing::{error, info};
use vsockv_link::process;
use vsockv_server::{LogLevel, Server};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(cause) = run().await else {
        return ExitCode::SUCCESS;
    };
    eprintln!("vsockv-server: {cause}");
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn Error>> {
    let settings = command_line::settings()?;
    process::log_to_stderr(match settings.log_level {
        LogLevel::Debug | LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    });
    // A panic's message may quote a key or a value, so only its place is logged.
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(place) => error!("a fault in vsockv at {place} ended a connection; please report it"),
        None => error!("a fault in vsockv ended a connection; please report it"),
    }));
    tokio::spawn(allocator::return_freed_memory());
    let descriptors = process::raise_descriptor_limit();
    let stop = process::stop_signal()?;
    let (version, workers) = (env!("CARGO_PKG_VERSION"), settings.workers);
    let server = Server::bind(settings)?;
    info!(
        "vsockv-server {version} is ready; workers: {workers}, open files allowed: {descriptors}"
    );
    server.run(stop).await;
    Ok(())
}
