//! Cluster mode: which node has which keys. docs/cluster.md says what users see.
//!
//! Nodes never talk to each other. Each has a declared [`SlotMap`], and the owner's tool takes them
//! from one map to the next in [stages](Stage).
//!
//! | Module | Its job |
//! |---|---|
//! | `slots` | the slot of a key, and sets of slots |
//! | `map`, `balance` | the nodes and their slots; sharing slots out evenly |
//! | `membership` | one node's place, and the steps that change it |
//! | `routes` | what the workers look up for each request |
//! | `stored` | keeps the membership with the data, and holds the two against each other |

mod balance;
mod map;
mod membership;
mod routes;
mod slots;
mod stored;

pub use self::map::{MapError, Node, SlotMap};
pub(crate) use self::membership::Step;
pub use self::membership::{Membership, Stage};
pub(crate) use self::routes::{Cluster, Route};
pub(crate) use self::slots::hash_tag;
pub use self::slots::{SLOT_COUNT, Slots, slot_of};
pub(crate) use self::stored::Placement;
