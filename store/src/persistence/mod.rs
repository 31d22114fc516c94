//! What the store does so that its data can outlive it. The program around it seals the bytes and
//! moves them; docs/storage.md says what users see.
//!
//! | Module | Its job |
//! |---|---|
//! | `journal` | numbers the records of effects, and queues them for the log |
//! | `snapshot` | all the data at one instant, as records |
//! | `loader` | applies the records of a snapshot and of the logs after it |
//! | `history` | the runs that wrote this store, and positions in it |
//! | `desk`, `schedule`, `errands` | how storage stands; when a snapshot is due; what clients have asked for |
//! | `brakes` | the states in which requests wait or are refused |
//! | `durability` | who waits for the disk |
//! | `users`, `libraries` | the effects that concern no key |

mod brakes;
mod desk;
mod durability;
mod errands;
mod history;
mod journal;
#[cfg(feature = "scripting")]
mod libraries;
mod loader;
mod schedule;
mod snapshot;
mod users;

pub(crate) use self::brakes::{Brake, Brakes};
pub(crate) use self::desk::{Desk, Persistence, Phase};
pub(crate) use self::durability::Promise;
pub use self::errands::{Answer, Errand, Stop};
pub use self::history::{Position, StoreId};
pub(crate) use self::journal::Journal;
pub use self::journal::{LogStart, Piece, Work};
pub use self::loader::{LoadError, Loader};
pub(crate) use self::schedule::Reasons;
pub use self::snapshot::Snapshot;
