//! Attested TLS against the real programs, with the simulated attester.

mod attesting;
mod certificates;
mod impostors;
mod secrecy;
mod stock_clients;
mod storms;
mod traffic;

use std::path::Path;

use anyhow::{Context, Result};
use vsockv_tests::tls::{Pinned, Simulation};
use vsockv_tests::{Address, Client, PATIENCE, Stack};

const OK: &str = "+OK\r\n";
const PONG: &str = "+PONG\r\n";
const NONCE: [u8; 32] = [7; 32];

/// A server and a shim, and the CA that `vsockv attest` has saved.
struct Attested {
    stack: Stack,
    simulation: Simulation,
    ca: Pinned,
}

impl Attested {
    fn start(flags: &[&str]) -> Result<Self> {
        let simulation = Simulation::new()?;
        let stack = Stack::start_with(&[flags, &[simulation.flag()]].concat(), &["--verbose"])?;
        let ca = simulation.attested_ca(stack.address(), &[])?;
        Ok(Self {
            stack,
            simulation,
            ca,
        })
    }

    /// A TLS client of the shim.
    fn client(&self) -> Result<Client> {
        self.ca.client(self.stack.address())
    }

    fn on_both_paths(&self, test: impl Fn(&Address) -> Result<()>) -> Result<()> {
        test(self.stack.address()).context("through the shim")?;
        test(self.stack.server.address()).context("directly")
    }
}

/// What `vsockv attest` says when it refuses. It must then have saved no CA.
fn refusal(simulation: &Simulation, address: &Address, flags: &[&str]) -> Result<String> {
    let ca = simulation.path("refused.pem");
    let attest = simulation.attest(address, &ca, flags)?;
    assert!(!attest.wait_for_exit(PATIENCE)?.success());
    assert!(!ca.exists());
    attest.log()
}

fn document(client: &mut Client, nonce: &[u8]) -> Result<Vec<u8>> {
    Ok(client.query(&[b"ATTEST", nonce])?.bytes()?.to_vec())
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn holds(bytes: &[u8], part: &str) -> bool {
    (bytes.windows(part.len())).any(|window| window == part.as_bytes())
}
