//! The ways in which a peer can break the link protocol. Each one ends the link.

use super::StreamId;

/// Why a link cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message says what it means")]
pub enum LinkError {
    #[error(
        "the peer does not speak the link protocol; check that the address is a vsockv server's"
    )]
    NotALink,
    #[error(
        "the peer speaks link versions {oldest} to {newest}, none of them ours; upgrade the older side"
    )]
    NoCommonVersion { oldest: u16, newest: u16 },
    #[error("the peer's preface is corrupt or out of range")]
    BadPreface,
    #[error("a batch's length is corrupt; suspect the kernel or the hypervisor")]
    BadBatchLength,
    #[error(
        "a batch fails its checksum, so bytes were changed or lost; suspect the kernel or the hypervisor"
    )]
    BadChecksum,
    #[error("a frame has the unknown kind {0}; upgrade the older side")]
    UnknownFrame(u8),
    #[error("a frame of kind {0} is malformed")]
    MalformedFrame(u8),
    #[error("the peer opened a stream of the unknown type {0}; upgrade the older side")]
    UnknownStreamType(u8),
    #[error("the peer opened stream {0}, which is in use or not its to open")]
    BadOpen(StreamId),
    #[error("the peer used stream {0}, which is not open")]
    UnknownStream(StreamId),
    #[error("the peer sent on stream {0} after finishing it")]
    SentAfterFinish(StreamId),
    #[error("the peer sent more on stream {0} than it had credit for")]
    CreditExceeded(StreamId),
    #[error("the peer returned more credit than it had been sent bytes")]
    CreditOverflow,
    #[error("the peer keeps sending but does not read")]
    PeerNotReading,
    #[error("the peer has been silent for {seconds} s; if it was only busy, raise link-timeout")]
    Silent { seconds: u64 },
    #[error("the peer closed the link, saying: {0}")]
    Farewell(String),
}
