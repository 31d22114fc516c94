//! Stacks whose server runs in an emulated guest, behind a virtio-vsock device.

use std::num::NonZeroU32;
use std::{env, fs};

use anyhow::{Result, bail};
use tempfile::TempDir;
use vsockv_tests::address::LISTENING;
use vsockv_tests::guest::{Daemon, Guest, GuestConfig, quote};
use vsockv_tests::peer::{IN_MEMORY, READY};
use vsockv_tests::server::flag_value;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Address, Process, Program, Shim, wait_until};

use super::relay::{self, Kind, Relay};
use super::secured::Secured;
use super::tunnelled::Tunnelled;
use super::{Contender, CpuTimes, Deployment, Route, Site, check_no_link_was_lost, tuned};
use crate::options::ServerFlags;
use crate::traffic::Traffic;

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
        for &contender in contenders {
            programs.push(match contender.peer() {
                Some(peer) => peer.server()?,
                None if contender == Contender::VsockvBaseline => {
                    let copy = folder.path().join(BASELINE_SERVER);
                    fs::copy(server.launch(contender, || Program::Server.path())?, &copy)?;
                    copy
                }
                None => Program::Server.path()?,
            });
            match contender.route() {
                Route::Relays(Kind::Socat) => programs.push(relay::socat()?),
                Route::Relays(Kind::Tuned) => programs.push(env::current_exe()?),
                _ => {}
            }
        }
        programs.sort();
        programs.dedup();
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

    fn spawn(&self, command: &str, flags: &[&str]) -> Result<Daemon<'_>> {
        let flags: Vec<String> = flags.iter().map(|flag| quote(flag)).collect();
        self.guest.spawn(&format!("{command} {}", flags.join(" ")))
    }

    /// Starts vsockv with a simulated attester, whose root and image `trust` then holds.
    pub(crate) fn deploy_attesting(&self, trust: &Simulation) -> Result<Box<dyn Deployment + '_>> {
        let settings = format!("--attestation simulated:{ATTESTER_FOLDER}");
        let stack = self.deploy_shimmed(Contender::Vsockv, &settings)?;
        for file in ["root.pem", "pcr0"] {
            let content = self.guest.run(&format!("cat {ATTESTER_FOLDER}/{file}"))?;
            fs::write(trust.path(file), content)?;
        }
        Ok(Box::new(stack))
    }

    fn assemble(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>> {
        let trust = Simulation::new()?;
        Ok(match (contender, contender.route()) {
            (Contender::VsockvTls, _) => {
                Box::new(Secured::vsockv(self.deploy_attesting(&trust)?, &trust)?)
            }
            (Contender::VsockvTunnel, _) => {
                let stack = self.deploy_attesting(&trust)?;
                Box::new(Tunnelled::start(stack, &trust, self.workers()?)?)
            }
            (_, Route::Shim) => Box::new(self.deploy_shimmed(contender, "")?),
            (_, Route::Relays(kind)) => Box::new(self.deploy_relayed(contender, kind)?),
            (_, Route::Relay) => Box::new(Relayed {
                guest: &self.guest,
                inside: vec![
                    self.start_vsockv(contender, &format!("--listen vsock:{VSOCK_PORT}"))?,
                ],
                outer: Relay::outer(Kind::Tuned, &self.upstream)?,
            }),
            (_, Route::Direct) => bail!("{} cannot be reached in a guest", contender.label()),
        })
    }

    fn workers(&self) -> Result<usize> {
        let given = flag_value(&self.server_flags, "--workers");
        Ok(given.map_or(Ok(usize::try_from(self.cpus)?), str::parse)?)
    }

    fn start_vsockv(&self, contender: Contender, settings: &str) -> Result<Daemon<'_>> {
        let program = match contender {
            Contender::VsockvBaseline => BASELINE_SERVER,
            _ => Program::Server.name(),
        };
        let variable = contender
            .variable()
            .map(|(name, value)| format!("env {name}={value} "));
        let command = format!("{}{program} {settings}", variable.unwrap_or_default());
        let server = self.spawn(&command, &self.server_flags)?;
        server.wait_for_log_lines(LISTENING, 1)?;
        Ok(server)
    }

    fn deploy_shimmed(&self, contender: Contender, settings: &str) -> Result<Shimmed<'_>> {
        let server = self.start_vsockv(
            contender,
            &format!("--listen vsock:{VSOCK_PORT} {settings}"),
        )?;
        let shim = Shim::start(&self.upstream, &self.shim_flags)?;
        let links = flag_value(&self.shim_flags, "--links");
        shim.wait_for_links(links.map_or(Ok(self.workers()?), str::parse)?)?;
        Ok(Shimmed {
            guest: &self.guest,
            server,
            shim,
        })
    }

    fn deploy_relayed(&self, contender: Contender, kind: Kind) -> Result<Relayed<'_>> {
        let tcp = format!("tcp:127.0.0.1:{REDIS_PORT}");
        let server = if contender.peer().is_some() {
            let command = format!("redis-server --bind 127.0.0.1 --port {REDIS_PORT}");
            let redis = self.spawn(&command, &IN_MEMORY)?;
            redis.wait_for_log_lines(READY, 1)?;
            redis
        } else {
            self.start_vsockv(contender, &format!("--listen {tcp}"))?
        };
        let inner = if kind == Kind::Socat {
            let listen = format!("VSOCK-LISTEN:{VSOCK_PORT},{}", relay::LISTEN_OPTIONS);
            let ends = [listen.as_str(), &relay::connect_tcp(REDIS_PORT)];
            self.spawn("socat", &[relay::FLAGS, ends].concat())?
        } else {
            let this = env::current_exe()?;
            let program = quote(&this.file_name().unwrap_or_default().to_string_lossy());
            self.spawn(
                &program,
                &[tuned::SUBCOMMAND, &format!("vsock:{VSOCK_PORT}"), &tcp],
            )?
        };
        wait_until("the relay to listen in the guest", || {
            Ok(self.upstream.connect().is_ok())
        })?;
        Ok(Relayed {
            guest: &self.guest,
            inside: vec![inner, server],
            outer: Relay::outer(kind, &self.upstream)?,
        })
    }
}

impl Site for Emulated<'_> {
    const NAME: &'static str = "guest";
    const TITLE: &'static str = "Speed with the server in an emulated guest, over virtio-vsock";
    const CONTENDERS: &'static [Contender] = &[
        Contender::Vsockv,
        Contender::RedisSocat,
        Contender::RedisRelays,
        Contender::VsockvRelays,
        Contender::VsockvRelay,
        Contender::Vsockv64,
        Contender::Vsockv512,
        Contender::Vsockv4096,
        Contender::VsockvTls,
        Contender::VsockvTunnel,
    ];
    const USUAL: &'static [Contender] = &[Contender::Vsockv, Contender::RedisSocat];

    fn method(&self) -> String {
        format!(
            "The server, and any inner relay, run in a Linux guest with {} \
             virtual CPU(s) under QEMU's software emulation. Nothing is pinned. Each turn starts \
             an empty server. Server CPU is the emulator's, so it includes the guest's kernel. \
             Emulation makes system calls and interrupts dearer than on Nitro, so these ratios \
             overstate what Nitro would show.",
            self.cpus
        )
    }

    fn deploy(&self, contender: Contender) -> Result<Box<dyn Deployment + '_>> {
        self.server.launch(contender, || self.assemble(contender))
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

    fn shim(&self) -> Option<&Process> {
        Some(&self.shim.process)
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
    inside: Vec<Daemon<'a>>,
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

    fn traffic(&self) -> Result<Option<Traffic>> {
        self.outer.traffic().map(Some)
    }

    fn finish(&self) -> Result<()> {
        for program in &self.inside {
            program.stop("KILL")?;
        }
        // socat's children would take CPU time from the next turn.
        self.guest
            .run("while pidof socat >/dev/null; do usleep 100000; done")?;
        Ok(())
    }
}
