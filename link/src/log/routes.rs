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

impl Job {
    fn run(self, mut print: impl FnMut(&str)) {
        match self {
            Self::Write(line, speaker) => {
                print(&line);
                speaker.waiting_bytes.fetch_sub(line.len(), Relaxed);
            }
            Self::Confirm(written) => drop(written),
        }
    }
}

/// From now on, no thread that has called [`speak_for`] waits for standard error.
pub fn write_in_background() -> io::Result<()> {
    let (queue, jobs) = mpsc::channel::<Job>();
    thread::Builder::new().name("log".into()).spawn(|| {
        for job in jobs {
            job.run(super::print);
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
        match QUEUE.get() {
            Some(queue) => self.enqueue(queue, line, notice),
            None => super::print(&line),
        }
    }

    fn enqueue(
        self: &Arc<Self>,
        queue: &mpsc::Sender<Job>,
        line: String,
        notice: impl FnOnce(usize) -> String,
    ) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_whose_lines_pile_up_loses_only_its_own_and_says_how_many() {
        let ((queue, jobs), mut log) = (mpsc::channel(), String::new());
        let [loud, quiet] = [(); 2].map(|()| Arc::<Speaker>::default());
        let say = |speaker: &Arc<Speaker>, line: &str| {
            speaker.enqueue(&queue, line.into(), |lost| format!("lost {lost}; "));
        };
        let mut write = || (jobs.try_iter()).for_each(|job: Job| job.run(|line| log += line));
        (0..7).for_each(|_| say(&loud, &" ".repeat(WAITING_MAX_BYTES / 4)));
        say(&quiet, "quiet; ");
        write();
        say(&loud, "loud; ");
        say(&loud, "again");
        write();
        assert_eq!(&log[WAITING_MAX_BYTES..], "quiet; lost 3; loud; again");
    }
}
