//! Values that are built apart from any key, and given one only once they are whole.

use std::borrow::Cow;

use super::entry::Entry;
use super::slot::{Change, Slot};
use super::{Collection, Editor, Kind, Usage};
use crate::time::UnixMillis;

impl Entry {
    pub(crate) fn nameless_string(text: Cow<'_, [u8]>) -> Self {
        Self::of_bytes(Kind::String, &[], None, text)
    }

    /// What `fill` makes from nothing, unless that is empty.
    pub(crate) fn nameless_collection<T: Collection, E>(
        fill: impl FnOnce(&mut Editor<'_, T>) -> Result<(), E>,
    ) -> Result<Option<Self>, E> {
        let mut editor = Editor::blank();
        fill(&mut editor)?;
        Ok(match editor.into_change(&[]) {
            Change::Replace(entry) => Some(entry),
            Change::None | Change::InPlace | Change::Remove => None,
        })
    }
}

impl Slot<'_> {
    /// Makes it a new key with the value of `nameless`.
    pub(crate) fn set_nameless(
        &mut self,
        nameless: Entry,
        deadline: Option<UnixMillis>,
        usage: Option<Usage>,
    ) {
        self.remove();
        self.change(|key, _| Change::Replace(nameless.relabelled(key, deadline)));
        self.record_entry();
        if let Some(bits) = usage.and_then(|usage| self.view.bits_of(usage)) {
            self.change(|_, entry| {
                entry.into_iter().for_each(|entry| entry.set_access(bits));
                Change::None
            });
        }
    }
}
