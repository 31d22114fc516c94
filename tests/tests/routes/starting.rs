//! Routes that cannot start.

use std::fs;
use std::os::unix::net::UnixListener;
use std::process::Command;

use anyhow::Result;
use tempfile::{NamedTempFile, TempDir};
use vsockv_tests::shim::{RoutedShim, ShimRoute, route_address, routes_text, spawn_with_file};
use vsockv_tests::{Address, PATIENCE, Process, Program};

use crate::{outcome, served, server};

#[test]
fn a_route_without_its_port_its_disk_or_its_server_joins_the_others_later() -> Result<()> {
    let folder = TempDir::new()?;
    let path = |name| folder.path().join(name);
    let servers = [server(&[])?, server(&[])?, server(&[])?, server(&[])?];
    let occupant = UnixListener::bind(path("port"))?;
    fs::write(path("disk"), "")?;
    servers[2].process.freeze()?;
    let routes = [
        ShimRoute::new("port", servers[0].address()).at(Address::Unix(path("port"))),
        ShimRoute::new("disk", servers[1].address())
            .with(format!("dir {}", path("disk/a").display())),
        ShimRoute::new("server", servers[2].address()),
        ShimRoute::new("sound", servers[3].address()),
    ];
    fs::write(path("shim.conf"), routes_text(&[], &routes))?;
    let shim = spawn_with_file(&path("shim.conf"))?;
    served(&route_address(&shim, "sound")?)?;
    shim.wait_for_log("ERROR route port: cannot listen on")?;
    shim.wait_for_log("ERROR route disk: cannot keep files in")?;

    drop(occupant);
    fs::remove_file(path("disk"))?;
    servers[2].process.thaw()?;
    for route in ["port", "disk", "server"] {
        served(&route_address(&shim, route)?)?;
    }
    assert_eq!(shim.log_lines("ERROR")?.len(), 2);
    assert!(shim.terminate()?.success());
    assert!(!path("port").exists());
    Ok(())
}

#[test]
fn a_second_shim_on_the_same_file_exits_and_the_first_goes_on() -> Result<()> {
    let (one, other) = (server(&[])?, server(&[])?);
    let routes = [
        ShimRoute::new("one", one.address()),
        ShimRoute::new("other", other.address()),
    ];
    let first = RoutedShim::start(&[], &routes)?;
    let (status, log) = outcome(&[], first.file(), &[])?;
    assert_eq!(status, Some(1));
    assert!(log.contains("route one: cannot listen") && log.contains("route other: cannot listen"));
    assert!(
        log.ends_with("no route can start; the lines above say why\n"),
        "{log}"
    );
    served(first.address("one")?).map(drop)
}

#[test]
fn too_few_descriptors_are_refused_with_the_number_that_is_needed() -> Result<()> {
    let (file, mut shell) = (NamedTempFile::new()?, Command::new("sh"));
    let route = |name| ShimRoute::new(name, format!("unix:{}.{name}", file.path().display()));
    fs::write(&file, routes_text(&[], &["a", "b"].map(route)))?;
    shell.args(["-c", "ulimit -n 300; exec \"$@\"", "sh"]);
    shell
        .arg(Program::Shim.path()?)
        .arg("--config")
        .arg(file.path());
    let shim = Process::spawn(&mut shell)?;
    assert_eq!(shim.wait_for_exit(PATIENCE)?.code(), Some(1));
    shim.wait_for_log("need at least 384 open files, and 300 are allowed")
        .map(drop)
}
