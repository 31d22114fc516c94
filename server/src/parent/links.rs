//! The thread that carries the service links, so that they never wait behind a busy worker.

use std::io;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tracing::{info, warn};
use vsockv_link::service::{STORAGE_TAKEN, Service, ServiceLink};
use vsockv_link::{Link, Transport, spawn_runtime};

use super::Desk;
use crate::serve::{Ration, STOPPING};

/// A shim has one, and so has each stop request.
const LINKS_MAX: usize = 16;
const FULL: &str = "the server has too many service links";
const REPLACED: &str = "a newer link has brought the same directory";

/// The thread, as the workers see it. Dropping this stops it.
pub(super) struct Links {
    arrivals: mpsc::Sender<Arrival>,
    /// The thread holds a receiver for as long as it runs.
    stopping: watch::Sender<bool>,
}

struct Arrival {
    socket: OwnedFd,
    link: Link,
    peer: String,
}

impl Links {
    pub(super) fn start(desk: &Arc<Desk>) -> io::Result<Self> {
        let (arrivals, arrived) = mpsc::channel(LINKS_MAX);
        let stopping = watch::Sender::new(false);
        let host = Host {
            desk: Arc::clone(desk),
            keeper: watch::Sender::new(None),
            stopping: stopping.subscribe(),
            lines: Ration::new("service links"),
        };
        spawn_runtime("services".into(), || Rc::new(host).run(arrived))?;
        Ok(Self { arrivals, stopping })
    }

    pub(super) fn take(&self, transport: Transport, link: Link, peer: &str) -> io::Result<()> {
        let (socket, peer) = (transport.detach()?, peer.to_owned());
        let sent = self.arrivals.try_send(Arrival { socket, link, peer });
        sent.map_err(|_| io::Error::other(FULL))
    }

    pub(super) async fn stop(&self) {
        self.stopping.send_replace(true);
        self.stopping.closed().await;
    }
}

/// The one link that serves storage. Two would split the store between their directories.
#[derive(Clone, Copy)]
struct Keeper {
    link_number: u64,
    directory: [u8; 16],
}

struct Host {
    desk: Arc<Desk>,
    keeper: watch::Sender<Option<Keeper>>,
    stopping: watch::Receiver<bool>,
    lines: Ration,
}

impl Host {
    async fn run(self: Rc<Self>, mut arrived: mpsc::Receiver<Arrival>) {
        let (mut links, mut count) = (JoinSet::new(), 0);
        loop {
            tokio::select! {
                biased;
                () = self.stopped() => break,
                Some(_) = links.join_next() => {}
                Some(arrival) = arrived.recv() => if links.len() < LINKS_MAX {
                    count += 1;
                    links.spawn_local(Rc::clone(&self).serve(arrival, count));
                } else if self.lines.allows() {
                    warn!("refused a service link from {}: {FULL}", arrival.peer);
                },
            }
        }
        drop(arrived);
        while links.join_next().await.is_some() {}
    }

    async fn stopped(&self) {
        let _ = self.stopping.clone().wait_for(|&stopping| stopping).await;
    }

    async fn serve(self: Rc<Self>, Arrival { socket, link, peer }: Arrival, number: u64) {
        let Ok(transport) = Transport::attach(socket) else {
            return;
        };
        let mut link = ServiceLink::new(transport, link);
        let trouble = tokio::select! {
            biased;
            () = self.stopped() => None,
            trouble = self.carry(&mut link, number, &peer) => Some(trouble),
        };
        if self.is_keeper(number) {
            self.appoint(None);
            if let Some(cause) = trouble.as_ref().filter(|_| self.lines.allows()) {
                warn!("storage is detached from {peer}: {cause}");
            }
        }
        if trouble.is_none() {
            link.send_verdicts().await;
        }
        link.leave(trouble.as_deref().unwrap_or(STOPPING)).await;
    }

    /// Passes the link's pipes on, and returns why it ends.
    async fn carry(&self, link: &mut ServiceLink, number: u64, peer: &str) -> String {
        let (mut keeper, mut was_keeper) = (self.keeper.subscribe(), false);
        loop {
            let (service, pipe) = tokio::select! {
                biased;
                _ = keeper.wait_for(|it| it.is_none_or(|it| it.link_number != number)), if was_keeper => {
                    return REPLACED.into();
                }
                opened = link.carry() => match opened {
                    Ok(opened) => opened,
                    Err(cause) => return cause.to_string(),
                },
            };
            match service {
                Service::Storage(lane, directory) => {
                    if !was_keeper && !self.admit(number, directory, peer) {
                        return STORAGE_TAKEN.into();
                    }
                    was_keeper = true;
                    self.desk.lanes[lane as usize].put(pipe);
                }
                Service::Egress => self.desk.egress.put(pipe),
                Service::Stop => self.desk.stops.add(pipe),
                _ => {}
            }
        }
    }

    /// A directory is locked by its shim, so a second link for it shows that the first is dead,
    /// even if its close never comes.
    fn admit(&self, link_number: u64, directory: [u8; 16], peer: &str) -> bool {
        let is_free = (self.keeper.borrow()).is_none_or(|keeper| keeper.directory == directory);
        if is_free {
            self.appoint(Some(Keeper {
                link_number,
                directory,
            }));
        }
        match (self.lines.allows(), is_free) {
            (true, true) => info!("storage is attached from {peer}"),
            (true, false) => warn!("refused storage from {peer}: {STORAGE_TAKEN}"),
            (false, _) => {}
        }
        is_free
    }

    fn is_keeper(&self, number: u64) -> bool {
        (self.keeper.borrow()).is_some_and(|keeper| keeper.link_number == number)
    }

    fn appoint(&self, keeper: Option<Keeper>) {
        self.keeper.send_replace(keeper);
        self.desk.has_directory.store(keeper.is_some(), Relaxed);
        self.desk.has_asked_for_shim.store(false, Relaxed);
    }
}
