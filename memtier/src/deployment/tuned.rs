//! A relay as good as one can be that gives each client a connection of its own.
//!
//! It has one event-driven thread and 32 KiB buffers. Its sockets are those of the shim, with no
//! Nagle delay, so what sets the two apart is multiplexing alone.

use std::cell::Cell;
use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use anyhow::Result;
use tokio::runtime::Builder;
use tokio::task::{LocalSet, spawn_local};
use vsockv_link::{Address, Listener, MESSAGE_MAX_BYTES, Socket, process};
use vsockv_tests::address::LISTENING;

/// The hidden subcommand that calls [`run`].
pub(crate) const SUBCOMMAND: &str = "relay";
/// What it logs, with its writes and their bytes so far, whenever its last client has gone.
pub(super) const IDLE: &str = "idle after ";
const BACKLOG: u32 = 1024;

#[derive(Default)]
struct Tally {
    clients: Cell<u64>,
    writes: Cell<u64>,
    bytes: Cell<u64>,
}

pub(crate) fn run(listen: &Address, upstream: &Address) -> Result<()> {
    process::raise_descriptor_limit();
    let runtime = Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        let listener = Listener::bind(listen, Some(BACKLOG))?;
        println!("{LISTENING}{}\n{IDLE}0 0", listener.address());
        let tally = Rc::<Tally>::default();
        loop {
            let client = Socket::new(listener.accept().await?.socket)?;
            if tally.clients.replace(tally.clients.get() + 1) == 0 {
                println!("busy");
            }
            let (upstream, tally) = (upstream.clone(), Rc::clone(&tally));
            spawn_local(async move {
                // The load reports a lost connection itself.
                let _ = relay(client, &upstream, &tally).await;
                if tally.clients.replace(tally.clients.get() - 1) == 1 {
                    println!("{IDLE}{} {}", tally.writes.get(), tally.bytes.get());
                }
            });
        }
    })
}

/// Ends both directions with the first, since no load half-closes.
async fn relay(mut client: Socket, upstream: &Address, tally: &Tally) -> io::Result<()> {
    let mut server = Socket::connect(upstream).await?;
    let (mut requests, mut replies) = (Flow::new(), Flow::new());
    poll_fn(
        |cx| match requests.poll(cx, &mut client, &mut server, tally) {
            Poll::Pending => replies.poll(cx, &mut server, &mut client, tally),
            ended => ended,
        },
    )
    .await
}

/// One direction of one connection.
struct Flow {
    buffer: Vec<u8>,
    unsent: Range<usize>,
}

impl Flow {
    fn new() -> Self {
        let (buffer, unsent) = (vec![0; MESSAGE_MAX_BYTES], 0..0);
        Self { buffer, unsent }
    }

    fn poll(
        &mut self,
        cx: &mut Context<'_>,
        from: &mut Socket,
        to: &mut Socket,
        tally: &Tally,
    ) -> Poll<io::Result<()>> {
        loop {
            if self.unsent.is_empty() {
                match ready!(from.poll_read(cx, &mut self.buffer))? {
                    0 => return Poll::Ready(Ok(())),
                    count => self.unsent = 0..count,
                }
            }
            let count = ready!(to.poll_write(cx, &self.buffer[self.unsent.clone()]))?;
            self.unsent.start += count;
            tally.writes.update(|writes| writes + 1);
            tally.bytes.update(|bytes| bytes + count as u64);
        }
    }
}
