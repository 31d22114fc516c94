//! The patterns of SORT's BY and GET, which name a value for each element.

use crate::cluster::{hash_tag, slot_of};
use crate::commands::Call;
use crate::commands::error::until_nul;
use crate::types::hash::Hash;

#[derive(Clone, Copy)]
pub(super) struct Pattern<'a>(pub(super) &'a [u8]);

impl Pattern<'_> {
    pub(super) const ITSELF: Self = Self(b"#");

    /// Whether every key that it can name is in the slot of `key`. That takes a whole hash tag before
    /// the star and, as in Redis, before any other wildcard.
    pub(super) fn keeps_to_slot_of(self, key: &[u8]) -> bool {
        let start = self
            .0
            .split(|byte| b"*?[\\".contains(byte))
            .next()
            .unwrap_or(self.0);
        let is_fixed = hash_tag(start).is_some() || start == self.0;
        self.0 == Self::ITSELF.0 || (is_fixed && slot_of(start) == slot_of(key))
    }

    pub(super) fn copy(self, call: &Call<'_>, element: &[u8]) -> Option<Vec<u8>> {
        self.look_up(call, element, <[u8]>::to_vec)
    }

    /// Reads the string, or with `->field` the field, at the key that has `element` for the star.
    pub(super) fn look_up<T>(
        self,
        call: &Call<'_>,
        element: &[u8],
        read: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        let searched = until_nul(self.0);
        if searched == Self::ITSELF.0 {
            return Some(read(element));
        }
        let star = searched.iter().position(|&byte| byte == b'*')?;
        let arrow = (star..searched.len()).find(|&at| searched[at..].starts_with(b"->"));
        let arrow = arrow.filter(|arrow| arrow + 2 < searched.len());
        let suffix = &self.0[star + 1..arrow.unwrap_or(self.0.len())];
        let key = [&self.0[..star], element, suffix].concat();
        let slot = call.keyspace().lock(call.client.database, &key);
        let entry = slot.read()?;
        Some(match arrow {
            Some(arrow) => read(&entry.collection::<Hash>().ok()?.get(&self.0[arrow + 2..])?),
            None => read(entry.text().ok()?.bytes()),
        })
    }
}
