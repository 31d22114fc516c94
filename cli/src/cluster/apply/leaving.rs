//! Walks the keys that leave one node, a page at a time.

use anyhow::{Context, Result};
use vsockv_store::cluster::{Slots, slot_of};

use super::member::Member;
use crate::cluster::course::Course;
use crate::moving::import::scan;
use crate::moving::wire::Head;

const PAGE_KEYS: &str = "1000";

/// One source, and the nodes that get slots from it.
pub(super) struct Leaving<'a> {
    pub(super) source: &'a mut Member,
    pub(super) takers: Vec<&'a mut Member>,
    /// Of each taker.
    slots: Vec<Slots>,
    /// `None` after the last page.
    cursor: Option<Vec<u8>>,
}

/// A key that leaves.
pub(super) struct Entry {
    pub(super) name: Vec<u8>,
    /// An index into [`Leaving::takers`].
    pub(super) taker: usize,
    /// The memory that it takes.
    pub(super) bytes: usize,
}

impl<'a> Leaving<'a> {
    /// Unless `source` gives no slot to any node of `among`.
    pub(super) fn of(
        course: &Course,
        members: &'a mut [Member],
        source: &str,
        among: &[String],
    ) -> Option<Self> {
        let (mut found, mut takers, mut slots) = (None, Vec::new(), Vec::new());
        for member in members {
            let shared =
                (course.from.slots_of(source)).shared_with(&course.to.slots_of(&member.name));
            if member.name == source {
                found = Some(member);
            } else if among.contains(&member.name) && !shared.is_empty() {
                takers.push(member);
                slots.push(shared);
            }
        }
        let source = found.filter(|_| !takers.is_empty())?;
        Some(Self {
            source,
            takers,
            slots,
            cursor: Some(b"0".into()),
        })
    }

    pub(super) async fn next_page(&mut self) -> Result<Option<Vec<Entry>>> {
        let Some(cursor) = self.cursor.take() else {
            return Ok(None);
        };
        let page = self.read_page(&cursor).await;
        page.map(Some).with_context(|| self.source.to_string())
    }

    async fn read_page(&mut self, cursor: &[u8]) -> Result<Vec<Entry>> {
        let name_max_bytes = self.source.target.request_max_bytes();
        let wire = self.source.wire();
        let (next, names) = scan::page(wire, cursor, PAGE_KEYS, name_max_bytes).await?;
        self.cursor = Some(next).filter(|next| next != b"0");
        let mut page = Vec::new();
        for name in names {
            let slot = slot_of(&name);
            if let Some(taker) = self.slots.iter().position(|it| it.contains(slot)) {
                wire.send(&[&b"MEMORY"[..], b"USAGE", &name]).await?;
                page.push(Entry {
                    name,
                    taker,
                    bytes: 0,
                });
            }
        }
        wire.flush().await?;
        for entry in &mut page {
            entry.bytes = match wire.head().await? {
                Head::Integer(bytes) => bytes.try_into().unwrap_or_default(),
                Head::Null => 0,
                other => return Err(wire.unexpected(other)),
            };
        }
        Ok(page)
    }
}
