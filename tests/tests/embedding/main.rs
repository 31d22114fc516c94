//! The server as a library: through local handles and through a socket at once.

mod access;
mod calls;
mod example;
mod lifetime;
mod panics;
mod pushes;
mod waiting;

use std::fmt::Debug;

use anyhow::{Context, Result};
use tempfile::TempDir;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use vsockv_server::{Local, LocalError, Reply, Server, Settings};
use vsockv_tests::server::WORKERS;
use vsockv_tests::{Address, Client, PATIENCE};

/// A server in the test's process. Tests need a runtime with threads, since their clients block.
struct Embedded {
    local: Local,
    address: Address,
    stop: oneshot::Sender<()>,
    running: JoinHandle<()>,
    _folder: TempDir,
}

impl Embedded {
    fn start(configuration: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        let address = Address::Unix(folder.path().join("server.sock"));
        let mut settings = Settings::default();
        settings.load(configuration.as_bytes())?;
        settings.apply("listen", &[&address.to_string()])?;
        settings.apply("workers", &[&WORKERS.to_string()])?;
        let server = Server::bind(settings)?;
        let (stop, stopped) = oneshot::channel();
        Ok(Self {
            local: server.local(),
            address,
            stop,
            running: tokio::spawn(async {
                server
                    .run(async { drop(stopped.await) })
                    .await
                    .expect("it has no storage")
            }),
            _folder: folder,
        })
    }

    fn client(&self) -> Result<Client> {
        Client::connect(&self.address)
    }
}

async fn soon<T>(future: impl Future<Output = T>) -> Result<T> {
    let outcome = tokio::time::timeout(PATIENCE, future).await;
    outcome.context("it did not finish in time")
}

/// Calls with the words of `request`.
async fn ask(local: &mut Local, request: &str) -> Result<Reply> {
    let words: Vec<_> = request.split_whitespace().collect();
    Ok(soon(local.call(&words)).await??)
}

fn bytes(text: &str) -> Reply {
    Reply::Bytes(text.into())
}

fn error_of(outcome: Result<impl Debug>) -> LocalError {
    let error = outcome.expect_err("the call succeeded");
    error.downcast().expect("the error is the handle's")
}

#[track_caller]
fn assert_refused(outcome: Result<Reply>, start: &str) {
    let error = error_of(outcome);
    let is_expected = matches!(&error, LocalError::Command(text) if text.starts_with(start));
    assert!(is_expected, "{error:?}");
}

#[track_caller]
fn assert_closed(outcome: Result<impl Debug>, cause: &str) {
    let error = error_of(outcome);
    let is_expected = matches!(&error, LocalError::Closed(text) if text.contains(cause));
    assert!(is_expected, "{error:?}");
}
