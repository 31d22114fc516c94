//! SCAN: a walk over a database that holds no state between its steps.
//!
//! Keys are visited in the order of their shard and their position, neither of which changes while
//! the key exists. A cursor is the first such point not yet visited, so a key that exists throughout
//! a walk is returned exactly once, however its table is resized meanwhile.

use super::View;
use super::entry::Entry;
use super::hash::SHARD_COUNT;
use super::table::{POSITIONS, Table};

/// Well below 2^53, so clients that keep a cursor in a double do not round it.
const CURSOR_END: u64 = SHARD_COUNT as u64 * POSITIONS;

impl View<'_> {
    /// Passes about `count` keys from `cursor` onwards to `visit`, leaving out expired ones.
    /// Returns the next cursor, or zero at the end.
    pub(crate) fn scan(
        self,
        database: usize,
        mut cursor: u64,
        mut count: usize,
        mut visit: impl FnMut(&Entry),
    ) -> u64 {
        let Some(database) = self.keyspace.allocated(database) else {
            return 0;
        };
        while cursor < CURSOR_END {
            let (shard, position) = split(cursor);
            let shard_start = cursor - u64::from(position);
            let table = database.lock(shard);
            let (entries, line_end) = self.rest_of_line(&table, position);
            let mut previous = None;
            for (position, entry) in entries {
                // A cursor cannot point between two keys at one position.
                if count == 0 && previous != Some(position) {
                    return shard_start + u64::from(position);
                }
                if !entry.is_dead(self.now) {
                    visit(entry);
                }
                (count, previous) = (count.saturating_sub(1), Some(position));
            }
            cursor = shard_start + line_end;
        }
        0
    }

    /// The entries from `start` to the end of its line, in order, and where that line ends.
    fn rest_of_line(self, table: &Table, start: u32) -> (Vec<(u32, &Entry)>, u64) {
        let (end, neighbours) = table.neighbours(start);
        let mut entries: Vec<_> = neighbours
            .map(|entry| {
                (
                    table.position(self.keyspace.hasher.hash(entry.key())),
                    entry,
                )
            })
            .filter(|&(position, _)| position >= start && u64::from(position) < end)
            .collect();
        entries.sort_unstable_by_key(|&(position, _)| position);
        (entries, end)
    }
}

#[expect(clippy::cast_possible_truncation, reason = "it takes the two halves")]
fn split(cursor: u64) -> (usize, u32) {
    ((cursor / POSITIONS) as usize, cursor as u32)
}

#[cfg(test)]
mod tests {
    use crate::keyspace::Keyspace;
    use crate::stats::Counters;

    #[test]
    fn lasting_keys_come_exactly_once_while_tables_grow_and_shrink() {
        const LASTING: u32 = 30_000;
        const WAVE: u32 = 400_000;
        let (keyspace, counters) = (Keyspace::new(1), Counters::default());
        let view = keyspace.view(0, &counters);
        for key in 0..LASTING {
            view.lock(0, &key.to_le_bytes()).set_string(b"", None);
        }
        let mut churn = (0..2 * WAVE).cycle();
        let (mut seen, mut cursor) = (Vec::new(), 0);
        loop {
            let mut returned = 0;
            cursor = view.scan(0, cursor, 25, |entry| {
                returned += 1;
                seen.push(u32::from_le_bytes(entry.key().try_into().unwrap()));
            });
            if cursor == 0 {
                break;
            }
            assert!((25..=26).contains(&returned) && cursor < 1 << 53);
            for step in churn.by_ref().take(300) {
                let key = (LASTING + step % WAVE).to_le_bytes();
                let mut slot = view.lock(0, &key);
                if !slot.remove() {
                    slot.set_string(b"", None);
                }
            }
        }
        seen.retain(|&key| key < LASTING);
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..LASTING));
    }
}
