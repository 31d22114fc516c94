//! vsockv behind its shim, with a tunnel in front of both.

use std::time::Duration;

use anyhow::Result;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Process, Stack, Tunnel};

use super::{CpuTimes, Deployment, check_no_link_was_lost};

pub(super) struct Tunnelled {
    tunnel: Tunnel,
    stack: Stack,
}

impl Tunnelled {
    pub(super) fn start(server_flags: &[&str], shim_flags: &[&str]) -> Result<Self> {
        let simulation = Simulation::new()?;
        let stack = Stack::start_with(&[server_flags, &[simulation.flag()]].concat(), shim_flags)?;
        let sessions = stack.server.workers()?;
        let flags = ["--sessions", &sessions.to_string()];
        let tunnel = Tunnel::start(stack.address(), &simulation, &flags)?;
        tunnel.wait_for_sessions(sessions)?;
        Ok(Self { tunnel, stack })
    }
}

impl Deployment for Tunnelled {
    fn address(&self) -> &Address {
        self.tunnel.address()
    }

    fn server(&self) -> Result<&Process> {
        self.stack.server()
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        self.stack.cpu_times()
    }

    fn tunnel_cpu_time(&self) -> Result<Option<Duration>> {
        self.tunnel.process.cpu_time().map(Some)
    }

    fn finish(&self) -> Result<()> {
        check_no_link_was_lost(&self.tunnel.process)?;
        self.stack.finish()
    }
}
