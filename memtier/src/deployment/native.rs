//! Stacks on this machine, with a Unix socket in place of VSOCK.

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::address::ANY_PORT;
use vsockv_tests::server::flag_value;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Peer, Process, Server, Stack};

use super::relay::{Kind, Relay};
use super::secured::Secured;
use super::tunnelled::Tunnelled;
use super::{Contender, CpuTimes, Deployment, Route, Site, check_no_link_was_lost};
use crate::affinity::{on_cpu, two_cpus};
use crate::options::ServerFlags;
use crate::traffic::Traffic;

pub(crate) struct Native<'a> {
    server: &'a ServerFlags,
    server_flags: Vec<&'a str>,
    shim_flags: Vec<&'a str>,
    settings: Vec<&'a str>,
    io_threads: String,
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
            io_threads: std::thread::available_parallelism()?
                .get()
                .clamp(2, 8)
                .to_string(),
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
        let threads = ["--io-threads", &self.io_threads];
        let server = || -> Result<Box<dyn Deployment>> {
            Ok(match contender.peer() {
                _ if contender == Contender::RedisTls => Secured::redis(settings)?,
                Some(kind) if contender == Contender::ValkeyThreads => {
                    Box::new(Peer::start_with(kind, &[&threads, settings].concat())?)
                }
                Some(kind) => Box::new(Peer::start_with(kind, settings)?),
                None if contender.route() == Route::Relay => {
                    Box::new(Server::start_with(&server_flags)?)
                }
                None => Box::new(Server::start_at(ANY_PORT, &server_flags)?),
            })
        };
        match contender.route() {
            Route::Direct => server(),
            Route::Shim => self.behind_shim(contender, &server_flags),
            Route::Relay => Relayed::start(server()?, Kind::Tuned, false),
            Route::Relays(kind) => Relayed::start(server()?, kind, true),
        }
    }

    fn behind_shim(&self, contender: Contender, flags: &[&str]) -> Result<Box<dyn Deployment>> {
        if !matches!(contender, Contender::VsockvTls | Contender::VsockvTunnel) {
            return Ok(Box::new(Stack::start_with(flags, &self.shim_flags)?));
        }
        let trust = Simulation::new()?;
        let stack = Stack::start_with(&[flags, &[trust.flag()]].concat(), &self.shim_flags)?;
        let workers = stack.server.workers()?;
        Ok(match contender {
            Contender::VsockvTls => Box::new(Secured::vsockv(Box::new(stack), &trust)?),
            _ => Box::new(Tunnelled::start(Box::new(stack), &trust, workers)?),
        })
    }
}

impl Site for Native<'_> {
    const NAME: &'static str = "native";
    const TITLE: &'static str = "Native speed, with a Unix socket in place of VSOCK";
    const CONTENDERS: &'static [Contender] = &[
        Contender::Vsockv,
        Contender::RedisSocat,
        Contender::RedisRelays,
        Contender::Redis,
        Contender::Valkey,
        Contender::ValkeyThreads,
        Contender::VsockvDirect,
        Contender::VsockvRelays,
        Contender::VsockvRelay,
        Contender::Vsockv64,
        Contender::Vsockv512,
        Contender::Vsockv4096,
        Contender::VsockvTls,
        Contender::RedisTls,
        Contender::VsockvTunnel,
    ];
    const USUAL: &'static [Contender] = Self::CONTENDERS.split_at(7).0;

    fn method(&self) -> String {
        let places = match self.load_cpu() {
            Some(cpu) => format!(
                "memtier has CPU {cpu} and the whole stack has CPU {}. That is unfair to Valkey's \
                 I/O threads, which need more CPUs: see `--unpinned`.",
                self.stack_cpu
            ),
            None => "Nothing is pinned, so memtier and the stack compete for all CPUs.".into(),
        };
        format!(
            "{places} Each turn starts an empty server; vsockv's runs with `{}`, and Valkey's with \
             I/O threads has {}. Server CPU is that of what would run inside the enclave: the \
             server, and any inner relay. The ratios in the row of vsockv with TLS are to plain \
             vsockv, and those of Redis with TLS have vsockv with TLS on top. Those of the tunnel, \
             which is part of the stack, are to vsockv with TLS.",
            self.server_flags.join(" "),
            self.io_threads,
        )
    }

    fn load_cpu(&self) -> Option<usize> {
        (!self.server.unpinned).then_some(self.load_cpu)
    }

    fn deploy(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>> {
        let start = || self.start(contender, &self.settings);
        Ok(match self.server.unpinned {
            true => start()?,
            false => on_cpu(self.stack_cpu, start)?,
        })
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

impl Deployment for Server {
    fn address(&self) -> &Address {
        Server::address(self)
    }

    fn server(&self) -> Result<&Process> {
        Ok(&self.process)
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        let (inside, outside) = (self.process.cpu_time()?, None);
        Ok(CpuTimes { inside, outside })
    }
}

struct Relayed {
    outer: Relay,
    inner: Option<Relay>,
    server: Box<dyn Deployment>,
    _folder: TempDir,
}

impl Relayed {
    fn start(
        server: Box<dyn Deployment>,
        kind: Kind,
        has_inner: bool,
    ) -> Result<Box<dyn Deployment>> {
        let folder = TempDir::new()?;
        let inner = || Relay::inner(kind, &folder.path().join("link.sock"), server.address());
        let inner = has_inner.then(inner).transpose()?;
        let link = inner.as_ref().map_or(server.address(), Relay::address);
        Ok(Box::new(Self {
            outer: Relay::outer(kind, link)?,
            inner,
            server,
            _folder: folder,
        }))
    }
}

impl Deployment for Relayed {
    fn address(&self) -> &Address {
        self.outer.address()
    }

    fn server(&self) -> Result<&Process> {
        self.server.server()
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        let outside = Some(self.outer.cpu_time()?);
        let inner = self.inner.as_ref().map(Relay::cpu_time).transpose()?;
        let inside = inner.unwrap_or_default() + self.server.cpu_times()?.inside;
        Ok(CpuTimes { inside, outside })
    }

    fn traffic(&self) -> Result<Option<Traffic>> {
        self.outer.traffic().map(Some)
    }
}
