//! Adds up what a session holds, for `client-query-buffer-limit` and `maxmemory-clients`.

use std::sync::atomic::Ordering::Relaxed;

use super::{ClientState, Ending, Session};
use crate::clients::{Charge, Labels};
use crate::config::Settings;
use crate::resp::Arguments;

/// About what waiting for one key takes beside its name, which is kept twice: the key's interest
/// in a table that is half empty, and the first node of its queue.
const AWAITED_KEY_BYTES: usize = 544;
/// A blocked request is copied, with a span for each word.
const SPAN_BYTES: usize = 16;
/// TLS takes most of what an idle client may cost, which leaves this much for its next replies.
const RETAINED_BESIDE_WIRE_BYTES: usize = 2048;

/// All but its replies and its mail, which are charged where they are.
#[derive(Default)]
pub(crate) struct Holdings {
    charge: Charge,
    /// Its unfinished input, at the end of its last turn.
    input_bytes: usize,
    /// See [`Session::hold`].
    wire_bytes: usize,
    /// Its name, and those of its library.
    label_bytes: usize,
    /// The request that it is blocked in.
    pub(super) blocked_bytes: usize,
}

impl ClientState {
    /// What it has asked the server to keep, which counts against `client-query-buffer-limit`.
    #[inline]
    pub(crate) fn held_bytes(&self) -> usize {
        let prefix_bytes = self.tracking.as_ref().map_or(0, |own| own.prefix_bytes);
        self.transaction.held_bytes()
            + self.subscribed_bytes()
            + prefix_bytes
            + self.holdings.blocked_bytes
            + self.holdings.label_bytes
    }

    /// Sets the label that `choose` picks. Any may be as long as a string.
    pub(crate) fn set_label(&mut self, choose: fn(&mut Labels) -> &mut Vec<u8>, text: &[u8]) {
        let earlier = std::mem::replace(choose(&mut self.record.labels.lock()), text.to_vec());
        // An heir finds labels that it was never charged for.
        self.holdings.label_bytes =
            (self.holdings.label_bytes + text.len()).saturating_sub(earlier.len());
    }

    /// Whether what it holds is within its limits. If not, the client is ended. A request that makes the
    /// server keep far more than its own size asks this as it goes.
    pub(crate) fn may_keep(&mut self, settings: &Settings) -> bool {
        if self.held_bytes() > settings.query_limit_bytes {
            self.ending = Some(Ending::QueryLimit);
        } else if !self.charge() {
            self.ending = Some(Ending::Evicted);
        }
        !matches!(self.ending, Some(Ending::QueryLimit | Ending::Evicted))
    }

    /// Like [`Self::may_keep`], before `request` blocks on `keys`.
    pub(crate) fn may_wait(
        &mut self,
        request: Arguments<'_>,
        keys: Arguments<'_>,
        settings: &Settings,
    ) -> bool {
        let words = request.iter().map(|word| SPAN_BYTES + word.len());
        let keys = keys.iter().map(|key| AWAITED_KEY_BYTES + 2 * key.len());
        self.holdings.blocked_bytes = words.chain(keys).sum();
        self.may_keep(settings)
    }

    #[inline]
    fn charge(&mut self) -> bool {
        let bytes = self.held_bytes() + self.holdings.input_bytes + self.holdings.wire_bytes;
        self.holdings.charge.set(&self.record, bytes)
    }
}

impl Session {
    /// Says how much the caller holds for this client now, as in the buffers of its TLS. That
    /// counts towards `maxmemory-clients`, and so may end the session.
    #[inline]
    pub fn hold(&mut self, bytes: usize) {
        self.replies.retain_at_most(RETAINED_BESIDE_WIRE_BYTES);
        self.replies.charge();
        self.client.holdings.wire_bytes = bytes;
        self.client.charge();
    }

    /// After a turn, charges what the session holds and shows it to other workers.
    #[inline]
    pub(crate) fn publish_sizes(&mut self) {
        self.client.holdings.input_bytes = self.unfinished.capacity() + self.parser.index_bytes();
        self.client.charge();
        (self.client.record.query_bytes).store(self.unfinished.len(), Relaxed);
        self.publish_output();
    }

    /// Like [`Self::publish_sizes`], when only its replies have changed.
    #[inline]
    pub(crate) fn publish_output(&mut self) {
        self.replies.charge();
        (self.client.record)
            .note_activity(self.replies.waiting_bytes(), self.client.pause.is_some());
    }

    pub(super) fn release_holdings(&mut self) {
        self.client.holdings.charge.set(&self.client.record, 0);
    }
}
