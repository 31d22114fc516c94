//! Stops that save: `vsockv-shim stop`, and Ctrl-C in `vsockv dev`.

use std::fs;

use anyhow::Result;
use vsockv_tests::{Address, PATIENCE, Process, Program, Server, Signal, bulk};

use crate::{OK, PONG, Site, ask_to_stop, loaded, loaded_at, outcome};

#[test]
fn it_saves_through_the_shim_which_then_serves_the_next_server() -> Result<()> {
    let (site, mut value) = (Site::new()?, vec![0; 5_000_001]);
    fastrand::fill(&mut value);
    let mut server = site.server(&[])?;
    let shim = site.shim(&server, "data")?;
    loaded(&server)?;
    shim.client()?.check(&[b"SET", &b"large"[..], &value], OK)?;

    ask_to_stop(server.address(), &[])?.wait_for_success(PATIENCE)?;
    // What the server has not saved by now is lost, as when its enclave is ended.
    server.restart()?;
    loaded(&server)?.check(&["GET", "large"], bulk(value))?;

    ask_to_stop(server.address(), &[])?.wait_for_success(PATIENCE)?;
    server.process.wait_for_success(PATIENCE).map(drop)
}

#[test]
fn a_failed_save_calls_it_off_with_the_cause() -> Result<()> {
    let site = Site::new()?;
    let mut server = site.server(&[])?;
    let _shim = site.shim(&server, "data")?;
    let mut client = loaded(&server)?;
    client.check(&["SET", "colour", "teal"], OK)?;
    client.check(&["SAVE"], OK)?;
    client.check(&["SET", "colour", "plum"], OK)?;

    fs::create_dir(site.path("data/snapshot.new"))?;
    let (status, said) = outcome(&ask_to_stop(server.address(), &[])?)?;
    assert_eq!(status, Some(1));
    assert!(
        said.contains("called the stop off") && said.contains("snapshot.new"),
        "{said}"
    );
    client.check(&["GET", "colour"], bulk("plum"))?;

    fs::remove_dir(site.path("data/snapshot.new"))?;
    ask_to_stop(server.address(), &[])?.wait_for_success(PATIENCE)?;
    server.restart()?;
    loaded(&server)?.check(&["GET", "colour"], bulk("plum"))
}

#[test]
fn a_server_that_still_waits_for_its_shim_stops() -> Result<()> {
    let site = Site::new()?;
    let server = site.server(&["--storage-timeout", "1"])?;
    ask_to_stop(server.address(), &[])?.wait_for_success(PATIENCE)?;
    server.process.wait_for_success(PATIENCE).map(drop)
}

#[test]
fn a_server_that_takes_signals_and_needs_no_shim_does_not_offer_it() -> Result<()> {
    let site = Site::new()?;
    let own = site.path("own").display().to_string();
    for server in [Server::start()?, site.server(&["--dir", &own])?] {
        let (status, said) = outcome(&ask_to_stop(server.address(), &[])?)?;
        assert!(
            status == Some(3) && said.contains("takes no stop request"),
            "{said}"
        );
        loaded(&server)?.check(&["PING"], PONG)?;
    }
    Ok(())
}

#[test]
fn vsockv_dev_saves_at_ctrl_c() -> Result<()> {
    let site = Site::new()?;
    let address = Address::Unix(site.path("dev.sock"));
    let (listen, key) = (format!("--listen={address}"), site.key_flag());
    for count in [":1\r\n", ":2\r\n"] {
        let flags = ["dev", &listen, &key, &site.dir_flag("data")];
        let dev = Process::spawn(Program::Cli.command()?.args(flags))?;
        dev.wait_for_log("link is up to")?;
        loaded_at(&address)?.check(&["INCR", "runs"], count)?;
        dev.signal(Signal::INT)?;
        dev.wait_for_success(PATIENCE)?;
    }
    Ok(())
}

#[test]
fn an_absent_server_and_a_silent_one_fail_in_different_ways() -> Result<()> {
    let site = Site::new()?;
    let (status, said) = outcome(&ask_to_stop(&Address::Unix(site.path("none")), &[])?)?;
    assert!(
        status == Some(3) && said.contains("no server answers"),
        "{said}"
    );

    let server = site.server(&[])?;
    server.process.freeze()?;
    let (status, said) = outcome(&ask_to_stop(server.address(), &["--timeout", "1"])?)?;
    assert!(
        status == Some(1) && said.contains("raise --timeout"),
        "{said}"
    );
    server.process.signal(Signal::CONT)?;
    let _shim = site.shim(&server, "data")?;
    loaded(&server)?.check(&["PING"], PONG)
}
