//! Each route keeps its own server's files, and `stop` finds a server by its route.

use anyhow::Result;
use vsockv_tests::storage::{Disk, SNAPSHOT};
use vsockv_tests::{PATIENCE, bulk};

use crate::{OK, PONG, linked, outcome, served, server};

#[test]
fn each_server_stops_alone_and_comes_back_from_its_own_directory() -> Result<()> {
    // With one key, as from one image, either server could open the other's files.
    let one = Disk::new()?;
    let other = one.with_files(&Default::default())?;
    let key = format!("--seal-key={}", one.seal_key());
    let flags = [&key, "--appendonly=no", "--save=3600 1"];
    let mut servers = [server(&flags)?, server(&flags)?];
    let [dir_one, dir_other] = [&one, &other].map(|it| format!("dir {}", it.directory().display()));
    let mut shim = linked(&[
        ("one", &servers[0], &[&dir_one]),
        ("other", &servers[1], &[&dir_other]),
    ])?;
    for route in ["one", "other"] {
        served(shim.address(route)?)?.check(&["SET", "name", route], OK)?;
    }

    let (status, said) = outcome(&["stop"], shim.file(), &["--route", "another"])?;
    assert!(
        status == Some(1) && said.contains("give --route one of: one, other"),
        "{said}"
    );
    let before = (
        one.files()?.remove(SNAPSHOT),
        other.files()?.remove(SNAPSHOT),
    );
    let stop = |route| outcome(&["stop"], shim.file(), &["--route", route]);
    assert_eq!(
        stop("other")?,
        (Some(0), "The server has stopped.\n".into())
    );
    servers[1].process.wait_for_success(PATIENCE)?;
    assert_eq!(one.files()?.remove(SNAPSHOT), before.0);
    assert_ne!(other.files()?.remove(SNAPSHOT), before.1);
    assert_eq!(stop("other")?.0, Some(3));
    shim.client("one")?.check(&["PING"], PONG)?;
    assert_eq!(stop("one")?.0, Some(0));
    servers[0].process.wait_for_success(PATIENCE)?;

    shim.restart()?;
    for (server, route) in servers.iter_mut().zip(["one", "other"]) {
        server.restart()?;
        served(shim.address(route)?)?.check(&["GET", "name"], bulk(route))?;
    }
    Ok(())
}
