//! Who a client is, and what it may do.
//!
//! The users are part of the settings, so a change to them is atomic, passes the enclave's rules,
//! and reaches each worker as a new copy that it reads without a lock. A user has one or more
//! selectors, and may send a request if one selector allows its command, keys and channels.

mod command_rules;
mod deadlines;
mod digest;
mod log;
mod login;
mod patterns;
mod rules;
mod selector;
mod user;
mod users;

pub(crate) use deadlines::{Awaited, Deadlines, Ticket};
pub(crate) use digest::{Digest, hex, parse_hex};
pub(crate) use log::{Log, Reason, Refusal};
pub(crate) use login::Login;
pub(crate) use rules::{RuleError, is_user_name, join_selectors};
pub(crate) use selector::{Denial, Selector};
pub(crate) use user::User;
pub(crate) use users::{DEFAULT_USER, Users};
