//! A thread with a runtime of its own.

use std::io;
use std::sync::mpsc;

use tokio::runtime::{Builder, LocalOptions};

use crate::log;

/// Runs the future that `start` makes on a new thread, with a single-threaded runtime.
///
/// It returns once that runtime exists, so that nobody hands work to a thread that has failed. The
/// future runs as a task, and so queues behind the other tasks that are ready.
pub fn spawn_runtime<F: Future<Output = ()> + 'static>(
    name: String,
    start: impl FnOnce() -> F + Send + 'static,
) -> io::Result<()> {
    spawn_watched_runtime(name, || {}, start)
}

/// Like [`spawn_runtime`]. The thread calls `after_waiting` each time that it has waited for input.
pub fn spawn_watched_runtime<F: Future<Output = ()> + 'static>(
    name: String,
    after_waiting: fn(),
    start: impl FnOnce() -> F + Send + 'static,
) -> io::Result<()> {
    let explain = |cause: io::Error| {
        let remedy = "raise the limits on open files and threads, or use fewer workers";
        io::Error::new(
            cause.kind(),
            format!("cannot start {name}: {cause}; {remedy}"),
        )
    };
    let (failure, outcome) = mpsc::sync_channel(1);
    let body = move || {
        let mut builder = Builder::new_current_thread();
        builder.on_thread_unpark(after_waiting);
        match builder.enable_all().build_local(LocalOptions::default()) {
            Ok(runtime) => {
                drop(failure);
                drop(runtime.block_on(runtime.spawn_local(start())));
            }
            Err(cause) => drop(failure.send(cause)),
        }
    };
    let thread = std::thread::Builder::new().name(name.clone());
    thread.spawn(log::inheriting(body)).map_err(explain)?;
    outcome.recv().map_or(Ok(()), |cause| Err(explain(cause)))
}
