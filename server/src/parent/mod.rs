//! What the server needs of its parent: storage, a way out to the network, and word that it is
//! time to stop. The parent is untrusted, so nothing here is taken for more than bytes.
//!
//! A shim keeps a pipe open for each service, which waits on a shelf until it is needed. An own
//! `dir` is served in the same way by threads of this process, so a stalled disk is a timeout in
//! both cases.
//!
//! | Module | Its job |
//! |---|---|
//! | `links` | the thread that carries the service links |
//! | `shelf` | the pipes that wait to be taken |
//! | `stops` | the stop requests that wait for their verdict |

mod links;
mod shelf;
mod stops;

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tracing::warn;
use vsockv_attestation::is_enclave;
use vsockv_link::service::spawn_provider;
use vsockv_link::storage::Directory;
pub(crate) use vsockv_link::storage::{Lane, Volume};
use vsockv_link::{Link, Preface, Transport};
use vsockv_store::{SealKey, Settings};

use self::links::Links;
use self::shelf::Shelf;
pub(crate) use self::stops::OTHER_STOP;
use self::stops::Stops;

const NEEDS_SHIM: &str = "no shim keeps this server's files; run `vsockv-shim --dir DIR`";
/// A shim that is running attaches within about this time, and then nobody needs to be told.
const ATTACH_GRACE: Duration = Duration::from_secs(1);
const EGRESS_PIPES_MAX: usize = 8;

/// The way to the parent's services. They end with the last clone.
#[derive(Clone)]
pub(crate) struct Parent(Arc<Inner>);

struct Inner {
    desk: Arc<Desk>,
    /// `None` if the server takes no service link.
    links: Option<Links>,
    wants_storage: bool,
    wants_egress: bool,
    takes_stops: bool,
    timeout: Duration,
}

/// Where the threads that bring pipes meet those that want them.
struct Desk {
    lanes: [Shelf; 2],
    egress: Shelf,
    stops: Stops,
    has_directory: AtomicBool,
    /// Since a directory was last attached.
    has_asked_for_shim: AtomicBool,
}

impl Parent {
    /// With `dir`, this makes and locks the directory.
    pub(crate) fn new(settings: &Settings) -> io::Result<Self> {
        let storage = &settings.storage;
        let desk = Arc::new(Desk {
            lanes: Lane::ALL.map(|_| Shelf::new(1)),
            egress: Shelf::new(EGRESS_PIPES_MAX),
            stops: Stops::default(),
            has_directory: AtomicBool::new(false),
            has_asked_for_shim: AtomicBool::new(false),
        });
        if let (Some(_), Some(path)) = (&storage.seal_key, &storage.directory) {
            serve_own(Directory::open(path.as_ref())?, &desk)?;
        }
        let wants_storage = storage.is_with_parent();
        let wants_egress = matches!(storage.seal_key, Some(SealKey::Kms(_)));
        // Elsewhere there are signals, and any local user could stop the server past its ACL.
        let takes_stops = wants_storage || is_enclave();
        let links = (takes_stops || wants_egress).then(|| Links::start(&desk));
        Ok(Self(Arc::new(Inner {
            links: links.transpose()?,
            desk,
            wants_storage,
            wants_egress,
            takes_stops,
            timeout: storage.timeout,
        })))
    }

    /// Blocks until the lane is free and attached, or fails after `storage-timeout`. Drop a volume
    /// after any error, and ask again.
    pub(crate) fn volume(&self, lane: Lane) -> io::Result<Volume> {
        let (desk, timeout) = (&self.0.desk, self.0.timeout);
        let deadline = Instant::now() + timeout;
        while Instant::now() < deadline {
            let until = deadline.min(Instant::now() + ATTACH_GRACE);
            match (desk.lanes[lane as usize].take(until)).map(|pipe| Volume::new(pipe, timeout)) {
                // Its shim had already gone.
                Some(Err(cause)) if cause.kind() == ErrorKind::ConnectionAborted => {}
                Some(outcome) => return outcome,
                None if desk.has_directory.load(Relaxed) => {}
                None if desk.has_asked_for_shim.swap(true, Relaxed) => {}
                None => warn!("waiting for storage: {NEEDS_SHIM}"),
            }
        }
        let cause = match desk.has_directory.load(Relaxed) {
            true => "the storage is still busy with an earlier request; check the disk",
            false => NEEDS_SHIM,
        };
        Err(io::Error::new(ErrorKind::TimedOut, cause))
    }

    /// A fresh pipe to a shim's egress service, which begins with the first bytes written to it.
    pub(crate) fn egress(&self, patience: Duration) -> io::Result<UnixStream> {
        let pipe = self.0.desk.egress.take(Instant::now() + patience);
        pipe.ok_or_else(|| io::Error::new(ErrorKind::TimedOut, "no shim offers a way out"))
    }

    /// Completes for each stop request; those that wait together count as one. It may be cancelled.
    pub(crate) async fn stop_requested(&self) {
        self.0.desk.stops.take().await;
    }

    /// Tells whoever asked that the server has not saved.
    pub(crate) fn call_off_stop(&self, cause: &str) {
        self.0.desk.stops.call_off(cause);
    }

    /// The server's last step: tells whoever asked that it has stopped, and ends the service links.
    pub(crate) async fn leave(&self) {
        self.0.desk.stops.conclude();
        if let Some(links) = &self.0.links {
            links.stop().await;
        }
    }

    /// Adds the services to the preface of an outermost, local link.
    pub(crate) fn advertise(&self, preface: &mut Preface) {
        preface.offers_storage = self.0.wants_storage;
        preface.offers_egress = self.0.wants_egress;
        preface.offers_control = self.0.takes_stops;
    }

    /// Takes over a link that has come up with one of them.
    pub(crate) fn take_link(&self, transport: Transport, link: Link, peer: &str) -> io::Result<()> {
        let links = self.0.links.as_ref().ok_or(ErrorKind::Unsupported)?;
        links.take(transport, link, peer)
    }
}

fn serve_own(directory: Directory, desk: &Arc<Desk>) -> io::Result<()> {
    let directory = Arc::new(directory);
    desk.has_directory.store(true, Relaxed);
    for lane in Lane::ALL {
        let (directory, desk) = (Arc::clone(&directory), Arc::downgrade(desk));
        let offer = move |pipe| {
            let desk = desk.upgrade();
            desk.map(|desk| desk.lanes[lane as usize].put(pipe))
                .is_some()
        };
        spawn_provider("directory".into(), offer, move |pipe| directory.serve(pipe))?;
    }
    Ok(())
}
