//! The two requests that a tunnel's cache sends on a client's stream. See [`crate::caching`].
//!
//! Neither is a command: no rule can deny them, no statistic counts them, and without a feed they
//! are unknown. The read inside one is judged, counted and shown like any other.

use std::sync::Arc;

use super::conduct::Conduct;
use super::spec::Handler;
use super::{Call, Found};
use crate::caching::{KEY_MAX_BYTES, Note, READ, Scope, WHO};
use crate::tracking::Feed;

impl Call<'_> {
    /// Returns false, and has done nothing, if the request is neither.
    #[inline(never)]
    pub(super) fn serve_cache(&mut self) -> bool {
        let (name, read) = (self.arguments.at(0), self.arguments.skip(1));
        let is_read = name == READ && read.len() > 0;
        if !is_read && (name != WHO || read.len() > 0) {
            return false;
        }
        let mut note = self.scope().map(|scope| Note {
            scope,
            life_millis: 0,
            is_contested: false,
        });
        let feed = self.client.feed.as_ref().filter(|_| note.is_some());
        let feed = feed.map(Arc::clone);
        if let Some(feed) = &feed {
            self.store.tracking().enrol(feed);
        }
        if is_read {
            self.arguments = read;
            self.dispatch::<true>(|call, found, handler| match feed.zip(note.as_mut()) {
                Some((feed, note)) => call.perform_tracked(found, handler, &feed, note),
                None => call.perform(found, handler),
            });
        }
        // A deferred read comes here again.
        if self.client.pause.is_none() {
            Note::write(note, self.reply);
        }
        true
    }

    /// It has one only if nothing but its own requests, or a change to users, can take that away.
    fn scope(&self) -> Option<Scope> {
        let (login, transaction) = (&self.client.login, &self.client.transaction);
        let is_transacting = transaction.queue.is_some() || transaction.is_watching();
        let (database, protocol) = (self.client.database as u64, self.reply.protocol as u64);
        (login.is_authenticated && !is_transacting).then_some(Scope([
            login.user.id,
            database,
            protocol,
        ]))
    }

    /// The keys are tracked before they are read, so that no later change goes unreported.
    fn perform_tracked(&mut self, found: Found, handler: Handler, feed: &Feed, note: &mut Note) {
        let mut fits = true;
        let conduct = Conduct::of(self.arguments, |key| fits &= key.len() <= KEY_MAX_BYTES);
        if conduct != Conduct::Cacheable || !fits {
            return self.perform(found, handler);
        }
        let earlier_invalidations = feed.count();
        note.life_millis = Note::LIFE_MAX_MILLIS;
        for (index, _) in found.1.keys_in(self.arguments) {
            let slot = self.inspect_key(index);
            slot.track(feed.id);
            if let Some(deadline) = slot.earliest_deadline() {
                let left = deadline.saturating_sub(self.now.millis());
                note.life_millis = note.life_millis.min(left.try_into().unwrap_or(0));
            }
        }
        self.perform(found, handler);
        note.is_contested = feed.count() != earlier_invalidations;
    }
}
