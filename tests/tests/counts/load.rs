//! Requests that reach the programs in the same shape every time.

use std::fs;
use std::io::Read;

use anyhow::{Result, ensure};
use vsockv_tests::tls::{Simulation, unproved_client};
use vsockv_tests::{Client, Process, Stack, Tunnel, bulk, encode, show, wait_until};

pub(crate) const OK: &str = "+OK\r\n";
pub(crate) const SMALL_VALUE: &str = "sixteen bytes ok";
/// More than a batch holds, and little enough to wait in the socket of a frozen program.
pub(crate) const LARGE_VALUE: &[u8] = &[b'v'; 42_000];

/// What a client sends at once, and what it must get. Neither step allocates without TLS.
pub(crate) struct Dialogue {
    requests: Vec<u8>,
    replies: Vec<u8>,
    received: Vec<u8>,
}

impl Dialogue {
    pub(crate) fn new(requests: Vec<u8>, replies: impl Into<Vec<u8>>) -> Self {
        let replies = replies.into();
        Self {
            requests,
            received: vec![0; replies.len()],
            replies,
        }
    }

    pub(crate) fn get(key: &str, value: impl AsRef<[u8]>) -> Self {
        Self::new(encode(&["GET", key]), bulk(value))
    }

    pub(crate) fn set(key: &str, value: impl AsRef<[u8]>) -> Self {
        Self::new(encode(&[b"SET", key.as_bytes(), value.as_ref()]), OK)
    }

    pub(crate) fn pipelined(self, depth: usize) -> Self {
        Self::new(self.requests.repeat(depth), self.replies.repeat(depth))
    }

    pub(crate) fn play(&mut self, client: &mut Client) -> Result<()> {
        client.send_raw(&self.requests)?;
        self.receive(client)
    }

    fn receive(&mut self, client: &mut Client) -> Result<()> {
        client.read_exact(&mut self.received)?;
        ensure!(self.received == self.replies, "{}", show(&self.received));
        Ok(())
    }
}

/// Each client plays the dialogue `turns` times, and a turn ends when all have their replies.
pub(crate) struct Load {
    pub(crate) name: &'static str,
    clients: usize,
    turns: usize,
    dialogue: Dialogue,
}

impl Load {
    pub(crate) fn crowd() -> Self {
        Self::new("200 clients", 200, 1, Dialogue::get("small", SMALL_VALUE))
    }

    /// Long enough for the shim to know its clients for busy.
    pub(crate) fn lasting_crowd() -> Self {
        Self {
            turns: 11,
            ..Self::crowd()
        }
    }

    pub(crate) fn handful() -> Self {
        Self::new("10 clients", 10, 1, Dialogue::get("small", SMALL_VALUE))
    }

    pub(crate) fn pipeline() -> Self {
        let dialogue = Dialogue::get("small", SMALL_VALUE).pipelined(100);
        Self::new("a pipeline of 100", 1, 1, dialogue)
    }

    pub(crate) fn lone() -> Self {
        let dialogue = Dialogue::get("small", SMALL_VALUE);
        Self::new("50 lone requests", 1, 50, dialogue)
    }

    /// These fit the credit that an idle link always has, so no scheduling can cut a batch short.
    pub(crate) fn few_large_replies() -> Self {
        Self::new("4 large replies", 4, 1, Dialogue::get("large", LARGE_VALUE))
    }

    pub(crate) fn many_large_replies() -> Self {
        Self::new(
            "100 large replies",
            100,
            1,
            Dialogue::get("large", LARGE_VALUE),
        )
    }

    pub(crate) fn large_requests() -> Self {
        let dialogue = Dialogue::set("large", LARGE_VALUE);
        Self::new("100 large requests", 100, 1, dialogue)
    }

    fn new(name: &'static str, clients: usize, turns: usize, dialogue: Dialogue) -> Self {
        Self {
            name,
            clients,
            turns,
            dialogue,
        }
    }
}

/// How clients reach the shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Path {
    Plain,
    Tls,
    Tunnel,
}

/// One worker, one link, and clients on one path to them.
pub(crate) struct System {
    clients: Vec<Client>,
    tunnel: Option<Tunnel>,
    pub(crate) stack: Stack,
    path: Path,
    _simulation: Simulation,
}

impl System {
    pub(crate) fn start(path: Path) -> Result<Self> {
        Self::start_with(path, &[])
    }

    pub(crate) fn start_with(path: Path, shim_flags: &[&str]) -> Result<Self> {
        let simulation = Simulation::new()?;
        let mut flags = vec!["--workers", "1"];
        flags.extend((path != Path::Plain).then(|| simulation.flag()));
        let stack = Stack::start_with(&flags, shim_flags)?;
        let mut tunnel = None;
        if path == Path::Tunnel {
            let started = Tunnel::start(stack.address(), &simulation, &["--sessions", "1"])?;
            tunnel.insert(started).wait_for_sessions(1)?;
        }
        let system = Self {
            clients: Vec::new(),
            tunnel,
            stack,
            path,
            _simulation: simulation,
        };
        let mut client = system.connect()?;
        Dialogue::set("small", SMALL_VALUE).play(&mut client)?;
        Dialogue::set("large", LARGE_VALUE).play(&mut client)?;
        Ok(system)
    }

    /// Freezes the program that clients talk to, and lets the first turn's requests pile up there.
    pub(crate) fn pile_up(&mut self, load: &Load) -> Result<()> {
        while self.clients.len() < load.clients {
            let mut client = self.connect()?;
            client.check(&["PING"], "+PONG\r\n")?;
            self.clients.push(client);
        }
        self.front().freeze()?;
        self.send(load)
    }

    /// Lets that program go, and plays the load to its end.
    pub(crate) fn release(&mut self, load: &mut Load) -> Result<()> {
        self.front().thaw()?;
        for turn in 0..load.turns {
            if turn > 0 {
                // Else a needless read could find the next request, and so go unnoticed.
                wait_until_asleep(&self.stack.server.process)?;
                wait_until_asleep(&self.stack.shim.process)?;
                self.send(load)?;
            }
            for client in &mut self.clients[..load.clients] {
                load.dialogue.receive(client)?;
            }
        }
        Ok(())
    }

    fn send(&mut self, load: &Load) -> Result<()> {
        let mut clients = self.clients[..load.clients].iter_mut();
        clients.try_for_each(|client| client.send_raw(&load.dialogue.requests))
    }

    fn connect(&self) -> Result<Client> {
        match &self.tunnel {
            Some(tunnel) => tunnel.client(),
            None if self.path == Path::Tls => unproved_client(self.stack.address()),
            None => self.stack.client(),
        }
    }

    fn front(&self) -> &Process {
        (self.tunnel.as_ref()).map_or(&self.stack.shim.process, |tunnel| &tunnel.process)
    }
}

fn wait_until_asleep(program: &Process) -> Result<()> {
    wait_until("every thread to sleep", || {
        let mut threads = fs::read_dir(format!("/proc/{}/task", program.id()))?;
        threads.try_fold(true, |asleep, thread| {
            // A thread that has just ended has no status.
            let status = fs::read_to_string(thread?.path().join("status"));
            Ok(asleep && status.is_ok_and(|status| status.contains("S (sleeping)")))
        })
    })
}
