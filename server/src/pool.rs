//! Hands each connection to the worker that has the fewest of its kind.
//!
//! Links are counted apart from direct clients, because one link carries thousands of clients:
//! a shim that opens as many links as there are workers gets one on each.

use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};
use vsockv_link::Accepted;

const INBOX_JOBS: usize = 256;

/// What is known about a connection.
pub(crate) enum Arrival {
    /// Nothing has been read from it.
    Unknown,
    /// It is a link, and these are its first bytes.
    Link(Vec<u8>),
}

/// A connection on its way to a worker.
pub(crate) struct Job {
    pub(crate) connection: Accepted,
    pub(crate) arrival: Arrival,
    /// Counts towards the worker's load until it is dropped.
    pub(crate) seat: Arc<()>,
}

struct Member {
    inbox: mpsc::Sender<Job>,
    /// The clones of these are the seats.
    clients: Arc<()>,
    links: Arc<()>,
}

/// The workers, as those who have a connection to give see them.
pub(crate) struct Pool {
    members: Vec<Member>,
    /// Makes choosing a worker and taking its seat one step.
    choosing: Mutex<()>,
}

impl Pool {
    /// The pool, and each worker's inbox.
    pub(crate) fn new(workers: NonZero<u16>) -> (Arc<Self>, Vec<mpsc::Receiver<Job>>) {
        let channels = (0..workers.get()).map(|_| mpsc::channel(INBOX_JOBS));
        let (senders, inboxes): (Vec<_>, _) = channels.unzip();
        let members = senders.into_iter().map(|inbox| Member {
            inbox,
            clients: Arc::default(),
            links: Arc::default(),
        });
        let pool = Self {
            members: members.collect(),
            choosing: Mutex::default(),
        };
        (Arc::new(pool), inboxes)
    }

    /// Waits while the chosen worker's inbox is full. If it has stopped, the connection is closed.
    pub(crate) async fn assign(&self, connection: Accepted, arrival: Arrival) {
        let choosing = self.choosing.lock().await;
        let seats = self.members.iter().map(|member| match arrival {
            Arrival::Unknown => (member, &member.clients),
            Arrival::Link(_) => (member, &member.links),
        });
        let (member, seat) = seats
            .min_by_key(|(_, seat)| Arc::strong_count(seat))
            .expect("there is at least one worker");
        let job = Job {
            connection,
            arrival,
            seat: Arc::clone(seat),
        };
        drop(choosing);
        let _ = member.inbox.send(job).await;
    }
}
