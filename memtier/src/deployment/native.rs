//! Stacks on this machine, with a Unix socket in place of VSOCK.

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::server::flag_value;
use vsockv_tests::{Address, Peer, Process, Stack};

use super::relay::Relay;
use super::secured::Secured;
use super::tunnelled::Tunnelled;
use super::{Contender, CpuTimes, Deployment, Site, check_no_link_was_lost};
use crate::affinity::{on_cpu, two_cpus};
use crate::options::ServerFlags;

pub(crate) struct Native<'a> {
    server: &'a ServerFlags,
    server_flags: Vec<&'a str>,
    shim_flags: Vec<&'a str>,
    settings: Vec<&'a str>,
    load_cpu: usize,
    stack_cpu: usize,
}

impl<'a> Native<'a> {
    pub(crate) fn new(shim_flags: Vec<&'a str>, server: &'a ServerFlags) -> Result<Self> {
        Self::with_workers("1", shim_flags, server)
    }

    /// The server's flags may still name another number of workers.
    pub(crate) fn with_workers(
        workers: &'a str,
        shim_flags: Vec<&'a str>,
        server: &'a ServerFlags,
    ) -> Result<Self> {
        let (load_cpu, stack_cpu) = two_cpus()?;
        let mut server_flags = server.words();
        if flag_value(&server_flags, "--workers").is_none() {
            server_flags.extend(["--workers", workers]);
        }
        Ok(Self {
            server,
            server_flags,
            shim_flags,
            settings: Vec::new(),
            load_cpu,
            stack_cpu,
        })
    }

    /// Gives these flags to the server of every stack that it deploys.
    pub(crate) fn with_settings(self, settings: Vec<&'a str>) -> Self {
        Self { settings, ..self }
    }

    /// The load's CPU, and the stack's.
    pub(crate) fn cpus(&self) -> (usize, usize) {
        (self.load_cpu, self.stack_cpu)
    }

    /// Starts a stack that may use every CPU. `settings` are flags that every server knows.
    pub(crate) fn start(
        &self,
        contender: Contender,
        settings: &[&str],
    ) -> Result<Box<dyn Deployment>> {
        let stack = (self.server).launch(contender, || self.assemble(contender, settings))?;
        self.server.check(stack.server()?)?;
        Ok(stack)
    }

    fn assemble(&self, contender: Contender, settings: &[&str]) -> Result<Box<dyn Deployment>> {
        let server_flags = [&self.server_flags[..], settings].concat();
        match contender {
            Contender::VsockvTls => return Secured::vsockv(&server_flags, &self.shim_flags),
            Contender::RedisTls => return Secured::redis(settings),
            Contender::VsockvTunnel => {
                let stack = Tunnelled::start(&server_flags, &self.shim_flags)?;
                return Ok(Box::new(stack));
            }
            _ => {}
        }
        let Some(kind) = contender.peer() else {
            return Ok(Box::new(Stack::start_with(
                &server_flags,
                &self.shim_flags,
            )?));
        };
        let peer = Peer::start_with(kind, settings)?;
        if contender != Contender::RedisSocat {
            return Ok(Box::new(peer));
        }
        let folder = TempDir::new()?;
        let inner = Relay::inner(&folder.path().join("link.sock"), peer.address())?;
        let outer = Relay::outer(inner.address())?;
        Ok(Box::new(Relayed {
            outer,
            inner,
            peer,
            _folder: folder,
        }))
    }
}

impl Site for Native<'_> {
    const NAME: &'static str = "native";
    const TITLE: &'static str = "Native speed, with a Unix socket in place of VSOCK";
    const CONTENDERS: &'static [Contender] = &[
        Contender::Vsockv,
        Contender::RedisSocat,
        Contender::Redis,
        Contender::Valkey,
        Contender::VsockvTls,
        Contender::RedisTls,
        Contender::VsockvTunnel,
    ];

    fn method(&self) -> String {
        format!(
            "memtier has CPU {} and the whole stack has CPU {}. Each turn starts an empty server; \
             vsockv's runs with `{}`. Server CPU is that of what would run inside the enclave: \
             the server, and for Redis + socat the inner relay too. The ratios in the row of vsockv \
             with TLS are to plain vsockv, and those of Redis with TLS have vsockv with TLS on top. \
             Those of the tunnel, which shares the stack's CPU, are to vsockv with TLS.",
            self.load_cpu,
            self.stack_cpu,
            self.server_flags.join(" ")
        )
    }

    fn load_cpu(&self) -> Option<usize> {
        Some(self.load_cpu)
    }

    fn deploy(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>> {
        on_cpu(self.stack_cpu, || self.start(contender, &self.settings))
    }
}

impl Deployment for Stack {
    fn address(&self) -> &Address {
        self.shim.address()
    }

    fn server(&self) -> Result<&Process> {
        Ok(&self.server.process)
    }

    fn shim(&self) -> Option<&Process> {
        Some(&self.shim.process)
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        let outside = Some(self.shim.process.cpu_time()?);
        Ok(CpuTimes {
            inside: self.server.process.cpu_time()?,
            outside,
        })
    }

    fn finish(&self) -> Result<()> {
        check_no_link_was_lost(&self.shim.process)
    }
}

impl Deployment for Peer {
    fn address(&self) -> &Address {
        Peer::address(self)
    }

    fn server(&self) -> Result<&Process> {
        Ok(&self.process)
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        Ok(CpuTimes {
            inside: self.process.cpu_time()?,
            outside: None,
        })
    }
}

struct Relayed {
    outer: Relay,
    inner: Relay,
    peer: Peer,
    _folder: TempDir,
}

impl Deployment for Relayed {
    fn address(&self) -> &Address {
        self.outer.address()
    }

    fn server(&self) -> Result<&Process> {
        Ok(&self.peer.process)
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        let outside = Some(self.outer.cpu_time()?);
        let inside = self.inner.cpu_time()? + self.peer.process.cpu_time()?;
        Ok(CpuTimes { inside, outside })
    }
}
