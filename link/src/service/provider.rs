//! Pipes, and the threads that serve them.

use std::io;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, recv, sockopt};
use tracing::debug;

use crate::log;

/// The kernel may grant less.
const PIPE_BUFFER_BYTES: usize = 1024 * 1024;
/// After a pipe that nobody used, so that a peer that closes each at once keeps no thread busy.
const UNUSED_PAUSE: Duration = Duration::from_millis(20);

/// The two ends of a new pipe.
pub fn pipe() -> io::Result<(UnixStream, UnixStream)> {
    let (one, other) = UnixStream::pair()?;
    for end in [&one, &other] {
        sockopt::set_socket_send_buffer_size(end, PIPE_BUFFER_BYTES)?;
    }
    Ok((one, other))
}

/// Whether the other end of a pipe is still held, or has left bytes to read.
pub fn is_open(pipe: &UnixStream) -> bool {
    matches!(peek(pipe, RecvFlags::DONTWAIT), Ok(1..) | Err(Errno::AGAIN))
}

/// Starts a thread that provides a service on one pipe at a time. It passes the far end of each to
/// `offer`, and the near end to `serve` once bytes have come. It ends when `offer` returns false.
///
/// The next pipe is offered only when `serve` has returned, so no request from an abandoned pipe
/// can take effect after one from its successor.
pub fn spawn_provider(
    name: String,
    offer: impl Fn(UnixStream) -> bool + Send + 'static,
    serve: impl Fn(UnixStream) + Send + 'static,
) -> io::Result<()> {
    let provide = move || {
        loop {
            match pipe() {
                Ok((near, far)) => {
                    if !offer(far) {
                        return;
                    }
                    if let Ok(1..) = peek(&near, RecvFlags::empty()) {
                        serve(near);
                        continue;
                    }
                }
                Err(cause) => debug!("cannot make a pipe for a service: {cause}"),
            }
            thread::sleep(UNUSED_PAUSE);
        }
    };
    let thread = thread::Builder::new().name(name);
    thread.spawn(log::inheriting(provide)).map(drop)
}

fn peek(pipe: &UnixStream, flags: RecvFlags) -> Result<usize, Errno> {
    let peeked = retry_on_intr(|| recv(pipe, &mut [0; 1], flags | RecvFlags::PEEK));
    peeked.map(|(count, _)| count)
}
