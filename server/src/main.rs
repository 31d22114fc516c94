//! `vsockv-server`: the program that runs inside the enclave.

mod command_line;
#[cfg(feature = "completions")]
mod completions;
mod logging;

use std::process::ExitCode;

use tracing::info;
use vsockv_attestation::is_enclave;
use vsockv_link::process;
use vsockv_server::{Allocator, Server, Settings, StartError, report_refusal};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    logging::hide_panic_messages();
    let mut settings = Settings::default();
    let cause = match command_line::apply_to(&mut settings) {
        Err(mistake) => mistake.to_string(),
        // As a task, so that a panic ends up here too.
        Ok(()) => match tokio::spawn(run(settings.clone())).await {
            Ok(Ok(())) => return ExitCode::SUCCESS,
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => logging::latest_fault(),
        },
    };
    logging::log_for(&settings).last_words("vsockv-server", &cause);
    if is_enclave() {
        report_refusal(&settings, &format!("the server cannot run: {cause}")).await;
    }
    ExitCode::FAILURE
}

async fn run(settings: Settings) -> Result<(), StartError> {
    logging::start(&settings);
    let descriptors = process::raise_descriptor_limit();
    let stop = process::stop_signal()?;
    process::survive_file_size_limit()?;
    let (version, workers) = (env!("CARGO_PKG_VERSION"), settings.workers);
    let server = Server::bind(settings)?;
    Allocator::serve(&server);
    info!(
        "vsockv-server {version} is ready; workers: {workers}, open files allowed: {descriptors}"
    );
    server.run(stop).await
}
