//! Which shim keeps a server's files, and who never can.

use std::fs;
use std::io::{Read, Write};

use anyhow::{Context, Result};
use vsockv_link::service::Service;
use vsockv_link::storage::{Directory, Lane};
use vsockv_link::{Link, Preface, Role};
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{
    Address, Client, PATIENCE, Process, Program, Server, Shim, Signal, bulk, wait_until,
};

use crate::{OK, PONG, Site, loaded, outcome};

const ALWAYS: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];
const ATTACHED: &str = "storage is attached";
const TAKEN: &str = "another shim already keeps this server's files";

/// Starts a link that offers every service, opens a storage stream whatever the server answers,
/// and gives that answer.
fn offer_storage(client: &mut Client, directory: [u8; 16]) -> Result<Preface> {
    let mut ours = Preface::new(0);
    (ours.offers_storage, ours.offers_egress, ours.offers_control) = (true, true, true);
    // In pieces, so that the first bytes need not show what the link is for.
    for byte in ours.encode() {
        client.send_raw([byte])?;
    }
    let mut answer = [0; Preface::BYTES];
    client.read_exact(&mut answer)?;
    let mut link = Link::new(Role::Dialer, ours, ours, PATIENCE);
    link.open_service(Service::Storage(Lane::Log, directory));
    link.flush();
    client.send_raw(link.next_write())?;
    Preface::decode(&answer)?.context("the preface is whole")
}

/// All that comes until the server closes.
fn last_words(client: &mut Client) -> Result<String> {
    let mut bytes = Vec::new();
    client.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn readiness(shim: &Shim) -> Result<String> {
    let line = shim.process.wait_for_log("serving /metrics")?;
    let (_, address) = line.rsplit_once(' ').context("no address")?;
    let (mut socket, mut page) = (address.parse::<Address>()?.connect()?, String::new());
    socket.write_all(b"GET /ready HTTP/1.1\r\n\r\n")?;
    socket.read_to_string(&mut page)?;
    Ok(page.lines().last().unwrap_or_default().into())
}

#[test]
fn a_server_says_once_what_it_waits_for_and_is_not_ready_until_then() -> Result<()> {
    let site = Site::new()?;
    let server = site.server(&[])?;
    let bare = Shim::start(server.address(), &["--metrics", ANY_PORT])?;
    let advice = "waiting for storage: no shim keeps this server's files; run `vsockv-shim --dir";
    bare.process.wait_for_log(advice)?;
    assert!(bare.client()?.call(&["PING"])?.starts_with(b"-LOADING"));
    wait_until("the cause", || {
        Ok(readiness(&bare)? == "the server is loading its data")
    })?;

    let _keeper = site.shim(&server, "data")?;
    wait_until("readiness", || Ok(readiness(&bare)? == "ready"))?;
    bare.client()?.check(&["PING"], PONG)?;
    assert_eq!(server.process.log_lines(advice)?.len(), 1);
    Ok(())
}

#[test]
fn a_killed_shim_comes_back_and_outlives_a_killed_server() -> Result<()> {
    let site = Site::new()?;
    let mut server = site.server(&ALWAYS)?;
    let mut shim = site.shim(&server, "data")?;
    loaded(&server)?.check(&["SET", "before", "1"], OK)?;
    for worker in 0..4 {
        server
            .process
            .wait_for_log(&format!("on worker {worker}"))?;
    }
    assert_eq!(server.client()?.info::<usize>("link", "links")?, 4);

    shim.restart()?;
    wait_until("writes to work again", || {
        Ok(server.client()?.call(&["SET", "after", "2"])? == OK.as_bytes())
    })?;
    server.restart()?;
    let mut client = loaded(&server)?;
    client.check(&["GET", "before"], bulk("1"))?;
    client.check(&["GET", "after"], bulk("2"))
}

#[test]
fn a_second_directory_is_refused_and_a_directory_has_one_shim() -> Result<()> {
    let site = Site::new()?;
    let mut server = site.server(&ALWAYS)?;
    let first = site.shim(&server, "first")?;
    loaded(&server)?;
    let second = site.shim(&server, "second")?;
    second.process.wait_for_log(TAKEN)?;
    second.client()?.check(&["SET", "colour", "teal"], OK)?;
    second.client()?.check(&["SAVE"], OK)?;
    assert!(site.path("first/snapshot").exists());
    assert_eq!(server.process.log_lines(ATTACHED)?.len(), 1);

    // Nor does it get ahead of the first at a restart.
    first.process.freeze()?;
    server.restart()?;
    second.wait_for_links(8)?;
    server.process.wait_for_log("waiting for storage")?;
    first.process.signal(Signal::CONT)?;
    loaded(&server)?.check(&["GET", "colour"], bulk("teal"))?;
    assert_eq!(fs::read_dir(site.path("second"))?.count(), 0);

    let mut command = Program::Shim.command()?;
    command.args(["--listen", ANY_PORT, &site.dir_flag("first"), "--upstream"]);
    let (status, said) = outcome(&Process::spawn(command.arg(server.address().to_string()))?)?;
    assert!(
        status == Some(1) && said.contains("another program is using it"),
        "{said}"
    );
    Ok(())
}

#[test]
fn a_shim_replaces_the_link_of_a_predecessor_whose_close_never_came() -> Result<()> {
    let site = Site::new()?;
    let server = site.server(&["--link-timeout", "600"])?;
    let (mut dead, directory) = (
        server.client()?,
        Directory::open(&site.path("data"))?.identity(),
    );
    assert!(offer_storage(&mut dead, directory)?.offers_storage);
    server.process.wait_for_log(ATTACHED)?;

    let _shim = site.shim(&server, "data")?;
    assert!(last_words(&mut dead)?.contains("a newer link"));
    loaded(&server)?.check(&["SAVE"], OK)
}

#[test]
fn no_client_of_the_shim_gets_a_service_with_or_without_tls() -> Result<()> {
    let (site, simulation) = (Site::new()?, Simulation::new()?);
    let server = site.server(&[simulation.flag()])?;
    let shim = site.shim(&server, "data")?;
    loaded(&server)?;

    let mut preface = Preface::new(0);
    (preface.offers_storage, preface.offers_control) = (true, true);
    let mut plain = shim.client()?;
    plain.send_raw(preface.encode())?;
    assert!(plain.read_raw()?.starts_with(b"-ERR unknown command"));

    let ca = simulation.attested_ca(shim.address(), &[])?;
    let mut only_a_feed = Preface::new(4);
    only_a_feed.offers_feed = true;
    for address in [shim.address(), server.address()] {
        let mut inner = ca.client(address)?;
        assert_eq!(offer_storage(&mut inner, [0; 16])?, only_a_feed);
        assert!(last_words(&mut inner)?.contains("unknown type 3"));
    }
    assert_eq!(server.process.log_lines(ATTACHED)?.len(), 1);
    Ok(())
}

/// To the shim, that is also what a server from before these features looks like.
#[test]
fn a_server_without_storage_is_served_as_ever() -> Result<()> {
    let (site, server) = (Site::new()?, Server::start()?);
    let shim = site.shim(&server, "data")?;
    let mut client = shim.client()?;
    client.check(&["PING"], PONG)?;
    (server.process).wait_for_log_lines("link is up", 4, PATIENCE)?;
    assert!(shim.process.terminate()?.success());
    assert_eq!(server.process.log_lines("link is up")?.len(), 4);
    assert_eq!(fs::read_dir(site.path("data"))?.count(), 0);
    Ok(())
}
