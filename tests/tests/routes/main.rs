//! One shim with several routes, from `--config`. The suite `watching` has their metrics.

mod example;
mod files;
mod isolation;
mod panics;
mod starting;
mod storage;

use std::path::Path;

use anyhow::Result;
use vsockv_tests::shim::{RoutedShim, ShimRoute};
use vsockv_tests::{Address, Client, PATIENCE, Process, Program, Server, wait_for};

const OK: &str = "+OK\r\n";
const PONG: &str = "+PONG\r\n";
const NIL: &str = "$-1\r\n";

/// One worker makes one link.
fn server(flags: &[&str]) -> Result<Server> {
    Server::start_with(&[&["--workers", "1"], flags].concat())
}

/// A shim whose routes have their links.
fn linked(routes: &[(&str, &Server, &[&str])]) -> Result<RoutedShim> {
    let route = |&(name, server, lines): &(&str, &Server, &[&str])| {
        (lines.iter()).fold(ShimRoute::new(name, server.address()), ShimRoute::with)
    };
    let shim = RoutedShim::start(&[], &Vec::from_iter(routes.iter().map(route)))?;
    for (name, ..) in routes {
        shim.wait_for_links(name, 1)?;
    }
    Ok(shim)
}

/// A client of a route that may not be serving yet.
fn served(address: &Address) -> Result<Client> {
    wait_for(&format!("{address} to be served"), PATIENCE, || {
        let greet = |mut client: Client| client.check(&["PING"], PONG).map(|()| client);
        Ok(Client::connect(address).and_then(greet).ok())
    })
}

/// The status and the output of a shim that ends by itself.
fn outcome(before: &[&str], file: &Path, after: &[&str]) -> Result<(Option<i32>, String)> {
    let mut command = Program::Shim.command()?;
    let process = Process::spawn(command.args(before).arg("--config").arg(file).args(after))?;
    Ok((process.wait_for_exit(PATIENCE)?.code(), process.log()?))
}
