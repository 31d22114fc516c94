//! The metrics, the readiness and the log of a shim with several routes.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value;
use tempfile::NamedTempFile;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::shim::{RoutedShim, ShimRoute, routes_text, spawn_with_file};
use vsockv_tests::{PATIENCE, Server, wait_until};

use crate::{Http, OK, watched};

fn two_routes() -> Result<([Server; 2], [ShimRoute; 2])> {
    let server = || Server::start_with(&["--workers", "1"]);
    let servers = [server()?, server()?];
    let routes = [("a", 0), ("b", 1)].map(|(name, n)| ShimRoute::new(name, servers[n].address()));
    Ok((servers, routes))
}

/// The routes `a` and `b`, whose servers both report.
pub(crate) fn watched_routes() -> Result<([Server; 2], RoutedShim, Http)> {
    let (servers, routes) = two_routes()?;
    let shim = RoutedShim::start(&[&format!("metrics {ANY_PORT}")], &routes)?;
    let http = Http::logged_by(&shim.process)?;
    http.wait_for_values(&BOTH_REPORT)?;
    Ok((servers, shim, http))
}

pub(crate) const BOTH_REPORT: [(&str, u32); 2] = [
    (r#"server_reporting{route="a"}"#, 1),
    (r#"server_reporting{route="b"}"#, 1),
];

#[test]
fn each_route_has_every_series_of_a_single_shim_with_its_own_values() -> Result<()> {
    let (_servers, shim, http) = watched_routes()?;
    let mut client = shim.client("b")?;
    client.check(&["MSET", "x", "1", "y", "2"], OK)?;
    let page = http.wait_for_values(&[
        (r#"server_keys{route="a"}"#, 0),
        (r#"server_keys{route="b"}"#, 2),
        (r#"shim_clients{route="a"}"#, 0),
        (r#"shim_clients{route="b"}"#, 1),
        (r#"shim_links{route="b",state="up"}"#, 1),
    ])?;
    let (_stack, single) = watched(&[])?;
    let single = single.wait_for_values(&[("server_reporting", 1)])?;
    for route in ["a", "b"] {
        let label = format!("route=\"{route}\"");
        let own = (page.0.lines()).filter(|line| line.starts_with('#') || line.contains(&label));
        let unlabelled = |line: &str| {
            line.replace(&format!("{label},"), "")
                .replace(&format!("{{{label}}}"), "")
        };
        let series = |line: String| line.rsplit_once(' ').map(|(series, _)| series.to_owned());
        assert_eq!(
            Vec::from_iter(own.map(unlabelled).map(series)),
            Vec::from_iter(single.0.lines().map(String::from).map(series))
        );
    }
    Ok(())
}

#[test]
fn the_whole_is_ready_while_any_route_is() -> Result<()> {
    let ([a, b], _shim, http) = watched_routes()?;
    let wait_for = |path: &str, status: u16, verdict: &str| {
        wait_until(verdict, || {
            Ok(http.get(path)? == (status, format!("{verdict}\n")))
        })
    };
    let absent = "there is no link to the server";
    a.process.kill()?;
    wait_for("/ready/a", 503, absent)?;
    wait_for("/ready/b", 200, "ready")?;
    wait_for("/ready", 200, "ready")?;
    http.wait_for_values(&[
        (r#"shim_ready{route="a"}"#, 0),
        (r#"shim_ready{route="b"}"#, 1),
    ])?;
    b.process.kill()?;
    wait_for(
        "/ready",
        503,
        &format!("route a: {absent}\nroute b: {absent}"),
    )?;
    assert_eq!(http.get("/live")?.0, 200);
    for path in ["/ready/", "/ready/c", "/ready/a/"] {
        assert_eq!(http.get(path)?.0, 404);
    }
    Ok(())
}

#[test]
fn json_names_the_route_of_the_shims_lines_and_of_the_servers() -> Result<()> {
    let ((servers, routes), file) = (two_routes()?, NamedTempFile::new()?);
    std::fs::write(&file, routes_text(&["log-format json"], &routes))?;
    let shim = spawn_with_file(file.path())?;
    shim.wait_for_log_lines("vsockv-server", 2, PATIENCE)?;
    assert!(shim.terminate()?.success());
    let mut seen = HashSet::new();
    for line in shim.log()?.lines() {
        let line: Value = serde_json::from_str(line)?;
        let message = line["message"].as_str().unwrap_or_default();
        for (server, route) in servers.iter().zip(["a", "b"]) {
            if message.contains(&server.address().to_string()) {
                assert_eq!(line["route"], route);
                seen.insert((route, line["source"].to_string()));
            }
        }
        assert_eq!(
            line["route"].is_null(),
            message.starts_with("vsockv-shim"),
            "{line}"
        );
    }
    assert_eq!(seen.len(), 4);
    Ok(())
}
