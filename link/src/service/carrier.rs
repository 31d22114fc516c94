//! Moves bytes between a service link and its pipes, on either side.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::os::unix::net::UnixStream;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::timeout;

use super::bridge::Bridge;
use super::{Service, pipe};
use crate::framing::BATCH_DATA_MAX_BYTES;
use crate::{Event, Link, StreamId, Traffic, Transport, TransportError};

/// With those that are closed and still deliver. Further streams are closed at once.
const PIPES_MAX: usize = 32;
/// How long a link that leaves waits to have sent its verdicts.
const VERDICT_PATIENCE: Duration = Duration::from_secs(1);

/// A link whose streams are pipes. Dropping it ends them all.
pub struct ServiceLink {
    transport: Transport,
    pipes: Pipes,
    /// The most that one read of a pipe takes, which fills a batch.
    buffer: Box<[u8]>,
}

struct Pipes {
    link: Link,
    bridges: Vec<Bridge>,
    /// The far ends of those that the peer has opened, until they are taken.
    opened: VecDeque<(Service, UnixStream)>,
}

impl ServiceLink {
    /// Takes over a link that has just come up.
    pub fn new(transport: Transport, link: Link) -> Self {
        // A read waits for this much credit, which a peer need not return before half is due.
        let window = (link.peer().stream_window_bytes).min(link.peer().link_window_bytes);
        let buffer = vec![0; BATCH_DATA_MAX_BYTES.min(window as usize / 2)].into();
        let pipes = Pipes {
            link,
            bridges: Vec::new(),
            opened: VecDeque::new(),
        };
        Self {
            transport,
            pipes,
            buffer,
        }
    }

    /// The link itself.
    pub fn link(&self) -> &Link {
        &self.pipes.link
    }

    /// As the dialer, opens a stream and joins it to `pipe`. If that cannot be, the pipe is closed.
    pub fn open(&mut self, service: Service, pipe: UnixStream) {
        // A peer that returns no credit keeps old pipes from ending.
        if self.pipes.bridges.len() < PIPES_MAX
            && let Some(id) = self.pipes.link.open_service(service)
        {
            self.pipes.join(service, id, pipe);
        }
    }

    /// Carries traffic until the peer opens a stream, which only a dialer does, or the link ends.
    /// It may be cancelled at any point.
    pub async fn carry(&mut self) -> Result<(Service, UnixStream), TransportError> {
        poll_fn(|cx| {
            self.pump(cx)?;
            (self.pipes.opened.pop_front()).map_or(Poll::Pending, |opened| Poll::Ready(Ok(opened)))
        })
        .await
    }

    /// What has crossed since the last call.
    pub fn take_traffic(&mut self) -> Traffic {
        self.transport.take_traffic()
    }

    /// Carries traffic until the verdicts that have been written are sent, or for a second.
    pub async fn send_verdicts(&mut self) {
        let sent = poll_fn(|cx| {
            let is_lost = self.pump(cx).is_err();
            self.pipes.opened.clear();
            match is_lost || (self.pipes.bridges.iter()).all(|it| it.service != Service::Stop) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            }
        });
        let _ = timeout(VERDICT_PATIENCE, sent).await;
    }

    /// Ends all pipes at once, and tells the peer why the link ends.
    pub fn leave(mut self, reason: &str) -> impl Future<Output = ()> + use<> {
        self.transport.leave(&mut self.pipes.link, reason)
    }

    fn pump(&mut self, cx: &mut Context<'_>) -> Result<(), TransportError> {
        let (transport, pipes) = (&mut self.transport, &mut self.pipes);
        transport.keep_alive(cx, &mut pipes.link)?;
        // The runtime's budget for one task ends both loops, if the windows do not.
        while transport.poll_read(cx)?.is_ready() {
            while let Some(batch) = transport.next_batch()? {
                for frame in batch {
                    if let Some(event) = pipes.link.handle(frame?)? {
                        pipes.handle(cx, event)?;
                    }
                }
            }
        }
        for bridge in &mut pipes.bridges {
            bridge.deliver(cx, &mut pipes.link);
        }
        // While the socket is blocked, the open batch may as well grow.
        while transport.poll_write(cx, &mut pipes.link)?.is_ready() {
            if !pipes.forward(cx, &mut self.buffer) {
                pipes.link.flush();
                let _ = transport.poll_write(cx, &mut pipes.link)?;
                break;
            }
        }
        pipes.bridges.retain(|bridge| !bridge.is_over());
        Ok(())
    }
}

impl Pipes {
    fn handle(&mut self, cx: &mut Context<'_>, event: Event<'_>) -> io::Result<()> {
        match event {
            Event::Data(id, bytes) => {
                if let Some(bridge) = find(&mut self.bridges, id) {
                    bridge.receive(cx, &mut self.link, bytes);
                }
            }
            // The dialer has no half-close here.
            Event::Closed(id) | Event::Finished(id) => {
                self.link.close(id);
                if let Some(bridge) = find(&mut self.bridges, id) {
                    bridge.stream = None;
                }
            }
            Event::ServiceOpened(id, service) if self.bridges.len() < PIPES_MAX => {
                let (near, far) = pipe()?;
                self.join(service, id, near);
                self.opened.push_back((service, far));
            }
            Event::ServiceOpened(id, _)
            | Event::Opened(id, _)
            | Event::LogOpened(id)
            | Event::FeedOpened(id, _)
            | Event::MetricsOpened(id) => self.link.close(id),
            Event::Writable(_) => {}
        }
        if self.opened.len() > PIPES_MAX {
            return Err(io::Error::other("the peer keeps opening streams"));
        }
        Ok(())
    }

    fn join(&mut self, service: Service, id: StreamId, pipe: UnixStream) {
        match Bridge::new(service, id, pipe) {
            Ok(bridge) => self.bridges.push(bridge),
            Err(_) => self.link.close(id),
        }
    }

    /// Gives the first pipe that has bytes one read, and puts it behind the others, so that a
    /// snapshot cannot starve the log. Returns whether there was one.
    fn forward(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> bool {
        let mut bridges = self.bridges.iter_mut();
        let served = bridges.position(|bridge| bridge.forward(cx, &mut self.link, buffer));
        (served.inspect(|&index| self.bridges[index..].rotate_left(1))).is_some()
    }
}

fn find(bridges: &mut [Bridge], id: StreamId) -> Option<&mut Bridge> {
    bridges.iter_mut().find(|bridge| bridge.stream == Some(id))
}
