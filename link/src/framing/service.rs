//! What the streams of a service link are for.

use super::frame::{CONTROL_STREAM, EGRESS_STREAM, STORAGE_STREAM};
use crate::storage::Lane;

const STOP_REQUEST: u8 = 1;

/// The purpose of a stream that is a plain pipe between the server and its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Service {
    /// The dialer serves one lane of the directory that has this
    /// [identity](crate::storage::Directory::identity).
    Storage(Lane, [u8; 16]),
    /// The dialer will carry one errand to the network.
    Egress,
    /// The dialer asks the server to save and stop, and waits for its [`Verdict`](crate::service::Verdict).
    Stop,
}

impl Service {
    pub(super) fn open_payload(self) -> Vec<u8> {
        match self {
            Self::Storage(lane, identity) => {
                [&[STORAGE_STREAM, lane as u8], &identity[..]].concat()
            }
            Self::Egress => vec![EGRESS_STREAM],
            Self::Stop => vec![CONTROL_STREAM, STOP_REQUEST],
        }
    }

    pub(super) fn from_open_payload(payload: &[u8]) -> Option<Self> {
        match payload {
            [STORAGE_STREAM, lane, identity @ ..] => {
                let lane = *Lane::ALL.get(usize::from(*lane))?;
                Some(Self::Storage(lane, identity.try_into().ok()?))
            }
            [EGRESS_STREAM] => Some(Self::Egress),
            [CONTROL_STREAM, STOP_REQUEST] => Some(Self::Stop),
            _ => None,
        }
    }
}
