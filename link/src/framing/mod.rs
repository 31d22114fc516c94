//! The link protocol, which carries many clients' byte streams over one connection. It does no
//! I/O and reads no clock. `docs/link-protocol.md` specifies the bytes.
//!
//! **Handshake.** The dialer sends its [`Preface`] and waits for the acceptor's. After that each
//! side sends batches: up to 32 KiB of frames under one checksum.
//!
//! **Streams.** The dialer opens them. Both sides then send data, and the dialer may say that it
//! has finished. Each side ends with exactly one close, and answers the other's. An id is free
//! again once its close has gone both ways, so no frame can reach a later stream by mistake.
//!
//! **Credit.** Data needs credit on its stream and on the link. Stream credit returns when the
//! receiver has found the bytes a place, so a slow client holds up only itself. Link credit
//! returns on reading, which keeps the kernel's queues short. Other frames need no credit, and
//! both sides always read.
//!
//! **Pacing.** The dialer ends each partial batch with a ping, whose pong travels with the
//! replies. While four are unanswered, the next batch grows. An idle link sends at once.

mod error;
mod figures;
mod frame;
mod heartbeat;
mod inbox;
mod link;
mod outbox;
mod preface;
mod service;
mod stream;
mod window;

pub use error::LinkError;
pub use figures::{Figure, Figures, FiguresError};
pub use frame::{Endpoints, Frame, printable};
pub use heartbeat::Health;
pub use inbox::{Batch, Inbox};
pub use link::{Event, Link, Role};
pub use preface::Preface;
pub use service::Service;
pub use stream::{StreamId, StreamMap};

/// A batch starts with its length, that length inverted, and a checksum.
const BATCH_HEADER_BYTES: usize = 8;
/// This much data fills a batch.
pub(crate) const BATCH_DATA_MAX_BYTES: usize =
    crate::MESSAGE_MAX_BYTES - BATCH_HEADER_BYTES - frame::FRAME_HEADER_BYTES;
