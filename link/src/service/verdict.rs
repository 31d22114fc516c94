//! The answer to a stop request: one byte, then any cause as text, and then the stream ends.

use crate::printable;

const STOPPING: u8 = 0;
const CALLED_OFF: u8 = 1;

/// What became of a stop request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The server has saved what it saves at a stop, and serves no more.
    Stopping,
    /// It has not, for this reason.
    CalledOff(String),
}

impl Verdict {
    /// The most that one takes on the wire.
    pub const MAX_BYTES: usize = 1024;

    /// The bytes on the wire.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Stopping => vec![STOPPING],
            Self::CalledOff(cause) => [&[CALLED_OFF], clip(cause.as_bytes()).as_bytes()].concat(),
        }
    }

    /// Reads all that the stream has carried. It is `None` if the server gave no verdict.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [STOPPING] => Some(Self::Stopping),
            [CALLED_OFF, cause @ ..] => Some(Self::CalledOff(clip(cause))),
            _ => None,
        }
    }
}

fn clip(cause: &[u8]) -> String {
    printable(cause, Verdict::MAX_BYTES - 1)
}
