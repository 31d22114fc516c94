//! Answers repeated reads without the server. There is no I/O here, and time is passed in.
//!
//! Three rules keep it right, and `docs/cache.md` says what follows from them.
//!
//! 1. An entry is made before its read is sent, so no invalidation that overtakes the reply is missed.
//! 2. The server sends every invalidation on every session, ahead of any later reply. By the time
//!    that a client hears of a write, the entries that it spoils are stale.
//! 3. A session's clients are answered only while its latest echoed nonce is younger than the bound.
//!
//! | Module | Its job |
//! |---|---|
//! | `table` | the entries, their keys, and eviction |
//! | `flight`, `fill` | a read that is on its way to fill an entry, those who wait for it, and its reply |
//! | `shared` | the one cache that all sessions share |
//! | `feed` | one session's invalidations and nonces |
//! | `conversation` | cuts one client's bytes into requests |
//! | `routing` | decides where each of those goes |
//! | `owed` | keeps that client's replies in order |
//! | `scan` | finds the end of a value |

mod conversation;
mod feed;
mod fill;
mod flight;
mod owed;
mod routing;
mod scan;
mod shared;
mod table;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use self::conversation::Conversation;
pub(crate) use self::feed::Feed;
pub(crate) use self::shared::Cache;

/// A reading of a monotonic clock.
pub(crate) type Moment = Duration;

/// How long a read waits for the same read of another client, which may be stuck.
pub(crate) const PATIENCE: Duration = Duration::from_millis(250);
/// What an idle client may keep allocated, in each of its buffers.
const RETAINED_BYTES: usize = 1024;
