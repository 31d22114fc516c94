//! What a client is sent without having asked. It is encoded once for all its receivers, but for
//! a header that depends on each one's protocol.

use std::sync::Arc;

use crate::clients::share_of;
use crate::pubsub::Scope;
use crate::resp::{Protocol, Replies, SHARED_MIN_BYTES};

/// About what a header takes on the wire, and a piece of mail in its queue.
const HEADER_BYTES: usize = 32;
/// Where a subscriber in RESP2 hears of stale keys, whatever it subscribes to.
const INVALIDATION_CHANNEL: &str = "__redis__:invalidate";

#[derive(Clone)]
pub(crate) enum Mail {
    Message {
        scope: Scope,
        /// The pattern that matched, in [`Scope::Pattern`].
        pattern: Option<Arc<[u8]>>,
        /// The channel and the payload.
        body: Encoded,
    },
    /// So many keys are stale, or all are.
    Invalidation(Option<(usize, Encoded)>),
    /// The client with this id, which was to get the receiver's invalidations, has gone.
    BrokenRedirect(u64),
    /// This shard channel has moved to another node, which ends the subscription.
    Departure(Arc<[u8]>),
    /// A whole reply that is the same in both protocols, such as a line of MONITOR.
    Whole(Encoded),
}

/// Some RESP, shared between its receivers.
pub(crate) type Encoded = Arc<Vec<u8>>;

impl Mail {
    /// A status line. `text` must hold no line break.
    pub(crate) fn line(text: &[u8]) -> Self {
        Self::Whole(Arc::new([b"+", text, b"\r\n"].concat()))
    }

    /// What it counts against the receiver's limit.
    pub(crate) fn bytes(&self) -> usize {
        HEADER_BYTES
            + match self {
                Self::Message { pattern, body, .. } => {
                    body.len() + pattern.as_ref().map_or(0, |pattern| pattern.len())
                }
                Self::Invalidation(Some((_, bytes))) | Self::Whole(bytes) => bytes.len(),
                Self::Departure(name) => name.len(),
                Self::Invalidation(None) | Self::BrokenRedirect(_) => 0,
            }
    }

    /// What it counts against `maxmemory-clients`. A short message is soon copied for each receiver.
    pub(crate) fn charged_bytes(&self) -> usize {
        match self {
            Self::Message { body, .. } if body.len() >= SHARED_MIN_BYTES => {
                self.bytes() - body.len() + share_of(body)
            }
            _ => self.bytes(),
        }
    }

    /// Writes nothing if the receiver would by now mistake it for a reply.
    pub(crate) fn write(&self, replies: &mut Replies, is_subscriber: bool) {
        let takes_pushes = replies.protocol == Protocol::Resp3;
        match self {
            Self::Message {
                scope,
                pattern,
                body,
            } => {
                replies.push(3 + usize::from(pattern.is_some()));
                replies.bulk(scope.words().message);
                pattern.iter().for_each(|pattern| replies.bulk(pattern));
                replies.encoded(body);
            }
            Self::Invalidation(keys) if takes_pushes => {
                replies.push(2);
                replies.bulk("invalidate");
                write_keys(keys.as_ref(), replies);
            }
            Self::Invalidation(keys) if is_subscriber => {
                replies.push(3);
                replies.bulk(Scope::Channel.words().message);
                replies.bulk(INVALIDATION_CHANNEL);
                write_keys(keys.as_ref(), replies);
            }
            Self::BrokenRedirect(id) if takes_pushes => {
                replies.push(2);
                replies.bulk("tracking-redir-broken");
                replies.integer(*id);
            }
            Self::Invalidation(_) | Self::BrokenRedirect(_) | Self::Departure(_) => {}
            Self::Whole(reply) => replies.encoded(reply),
        }
    }
}

fn write_keys(keys: Option<&(usize, Encoded)>, replies: &mut Replies) {
    match keys {
        Some((count, bulks)) => {
            replies.array(*count);
            replies.encoded(bulks);
        }
        None => replies.null(),
    }
}

/// One bulk string for each word.
pub(crate) fn encode_bulks(words: &[&[u8]]) -> Encoded {
    const FRAMING_MAX_BYTES: usize = "$4294967295\r\n\r\n".len();
    let room = words.iter().map(|word| word.len() + FRAMING_MAX_BYTES);
    let (mut bytes, mut digits) = (Vec::with_capacity(room.sum()), itoa::Buffer::new());
    for word in words {
        let length = digits.format(word.len()).as_bytes();
        for part in [b"$", length, b"\r\n", word, b"\r\n"] {
            bytes.extend_from_slice(part);
        }
    }
    Arc::new(bytes)
}
