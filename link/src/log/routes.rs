//! What the log does for a shim with several routes: it names them, and makes none wait.
//!
//! A write to standard error blocks while nobody reads it, and one route's lines may be what has
//! filled it. So one thread writes them all, and a route whose lines pile up loses only its own.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

/// For the lines of one route that wait to be written.
const WAITING_MAX_BYTES: usize = 1024 * 1024;

static QUEUE: OnceLock<mpsc::Sender<Job>> = OnceLock::new();

thread_local! {
    static SPEAKER: RefCell<Option<Arc<Speaker>>> = const { RefCell::new(None) };
}

/// The threads of one route, or those of none.
#[derive(Default)]
pub(super) struct Speaker {
    pub(super) route: Option<String>,
    waiting_bytes: AtomicUsize,
    lost_lines: AtomicUsize,
}

enum Job {
    Write(String, Arc<Speaker>),
    /// Dropping it says that all before it is written.
    Confirm(mpsc::Sender<()>),
}

/// From now on, no thread that has called [`speak_for`] waits for standard error.
pub fn write_in_background() -> io::Result<()> {
    let (queue, jobs) = mpsc::channel();
    thread::Builder::new().name("log".into()).spawn(|| {
        for job in jobs {
            match job {
                Job::Write(line, speaker) => {
                    super::print(&line);
                    speaker.waiting_bytes.fetch_sub(line.len(), Relaxed);
                }
                Job::Confirm(written) => drop(written),
            }
        }
    })?;
    QUEUE.get_or_init(|| queue);
    Ok(())
}

/// Waits for the lines that are being written in the background, but no longer than `patience`.
pub fn flush(patience: Duration) {
    if let Some(queue) = QUEUE.get() {
        let (written, confirmation) = mpsc::channel();
        let _ = queue.send(Job::Confirm(written));
        let _ = confirmation.recv_timeout(patience);
    }
}

/// Says whose the calling thread's lines are: a route's, or the program's own.
pub fn speak_for(route: Option<&str>) {
    SPEAKER.set(Some(Arc::new(Speaker {
        route: route.map(String::from),
        ..Speaker::default()
    })));
}

/// Wraps the body of a new thread, which then speaks for whom the calling one does.
pub fn inheriting(body: impl FnOnce() + Send) -> impl FnOnce() + Send {
    let speaker = speaker();
    move || {
        SPEAKER.set(speaker);
        body();
    }
}

pub(super) fn speaker() -> Option<Arc<Speaker>> {
    // A thread that is ending may still log.
    SPEAKER.try_with(|it| it.borrow().clone()).ok().flatten()
}

impl Speaker {
    /// Has `line` written, or counts it as lost. `notice` makes the line that tells of such losses.
    pub(super) fn say(self: &Arc<Self>, line: String, notice: impl FnOnce(usize) -> String) {
        let Some(queue) = QUEUE.get() else {
            return super::print(&line);
        };
        if self.waiting_bytes.load(Relaxed) >= WAITING_MAX_BYTES {
            self.lost_lines.fetch_add(1, Relaxed);
            return;
        }
        let lines = match self.lost_lines.swap(0, Relaxed) {
            0 => line,
            lost => notice(lost) + &line,
        };
        self.waiting_bytes.fetch_add(lines.len(), Relaxed);
        let _ = queue.send(Job::Write(lines, Arc::clone(self)));
    }
}
