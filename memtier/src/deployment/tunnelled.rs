//! vsockv behind its shim, with a tunnel in front of both.

use std::time::Duration;

use anyhow::Result;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Process, Tunnel};

use super::{CpuTimes, Deployment, check_no_link_was_lost};

pub(super) struct Tunnelled<'a> {
    tunnel: Tunnel,
    stack: Box<dyn Deployment + 'a>,
}

impl<'a> Tunnelled<'a> {
    pub(super) fn start(
        stack: Box<dyn Deployment + 'a>,
        trust: &Simulation,
        sessions: usize,
    ) -> Result<Self> {
        let flags = ["--sessions", &sessions.to_string()];
        let tunnel = Tunnel::start(stack.address(), trust, &flags)?;
        tunnel.wait_for_sessions(sessions)?;
        Ok(Self { tunnel, stack })
    }
}

impl Deployment for Tunnelled<'_> {
    fn address(&self) -> &Address {
        self.tunnel.address()
    }

    fn server(&self) -> Result<&Process> {
        self.stack.server()
    }

    fn shim(&self) -> Option<&Process> {
        self.stack.shim()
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
