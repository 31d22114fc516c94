//! Stacks whose server runs in an emulated guest, behind a virtio-vsock device.

use std::fs;
use std::num::NonZeroU32;

use anyhow::Result;
use tempfile::TempDir;
use vsockv_tests::address::LISTENING;
use vsockv_tests::guest::{Daemon, Guest, GuestConfig, quote};
use vsockv_tests::peer::{IN_MEMORY, READY};
use vsockv_tests::server::flag_value;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, PeerKind, Program, Shim, wait_until};

use super::relay::{self, Relay};
use super::{Contender, CpuTimes, Deployment, Site, check_no_link_was_lost};
use crate::options::ServerFlags;

const MEMORY_MEBIBYTES: u32 = 2048;
const BASELINE_SERVER: &str = "baseline-server";
const VSOCK_PORT: u32 = 6379;
const REDIS_PORT: u16 = 6379;
/// In the guest.
const ATTESTER_FOLDER: &str = "/tmp/attester";

pub(crate) struct Emulated<'a> {
    server: &'a ServerFlags,
    guest: Guest,
    upstream: Address,
    cpus: u32,
    server_flags: Vec<&'a str>,
    shim_flags: Vec<&'a str>,
    _folder: TempDir,
}

impl<'a> Emulated<'a> {
    pub(crate) fn boot(
        contenders: &[Contender],
        shim_flags: Vec<&'a str>,
        server: &'a ServerFlags,
        cpus: NonZeroU32,
    ) -> Result<Self> {
        let folder = TempDir::new()?;
        let mut programs = Vec::new();
        for contender in contenders {
            match contender {
                Contender::Vsockv => programs.push(Program::Server.path()?),
                Contender::VsockvBaseline => {
                    let copy = folder.path().join(BASELINE_SERVER);
                    fs::copy(server.launch(*contender, || Program::Server.path())?, &copy)?;
                    programs.push(copy);
                }
                _ => programs.extend([PeerKind::Redis.server()?, relay::socat()?]),
            }
        }
        let socket = folder.path().join("device.sock");
        eprintln!("booting the guest");
        let config = GuestConfig {
            programs,
            device_socket: Some(socket.clone()),
            cpus: cpus.get(),
            memory_mebibytes: MEMORY_MEBIBYTES,
        };
        let guest = server.launch(Contender::Vsockv, || Guest::boot(&config))?;
        server.check(&guest.qemu)?;
        Ok(Self {
            server,
            guest,
            upstream: Address::Hybrid(socket, VSOCK_PORT),
            cpus: cpus.get(),
            server_flags: server.words(),
            shim_flags,
            _folder: folder,
        })
    }

    /// Starts vsockv with a simulated attester, whose root and image `trust` then holds.
    pub(crate) fn deploy_attesting(&self, trust: &Simulation) -> Result<Box<dyn Deployment + '_>> {
        let program = format!("vsockv-server --attestation simulated:{ATTESTER_FOLDER}");
        let stack = self
            .server
            .launch(Contender::Vsockv, || self.deploy_vsockv(&program))?;
        for file in ["root.pem", "pcr0"] {
            let content = self.guest.run(&format!("cat {ATTESTER_FOLDER}/{file}"))?;
            fs::write(trust.path(file), content)?;
        }
        Ok(Box::new(stack))
    }

    fn spawn(&self, command: &str, flags: &[&str]) -> Result<Daemon<'_>> {
        let flags: Vec<String> = flags.iter().map(|flag| quote(flag)).collect();
        self.guest.spawn(&format!("{command} {}", flags.join(" ")))
    }

    fn deploy_vsockv(&self, program: &str) -> Result<Shimmed<'_>> {
        let command = format!("{program} --listen vsock:{VSOCK_PORT}");
        let server = self.spawn(&command, &self.server_flags)?;
        server.wait_for_log_lines(LISTENING, 1)?;
        let shim = Shim::start(&self.upstream, &self.shim_flags)?;
        let links = flag_value(&self.shim_flags, "--links")
            .or(flag_value(&self.server_flags, "--workers"))
            .map_or(Ok(usize::try_from(self.cpus)?), str::parse)?;
        shim.wait_for_links(links)?;
        Ok(Shimmed {
            guest: &self.guest,
            server,
            shim,
        })
    }

    fn deploy_redis(&self) -> Result<Relayed<'_>> {
        let command = format!("redis-server --bind 127.0.0.1 --port {REDIS_PORT}");
        let redis = self.spawn(&command, &IN_MEMORY)?;
        redis.wait_for_log_lines(READY, 1)?;
        let listen = format!("VSOCK-LISTEN:{VSOCK_PORT},{}", relay::LISTEN_OPTIONS);
        let ends = [listen.as_str(), &relay::connect_tcp(REDIS_PORT)];
        let inner = self.spawn("socat", &[relay::FLAGS, ends].concat())?;
        wait_until("socat to listen in the guest", || {
            Ok(self.upstream.connect().is_ok())
        })?;
        let outer = Relay::outer(&self.upstream)?;
        Ok(Relayed {
            guest: &self.guest,
            redis,
            inner,
            outer,
        })
    }
}

impl Site for Emulated<'_> {
    const NAME: &'static str = "guest";
    const TITLE: &'static str = "Speed with the server in an emulated guest, over virtio-vsock";
    const CONTENDERS: &'static [Contender] = &[Contender::Vsockv, Contender::RedisSocat];

    fn method(&self) -> String {
        format!(
            "The server, and for Redis + socat the inner relay, run in a Linux guest with {} \
             virtual CPU(s) under QEMU's software emulation. Nothing is pinned. Each turn starts \
             an empty server. Server CPU is the emulator's, so it includes the guest's kernel. \
             Emulation makes system calls and interrupts dearer than on Nitro, so these ratios \
             overstate what Nitro would show.",
            self.cpus
        )
    }

    fn deploy(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>> {
        self.server.launch(contender, || {
            Ok(match contender {
                Contender::Vsockv => {
                    Box::new(self.deploy_vsockv(Program::Server.name())?) as Box<dyn Deployment>
                }
                Contender::VsockvBaseline => Box::new(self.deploy_vsockv(BASELINE_SERVER)?),
                _ => Box::new(self.deploy_redis()?),
            })
        })
    }
}

struct Shimmed<'a> {
    guest: &'a Guest,
    server: Daemon<'a>,
    shim: Shim,
}

impl Deployment for Shimmed<'_> {
    fn address(&self) -> &Address {
        self.shim.address()
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        let outside = Some(self.shim.process.cpu_time()?);
        Ok(CpuTimes {
            inside: self.guest.qemu.cpu_time()?,
            outside,
        })
    }

    fn finish(&self) -> Result<()> {
        check_no_link_was_lost(&self.shim.process)?;
        self.server.stop("KILL")?;
        Ok(())
    }
}

struct Relayed<'a> {
    guest: &'a Guest,
    redis: Daemon<'a>,
    inner: Daemon<'a>,
    outer: Relay,
}

impl Deployment for Relayed<'_> {
    fn address(&self) -> &Address {
        self.outer.address()
    }

    fn cpu_times(&self) -> Result<CpuTimes> {
        // The guest comes first, so that it is not charged for closing the connections.
        let inside = self.guest.qemu.cpu_time()?;
        Ok(CpuTimes {
            inside,
            outside: Some(self.outer.cpu_time()?),
        })
    }

    fn finish(&self) -> Result<()> {
        self.inner.stop("KILL")?;
        self.redis.stop("KILL")?;
        // socat's children would take CPU time from the next turn.
        self.guest
            .run("while pidof socat >/dev/null; do usleep 100000; done")?;
        Ok(())
    }
}
