//! A stream's entries, in the order of their IDs.

use std::collections::BTreeMap;

use super::segment::{Record, Segment};
use super::{Id, tree_bytes};

/// When the next entry starts a new segment. Zero means no limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SegmentLimits {
    pub(crate) entries: usize,
    pub(crate) bytes: usize,
}

impl SegmentLimits {
    /// Those of Redis's nodes.
    pub(crate) const DEFAULT: Self = Self {
        entries: 100,
        bytes: 4096,
    };
}

/// Which of the oldest entries to remove.
#[derive(Clone, Copy)]
pub(crate) struct Trim {
    pub(crate) keep: Keep,
    /// If set, only whole segments go, with at most this many entries in all.
    pub(crate) rough_limit: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Keep {
    Newest(usize),
    From(Id),
}

#[derive(Default)]
pub(crate) struct Log {
    /// By the first ID that each was given. Only the first can be empty, after a trim.
    segments: BTreeMap<Id, Segment>,
    segment_bytes: usize,
    length: usize,
    /// New entries must lie beyond it. No entry does.
    pub(crate) last_id: Id,
    /// The greatest ID that was deleted by name, and so may have left a gap.
    pub(crate) last_deleted_id: Id,
    /// How many entries were ever added. Clients can set it to anything, so it wraps around.
    pub(crate) added: i64,
}

/// The copies of the segments have no spare room.
impl Clone for Log {
    fn clone(&self) -> Self {
        let segments = self.segments.clone();
        Self {
            segment_bytes: segments.values().map(Segment::heap_bytes).sum(),
            segments,
            ..*self
        }
    }
}

impl Log {
    pub(crate) fn len(&self) -> usize {
        self.length
    }

    pub(crate) fn segment_count(&self) -> usize {
        self.segments.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.segment_bytes + tree_bytes::<(Id, Segment)>(self.segments.len())
    }

    pub(crate) fn first(&self) -> Option<Record<'_>> {
        self.segments.values().find_map(|s| s.records().next())
    }

    pub(crate) fn last(&self) -> Option<Record<'_>> {
        self.segments.values().next_back()?.records().last()
    }

    /// `0-0` if there are no entries.
    pub(crate) fn first_id(&self) -> Id {
        self.first().map_or(Id::MIN, |record| record.id)
    }

    pub(crate) fn get(&self, id: Id) -> Option<Record<'_>> {
        let (_, segment) = self.segments.range(..=id).next_back()?;
        let found = segment.records().find(|record| record.id >= id);
        found.filter(|record| record.id == id)
    }

    /// The entries from `start` on. A clone need not look for the first one again.
    pub(crate) fn ascending(&self, start: Id) -> impl Iterator<Item = Record<'_>> + Clone {
        let holder = self.segments.range(..=start).next_back();
        let skipped = holder.filter(|(_, segment)| segment.newest >= start);
        let segments = (self.segments).range(skipped.map_or(start, |(&base, _)| base)..);
        let mut records = segments.flat_map(|(_, s)| s.records()).peekable();
        while records.next_if(|record| record.id < start).is_some() {}
        records
    }

    /// The entries from `start` back.
    pub(crate) fn descending(&self, start: Id) -> impl Iterator<Item = Record<'_>> + Clone {
        let segments = self.segments.range(..=start).rev();
        let mut records = (segments.flat_map(move |(_, segment)| {
            let mut wanted = Vec::with_capacity(segment.length);
            wanted.extend(segment.records().take_while(|record| record.id <= start));
            wanted.into_iter().rev()
        }))
        .peekable();
        records.peek();
        records
    }

    /// Adds an entry beyond `last_id`. Its words are each field's name and then its value.
    pub(crate) fn push<'w>(
        &mut self,
        id: Id,
        words: impl Iterator<Item = &'w [u8]> + Clone,
        limits: SegmentLimits,
    ) {
        assert!(id > self.last_id, "IDs only rise");
        // `last_id` may have been set back, to before the IDs of entries that are gone.
        if self.length == 0 && self.segments.values().any(|s| s.newest >= id) {
            (self.segments, self.segment_bytes) = Default::default();
        }
        (self.last_id, self.added) = (id, self.added.wrapping_add(1));
        self.length += 1;
        let entry_bytes: usize = words.clone().map(<[u8]>::len).sum();
        if let Some(tail) = self.segments.values_mut().next_back() {
            let reaches = |amount, limit| limit != 0 && amount >= limit;
            let is_full = reaches(tail.added, limits.entries)
                || reaches(tail.used_bytes() + entry_bytes, limits.bytes);
            if !is_full {
                return weighed(&mut self.segment_bytes, tail, |tail| tail.push(id, words));
            }
            weighed(&mut self.segment_bytes, tail, Segment::seal);
        }
        let mut segment = Segment::starting_with(id, words.clone());
        segment.push(id, words);
        self.segment_bytes += segment.heap_bytes();
        self.segments.insert(id, segment);
    }

    /// Returns whether there was such an entry.
    pub(crate) fn remove(&mut self, id: Id) -> bool {
        let Some((&base, segment)) = self.segments.range_mut(..=id).next_back() else {
            return false;
        };
        let remove = |segment: &mut Segment| segment.remove_run(|other| other == id);
        if weighed(&mut self.segment_bytes, segment, remove) == 0 {
            return false;
        }
        if segment.length == 0 {
            self.segment_bytes -= segment.heap_bytes();
            self.segments.remove(&base);
        }
        self.length -= 1;
        self.last_deleted_id = self.last_deleted_id.max(id);
        true
    }

    /// Returns the number of entries that it removed.
    pub(crate) fn trim(&mut self, trim: Trim) -> usize {
        let mut removed = 0;
        while let Some(mut head) = self.segments.first_entry() {
            let (segment, left) = (head.get_mut(), self.length - removed);
            let goes_whole = match trim.keep {
                Keep::Newest(count) if left <= count => break,
                Keep::Newest(count) => left - segment.length >= count,
                Keep::From(id) => segment.newest < id,
            };
            if goes_whole && (trim.rough_limit).is_none_or(|most| removed + segment.length <= most)
            {
                removed += segment.length;
                self.segment_bytes -= head.remove().heap_bytes();
                continue;
            }
            if trim.rough_limit.is_none() {
                let mut countdown = (0..left).rev();
                let is_doomed = |id| match trim.keep {
                    Keep::Newest(count) => countdown.next() >= Some(count),
                    Keep::From(first) => id < first,
                };
                removed += weighed(&mut self.segment_bytes, segment, |s| {
                    s.remove_run(is_doomed)
                });
            }
            break;
        }
        self.length -= removed;
        removed
    }
}

/// Changes a segment, and keeps `total_bytes` right.
fn weighed<R>(
    total_bytes: &mut usize,
    segment: &mut Segment,
    change: impl FnOnce(&mut Segment) -> R,
) -> R {
    *total_bytes -= segment.heap_bytes();
    let outcome = change(segment);
    *total_bytes += segment.heap_bytes();
    outcome
}
