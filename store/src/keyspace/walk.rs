//! Goes through the tables of all databases in order, a stretch at a time.
//!
//! Unlike SCAN it may miss or repeat a key when a table is resized between two stretches.

use std::ops::{ControlFlow, Range};

use super::Keyspace;
use super::database::Tally;
use super::entry::Entry;
use super::hash::SHARD_COUNT;
use super::table::Place;

/// A place in a shard, where shards are counted across databases.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub(super) u64);

const PLACE_BITS: u32 = 36;

impl Position {
    pub(super) const END: Self = Self(u64::MAX);

    fn new(shard: usize, place: usize) -> Self {
        Self((shard as u64) << PLACE_BITS | place as u64)
    }

    pub(super) fn database(self) -> usize {
        (self.0 >> PLACE_BITS) as usize / SHARD_COUNT
    }

    pub(super) fn shard(self) -> usize {
        (self.0 >> PLACE_BITS) as usize % SHARD_COUNT
    }

    pub(super) fn place(self) -> Place {
        Place((self.0 & ((1 << PLACE_BITS) - 1)) as usize)
    }
}

impl Keyspace {
    /// Passes each entry in `span` to `visit`, under its shard's lock, but for the shards that
    /// `is_wanted` refuses. If `visit` breaks off, returns where to go on.
    pub(super) fn walk(
        &self,
        span: Range<Position>,
        is_wanted: impl Fn(&Tally) -> bool,
        mut visit: impl FnMut(Position, &mut Entry, &Tally) -> ControlFlow<()>,
    ) -> Option<Position> {
        let (mut first_shard, mut first_place) = (span.start.shard(), span.start.place().0);
        for index in span.start.database()..self.database_count() {
            let shards = std::mem::take(&mut first_shard)..SHARD_COUNT;
            let Some(database) = self.allocated(index) else {
                first_place = 0;
                continue;
            };
            for shard in shards {
                let (start, tally) = (std::mem::take(&mut first_place), &database.tallies[shard]);
                if !is_wanted(tally) {
                    continue;
                }
                let mut table = database.lock(shard);
                for place in start..table.places() {
                    let position = Position::new(index * SHARD_COUNT + shard, place);
                    if position >= span.end {
                        return None;
                    }
                    table.prefetch_ahead(Place(place));
                    if let Some(entry) = table.get_mut(Place(place))
                        && visit(position, entry, tally).is_break()
                    {
                        return Some(Position(position.0 + 1));
                    }
                }
            }
        }
        None
    }
}
