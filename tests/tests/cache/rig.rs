//! A server, a relay and a caching tunnel, and the questions that every test asks of them.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use vsockv_tests::client::info_field;
use vsockv_tests::tls::Simulation;
use vsockv_tests::{Client, Relay, Stack, Tunnel, encode, show, wait_until};

/// The bound outlasts every wait of a test, so only an invalidation can end an entry.
pub(crate) const PATIENT: &str = "--cache 16mb --cache-staleness 60000";
/// Two for each of the four sessions.
pub(crate) const POOL: usize = 8;
/// By how much [`Rig::skew`] delays the slow sessions.
const SKEW: Duration = Duration::from_millis(10);
/// Time for a wrong tunnel to answer by itself. A right one passes whatever this is.
const TEMPTATION: Duration = Duration::from_millis(100);

pub(crate) struct Rig {
    pub(crate) tunnel: Tunnel,
    /// Between the tunnel and the shim.
    pub(crate) parent: Relay,
    /// Goes straight to the server.
    pub(crate) outsider: Client,
    pub(crate) stack: Stack,
    pub(crate) simulation: Simulation,
}

impl Rig {
    pub(crate) fn start(server_flags: &str) -> Result<Self> {
        Self::start_with(server_flags, PATIENT)
    }

    pub(crate) fn start_with(server_flags: &str, tunnel_flags: &str) -> Result<Self> {
        let simulation = Simulation::new()?;
        let flags = [words(server_flags), vec![simulation.flag()]].concat();
        let stack = Stack::start_with(&flags, &[])?;
        let parent = Relay::start(stack.address())?;
        let tunnel = Tunnel::start(parent.address(), &simulation, &words(tunnel_flags))?;
        tunnel.wait_for_sessions(stack.server.workers()?)?;
        Ok(Self {
            tunnel,
            parent,
            outsider: stack.server.client()?,
            stack,
            simulation,
        })
    }

    /// A client of the tunnel that has run these requests.
    pub(crate) fn client(&self, requests: &str) -> Result<Client> {
        let mut client = self.tunnel.client()?;
        run(&mut client, requests)?;
        Ok(client)
    }

    /// Clients on every session, since each new one goes to the session with the fewest.
    pub(crate) fn pool(&self, requests: &str) -> Result<Vec<Client>> {
        (0..POOL).map(|_| self.client(requests)).collect()
    }

    /// Runs requests straight on the server.
    pub(crate) fn outside(&mut self, requests: &str) -> Result<()> {
        run(&mut self.outsider, requests)
    }

    /// How many keys the server has looked up for reads.
    pub(crate) fn server_reads(&mut self) -> Result<u64> {
        let info = self.outsider.query(&["INFO", "stats"])?;
        let count = |field| info_field::<u64>(info.text()?, field);
        Ok(count("keyspace_hits")? + count("keyspace_misses")?)
    }

    /// The reply, and whether the server looked up a key for it.
    pub(crate) fn read(&mut self, client: &mut Client, request: &str) -> Result<(String, bool)> {
        let before = self.server_reads()?;
        let reply = say(client, request)?;
        Ok((reply, self.server_reads()? > before))
    }

    /// Repeats a read until the tunnel answers it alone, and gives that reply.
    pub(crate) fn warm(&mut self, client: &mut Client, request: &str) -> Result<String> {
        let mut last = String::new();
        wait_until(&format!("{request} to be cached"), || {
            let has_crossed;
            (last, has_crossed) = self.read(client, request)?;
            Ok(!has_crossed)
        })?;
        ensure!(!last.starts_with('-'), "{request} gave {last:?}");
        Ok(last)
    }

    pub(crate) fn warm_all(&mut self, clients: &mut [Client], request: &str) -> Result<()> {
        (clients.iter_mut()).try_for_each(|client| self.warm(client, request).map(drop))
    }

    pub(crate) fn wait_for_blocked_client(&mut self) -> Result<()> {
        wait_until("a client to block", || {
            Ok(self.outsider.info::<u8>("clients", "blocked_clients")? == 1)
        })
    }

    /// Delays every second session, so that a reply on one overtakes an invalidation on another.
    pub(crate) fn skew(&self) {
        (self.parent).delay_down(|session| SKEW * u32::from(session % 2 == 1));
    }

    /// Lets the parent release what it has held back, once the reads have had time to go wrong.
    pub(crate) fn release_later(&self) {
        sleep(TEMPTATION);
        self.parent.release();
    }
}

pub(crate) fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}

/// Requests whose words have no spaces, separated by semicolons.
pub(crate) fn encode_all(requests: &str) -> Vec<Vec<u8>> {
    (requests.split(';').map(|request| encode(&words(request)))).collect()
}

/// Sends requests in one write, and does not wait for their replies.
pub(crate) fn send(client: &mut Client, requests: &str) -> Result<()> {
    client.send_raw(encode_all(requests).concat())
}

/// Sends requests in one write, and gives all their replies as they were sent.
pub(crate) fn say(client: &mut Client, requests: &str) -> Result<String> {
    send(client, requests)?;
    let replies = requests.split(';').map(|_| client.read_raw());
    let replies = Result::<Vec<_>>::from_iter(replies).context(requests.to_owned())?;
    Ok(String::from_utf8_lossy(&replies.concat()).into_owned())
}

/// Sends requests one by one, and fails at an error reply.
pub(crate) fn run(client: &mut Client, requests: &str) -> Result<()> {
    requests.split(';').try_for_each(|request| {
        let reply = client.call(&words(request))?;
        ensure!(!reply.starts_with(b"-"), "{request}: {}", show(&reply));
        Ok(())
    })
}

/// A bulk string.
pub(crate) fn text(value: impl ToString) -> String {
    String::from_utf8_lossy(&vsockv_tests::bulk(value.to_string())).into_owned()
}

/// The number that a key holds.
pub(crate) fn number(client: &mut Client, key: &str) -> Result<u64> {
    Ok(client.query(&["GET", key])?.text()?.parse()?)
}

pub(crate) fn sleep_until(moment: Instant) {
    sleep(moment.saturating_duration_since(Instant::now()));
}

/// Waits for a thread, and passes on its panic.
pub(crate) fn join<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
