//! The options of VSOCK sockets.

use std::io;

use nix::sys::socket::setsockopt;
use nix::{setsockopt_impl, sockopt_impl};
use socket2::Socket;

/// Newer kernels charge each queued packet its overhead too, and reset a connection whose many
/// small packets overrun the default of 256 KiB.
const BUFFER_BYTES: u64 = 8 * 1024 * 1024;

const SO_VM_SOCKETS_BUFFER_SIZE: libc::c_int = 0;
const SO_VM_SOCKETS_BUFFER_MAX_SIZE: libc::c_int = 2;

sockopt_impl!(
    BufferSize,
    SetOnly,
    libc::AF_VSOCK,
    SO_VM_SOCKETS_BUFFER_SIZE,
    u64
);
sockopt_impl!(
    BufferMaxSize,
    SetOnly,
    libc::AF_VSOCK,
    SO_VM_SOCKETS_BUFFER_MAX_SIZE,
    u64
);

/// Widens the receive buffer. Accepted sockets inherit their listener's.
pub(super) fn widen_buffer(socket: &Socket) -> io::Result<()> {
    // The size is silently clamped to the maximum, so that comes first.
    setsockopt(socket, BufferMaxSize, &BUFFER_BYTES)?;
    Ok(setsockopt(socket, BufferSize, &BUFFER_BYTES)?)
}
