//! The stacks that compete, and the sites where they run.

mod contender;
mod emulated;
mod enclave;
mod native;
pub(crate) mod relay;
mod secured;
pub(crate) mod tuned;
mod tunnelled;

use std::time::Duration;

use anyhow::{Result, bail};
use vsockv_tests::shim::LINK_DOWN;
use vsockv_tests::tls::Pinned;
use vsockv_tests::{Address, Client, Process};

pub(crate) use self::contender::{Contender, Route};
pub(crate) use self::emulated::Emulated;
pub(crate) use self::enclave::Enclave;
pub(crate) use self::native::Native;
use crate::affinity::on_cpu;
use crate::traffic::Traffic;

/// A place where stacks run.
pub(crate) trait Site {
    /// The name of its mode.
    const NAME: &str;
    /// What heads its report and its chart.
    const TITLE: &str;
    /// The stacks that can exist there.
    const CONTENDERS: &[Contender];
    /// Those that run unless others are named.
    const USUAL: &[Contender] = Self::CONTENDERS;

    /// What the report says about the site, and about whose CPU time counts.
    fn method(&self) -> String;

    /// The CPU that the load is pinned to, if any.
    fn load_cpu(&self) -> Option<usize> {
        None
    }

    /// Runs `load` where the load belongs.
    fn as_load<T>(&self, load: impl FnOnce() -> Result<T>) -> Result<T> {
        match self.load_cpu() {
            Some(cpu) => on_cpu(cpu, load),
            None => load(),
        }
    }

    /// Starts a stack for one turn.
    fn deploy(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>>;
}

/// A stack that is ready for clients.
pub(crate) trait Deployment {
    /// Its front door, a loopback port.
    fn address(&self) -> &Address;

    /// Its door for clients without TLS.
    fn plain_address(&self) -> &Address {
        self.address()
    }

    /// Waits a little for the work of its start to end, such as making keys, which is no request's cost.
    fn settle(&self) -> Result<()> {
        const PAUSE: Duration = Duration::from_millis(50);
        const PAUSES_MAX: usize = 40;
        for _ in 0..PAUSES_MAX {
            let before = self.cpu_times()?.inside;
            std::thread::sleep(PAUSE);
            if self.cpu_times()?.inside < before + PAUSE / 10 {
                break;
            }
        }
        Ok(())
    }

    /// The CA that its clients trust, if they speak TLS.
    fn ca(&self) -> Option<&Pinned> {
        None
    }

    /// `USER:PASSWORD`, if its clients log in.
    fn login(&self) -> Option<String> {
        None
    }

    /// A client like those of the load.
    fn client(&self) -> Result<Client> {
        match self.ca() {
            Some(ca) => ca.client(self.address()),
            None => Client::connect(self.address()),
        }
    }

    /// The server, if it is a child of this program.
    fn server(&self) -> Result<&Process> {
        bail!("this stack does not show its server's process")
    }

    fn shim(&self) -> Option<&Process> {
        None
    }

    /// The CPU time so far. No client may be connected.
    fn cpu_times(&self) -> Result<CpuTimes>;

    /// The same of the tunnel on the clients' side, if there is one.
    fn tunnel_cpu_time(&self) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// What has crossed its link so far, if it has one. No client may be connected.
    fn traffic(&self) -> Result<Option<Traffic>> {
        (self.shim()).map_or(Ok(None), |shim| Traffic::of_shim(shim, self.client()?))
    }

    /// Fails if the turn was spoilt, and stops what dropping would not.
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct CpuTimes {
    /// Of what would run inside the enclave.
    pub(crate) inside: Duration,
    /// Of the shim or the outer relay.
    pub(crate) outside: Option<Duration>,
}

pub(crate) fn check_no_link_was_lost(dialer: &Process) -> Result<()> {
    match dialer.log_lines(LINK_DOWN)?.first() {
        Some(line) => bail!("a link was lost: {line}"),
        None => Ok(()),
    }
}
