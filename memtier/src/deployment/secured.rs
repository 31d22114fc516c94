//! Stacks whose clients speak TLS.

use anyhow::Result;
use vsockv_tests::tls::{Authority, Pinned, Simulation};
use vsockv_tests::{Address, Peer, PeerKind, Process};

use super::{CpuTimes, Deployment};

pub(super) struct Secured<'a> {
    stack: Box<dyn Deployment + 'a>,
    address: Address,
    ca: Pinned,
}

impl<'a> Secured<'a> {
    pub(super) fn vsockv(stack: Box<dyn Deployment + 'a>, trust: &Simulation) -> Result<Self> {
        Ok(Self {
            ca: trust.attested_ca(stack.address(), &[])?,
            address: stack.address().clone(),
            stack,
        })
    }

    pub(super) fn redis(settings: &[&str]) -> Result<Box<dyn Deployment>> {
        let (authority, address) = (Authority::new()?, Address::free_port()?);
        let issued = authority.issue("Redis")?;
        let flags = [
            ["--tls-port", &address.port()?.to_string()],
            [
                "--tls-cert-file",
                &issued.certificate.path().to_string_lossy(),
            ],
            ["--tls-key-file", &issued.key.path().to_string_lossy()],
            ["--tls-auth-clients", "no"],
        ];
        Ok(Box::new(Secured {
            stack: Box::new(Peer::start_with(
                PeerKind::Redis,
                &[flags.as_flattened(), settings].concat(),
            )?),
            address,
            ca: authority.ca,
        }))
    }
}

impl Deployment for Secured<'_> {
    fn address(&self) -> &Address {
        &self.address
    }

    fn plain_address(&self) -> &Address {
        self.stack.address()
    }

    fn server(&self) -> Result<&Process> {
        self.stack.server()
    }

    fn shim(&self) -> Option<&Process> {
        self.stack.shim()
    }

    fn ca(&self) -> Option<&Pinned> {
        Some(&self.ca)
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        self.stack.cpu_times()
    }

    fn finish(&self) -> Result<()> {
        self.stack.finish()
    }
}
