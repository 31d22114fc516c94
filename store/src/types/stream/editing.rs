//! The changes that commands make to a stream, each with its effects.

use super::group::Touch;
use super::{Consumer, Delivery, Group, Id, Log, Progress, SegmentLimits, Stream, Trim};
use crate::effects::{Step, draft};
use crate::keyspace::Editor;

impl Editor<'_, Stream> {
    /// See [`Log::push`].
    pub(crate) fn push<'w>(
        &mut self,
        id: Id,
        words: impl Iterator<Item = &'w [u8]> + Clone,
        limits: SegmentLimits,
    ) {
        if self.is_logged() {
            let count = words.clone().count();
            self.record(Step::AddEntry { id, words: count });
            words.clone().for_each(|word| draft::put(&word));
        }
        self.enlarge().log.push(id, words, limits);
    }

    /// Returns the number of entries that it removed.
    pub(crate) fn trim(&mut self, trim: Trim) -> usize {
        let count = self.enlarge().log.trim(trim);
        if count > 0 {
            self.record(Step::RemoveRange { start: 0, count });
        }
        count
    }

    /// Returns whether there was such an entry.
    pub(crate) fn remove(&mut self, id: Id) -> bool {
        let existed = self.enlarge().log.remove(id);
        existed
            .then(|| self.record(Step::RemoveEntry { id }))
            .is_some()
    }

    pub(crate) fn set_counters(&mut self, set: impl FnOnce(&mut Log)) {
        let log = &mut self.enlarge().log;
        set(log);
        let step = log.counters_step();
        self.record(step);
        self.changed_quietly();
    }

    /// Returns whether the name was free.
    pub(crate) fn add_group(&mut self, name: &[u8], progress: Progress) -> bool {
        let is_free = self.enlarge().add_group(name, progress);
        if is_free {
            self.record(progress.step(name));
            self.changed_quietly();
        }
        is_free
    }

    /// Returns whether there was such a group.
    pub(crate) fn remove_group(&mut self, name: &[u8]) -> bool {
        let existed = self.enlarge().remove_group(name);
        if existed {
            self.record(Step::RemoveGroup { name });
            self.changed_quietly();
        }
        existed
    }

    pub(crate) fn edit_group<R>(
        &mut self,
        name: &[u8],
        work: impl FnOnce(&mut Group, &Log) -> R,
    ) -> Option<R> {
        let is_logged = self.is_logged();
        let outcome = self.enlarge().edit_group(name, |group, log| {
            group.touches = is_logged.then(Box::default);
            let outcome = work(group, log);
            if let Some(touches) = group.touches.take() {
                group.record(name, &touches.0);
            }
            outcome
        })?;
        self.changed_quietly();
        Some(outcome)
    }
}

impl Group {
    pub(crate) fn step<'a>(&self, name: &'a [u8]) -> Step<'a> {
        self.progress.step(name)
    }

    fn record(&self, name: &[u8], touches: &[Touch]) {
        draft::put(&self.step(name));
        for touch in touches {
            draft::put(&match touch {
                Touch::Consumer(name) => match self.consumers().get(name) {
                    Some(consumer) => consumer.step(name),
                    None => Step::RemoveConsumer { name },
                },
                &Touch::Delivered(id, at, count) => Step::SetPending { id, at, count },
                &Touch::Acknowledged(id) => Step::RemovePending { id },
            });
        }
    }
}

impl Log {
    pub(crate) fn counters_step(&self) -> Step<'static> {
        Step::SetCounters {
            last_id: self.last_id,
            last_deleted_id: self.last_deleted_id,
            added: self.added,
        }
    }
}

impl Progress {
    fn step(self, name: &[u8]) -> Step<'_> {
        Step::Group {
            name,
            last_delivered: self.last_delivered,
            entries_read: self.entries_read,
        }
    }
}

impl Consumer {
    pub(crate) fn step<'a>(&self, name: &'a [u8]) -> Step<'a> {
        Step::Consumer {
            name,
            seen_at: self.seen_at,
            active_at: self.active_at,
        }
    }
}

impl Delivery {
    pub(crate) fn step(&self, id: Id) -> Step<'static> {
        let (at, count) = (self.at, self.count);
        Step::SetPending { id, at, count }
    }
}
