//! What an operator sees and writes: metrics, readiness, logs, tools and configuration files.

mod deployed;
mod echoes;
mod endpoint;
mod files;
mod info;
mod logs;
mod metrics;
mod readiness;
mod routes;
mod stand_in;
mod tools;

use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::{Address, Process, Shim, Stack, wait_until};

const OK: &str = "+OK\r\n";
const PONG: &str = "+PONG\r\n";
const WITH_METRICS: [&str; 2] = ["--metrics", ANY_PORT];

/// A server and a shim that is ready, with the shim's HTTP endpoint.
fn watched(server_flags: &[&str]) -> Result<(Stack, Http)> {
    let stack = Stack::start_with(server_flags, &WITH_METRICS)?;
    let http = Http::of(&stack.shim)?;
    http.wait_for_readiness("ready")?;
    Ok((stack, http))
}

struct Http(Address);

impl Http {
    fn of(shim: &Shim) -> Result<Self> {
        Self::logged_by(&shim.process)
    }

    fn logged_by(shim: &Process) -> Result<Self> {
        let line = shim.wait_for_log("serving /metrics")?;
        let (_, address) = line.rsplit_once(' ').context("no address")?;
        Ok(Self(address.trim_end_matches(['"', '}']).parse()?))
    }

    /// All that comes back for these bytes.
    fn exchange(&self, request: &[u8]) -> Result<String> {
        let (mut socket, mut response) = (self.0.connect()?, String::new());
        socket.write_all(request)?;
        socket.read_to_string(&mut response)?;
        Ok(response)
    }

    fn get(&self, path: &str) -> Result<(u16, String)> {
        let request = format!("GET {path} HTTP/1.1\r\nHost: shim\r\n\r\n");
        let response = self.exchange(request.as_bytes())?;
        let (head, body) = response.split_once("\r\n\r\n").context("no response")?;
        let length = format!("Content-Length: {}\r\n", body.len());
        ensure!(head.contains(&length), "{response}");
        Ok((head[9..12].parse()?, body.into()))
    }

    fn wait_for_readiness(&self, verdict: &str) -> Result<()> {
        let status = if verdict == "ready" { 200 } else { 503 };
        let expected = (status, format!("{verdict}\n"));
        wait_until(verdict, || Ok(self.get("/ready")? == expected))
    }

    fn scrape(&self) -> Result<Page> {
        let (status, body) = self.get("/metrics")?;
        ensure!(status == 200, "{status}: {body}");
        Ok(Page(body))
    }

    /// Scrapes until a page has all these values.
    fn wait_for_values(&self, expected: &[(&str, u32)]) -> Result<Page> {
        let mut page = Page(String::new());
        let outcome = wait_until(&format!("{expected:?}"), || {
            page = self.scrape()?;
            let has = |&(name, value): &(&str, u32)| page.value(name) == Some(value.into());
            Ok(expected.iter().all(has))
        });
        outcome.with_context(|| page.0.clone())?;
        Ok(page)
    }
}

struct Page(String);

impl Page {
    /// `series` has its labels, but not the `vsockv_` that all names start with.
    fn value(&self, series: &str) -> Option<f64> {
        let start = format!("vsockv_{series} ");
        let value = self.0.lines().find_map(|line| line.strip_prefix(&start));
        value?.parse().ok()
    }
}
