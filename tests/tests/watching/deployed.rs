//! The dashboard, the alerts and the probes in `deploy/` name only what is served.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use vsockv_tests::programs::find_tool;
use vsockv_tests::{PATIENCE, Process};

use crate::routes::{BOTH_REPORT, watched_routes};
use crate::watched;

const DASHBOARD: &str = include_str!("../../../deploy/monitoring/dashboard.json");
const ALERTS: &str = include_str!("../../../deploy/monitoring/alerts.yaml");
const MANUAL: &str = include_str!("../../../docs/monitoring.md");

fn metric_names(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("vsockv_")).collect()
}

#[test]
fn every_metric_that_they_name_is_served_and_in_the_manual() -> Result<()> {
    let (_stack, http) = watched(&[])?;
    let page = http.wait_for_values(&[("server_reporting", 1)])?;
    let served = metric_names(&page.0);
    for text in [DASHBOARD, ALERTS] {
        let names = metric_names(text);
        assert!(names.len() > 10);
        for name in names {
            assert!(served.contains(&name), "{name}");
        }
    }
    let documented = metric_names(MANUAL);
    for line in page.0.lines().filter(|line| line.starts_with("# TYPE")) {
        assert!(documented.contains(&metric_names(line)[0]), "{line}");
    }
    Ok(())
}

#[test]
fn the_probes_ask_for_paths_that_exist() -> Result<()> {
    let (_stack, http) = watched(&[])?;
    let pod = include_str!("../../../deploy/kubernetes/vsockv.yaml");
    let unit = include_str!("../../../deploy/systemd/vsockv-enclave.service");
    for (file, before, expected) in [
        (pod, "readinessProbe:", "ready\n"),
        (pod, "livenessProbe:", "live\n"),
        (unit, "http://", "ready\n"),
    ] {
        let (_, rest) = file.split_once(before).context(before)?;
        let (_, rest) = rest.split_once('/').context(before)?;
        let path: String = rest.chars().take_while(char::is_ascii_lowercase).collect();
        let expected = (200, expected.to_owned());
        vsockv_tests::wait_until(before, || Ok(http.get(&format!("/{path}"))? == expected))?;
    }
    Ok(())
}

#[test]
fn the_unit_of_one_route_waits_for_that_route() -> Result<()> {
    let (_servers, _shim, http) = watched_routes()?;
    let unit = include_str!("../../../deploy/systemd/vsockv-enclave@.service");
    let (_, rest) = unit.split_once("${VSOCKV_METRICS}").context("no probe")?;
    let path = rest.lines().next().context("no path")?;
    assert_eq!(http.get(&path.replace("%i", "c"))?.0, 404);
    vsockv_tests::wait_until(path, || Ok(http.get(&path.replace("%i", "b"))?.0 == 200))
}

#[test]
fn the_dashboard_keeps_routes_apart() {
    for line in DASHBOARD.lines().filter(|line| line.contains("\"expr\"")) {
        assert!(line.contains("{{route}}"), "{line}");
        assert_eq!(line.matches("$route").count(), metric_names(line).len());
    }
}

fn promtool(arguments: &[&str]) -> Result<Command> {
    let mut command = Command::new(find_tool("promtool", "install Debian's prometheus")?);
    command.args(arguments);
    Ok(command)
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_page_the_alerts_and_the_dashboards_queries() -> Result<()> {
    let (folder, (_stack, http)) = (TempDir::new()?, watched(&[])?);
    let (page, queries) = (folder.path().join("page"), folder.path().join("queries"));
    let (_servers, _shim, routed) = watched_routes()?;
    let single = http.wait_for_values(&[("server_reporting", 1)])?;
    for text in [single.0, routed.wait_for_values(&BOTH_REPORT)?.0] {
        fs::write(&page, text)?;
        Process::spawn_with_input(&mut promtool(&["check", "metrics"])?, File::open(&page)?)?
            .wait_for_success(PATIENCE)?;
    }

    let cases = "tests/watching/alerts.yaml";
    Process::run(&mut promtool(&["test", "rules", cases])?, PATIENCE)?;

    let dashboard: Value = serde_json::from_str(&DASHBOARD.replace("$__rate_interval", "1m"))?;
    let panels = dashboard["panels"].as_array().context("no panels")?;
    let targets = (panels.iter().flat_map(|panel| panel["targets"].as_array())).flatten();
    let rule =
        |(n, target): (_, &Value)| json!({"record": format!("q{n}"), "expr": target["expr"]});
    let rules: Vec<_> = targets.enumerate().map(rule).collect();
    assert_eq!(rules.len(), DASHBOARD.matches("\"expr\"").count());
    let groups = json!({"groups": [{"name": "panels", "rules": rules}]});
    fs::write(&queries, groups.to_string())?;
    Process::run(promtool(&["check", "rules"])?.arg(queries), PATIENCE)?;
    Ok(())
}
