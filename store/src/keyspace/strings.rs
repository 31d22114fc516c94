//! How a command changes a string, in place wherever it can.

use std::ops::Range;
use std::sync::Arc;

use super::entry::Entry;
use super::slot::{Change, Slot, retime_in_place};
use super::value::{ContentMut, Value};
use super::{Kind, Location};
use crate::effects::{Effect, Step, draft};
use crate::time::UnixMillis;

impl Slot<'_> {
    /// Makes the key a string, whatever it was.
    #[inline]
    pub(crate) fn set_string(&mut self, value: &[u8], deadline: Option<UnixMillis>) {
        let Location { database, key, .. } = self.location;
        self.view.record(Effect::SetString {
            database,
            key,
            deadline,
            value,
        });
        self.change(|key, entry| {
            if let Some(entry) = entry
                && retime_in_place(entry, deadline)
                && entry.overwrite(Kind::String, value)
            {
                return Change::InPlace;
            }
            Change::Replace(Entry::of_bytes(Kind::String, key, deadline, value))
        });
    }

    /// Lets `write` change the string, which is first created or padded with zeros to be at least
    /// `length` bytes long. `write` says whether it did, and this whether either did. The key keeps
    /// its expiry, and must not hold another kind of value. `write` keeps within `spans`.
    pub(crate) fn write_string(
        &mut self,
        length: usize,
        spans: impl IntoIterator<Item = Range<usize>>,
        write: impl FnOnce(&mut [u8]) -> bool,
    ) -> bool {
        let mut has_changed = true;
        self.change(|key, entry| {
            assert!(entry.as_ref().is_none_or(|e| e.kind() == Kind::String));
            let deadline = entry.as_ref().and_then(|entry| entry.deadline());
            has_changed = match entry.map(Entry::content_mut) {
                Some(ContentMut::Boxed(Value::Bytes(text))) => {
                    (text.len() < length) | write(padded(Arc::make_mut(text), length))
                }
                Some(ContentMut::Inline(text)) if text.len() >= length => write(text),
                short => {
                    let mut text = match short {
                        Some(ContentMut::Inline(text)) => text.to_vec(),
                        _ => Vec::new(),
                    };
                    write(padded(&mut text, length));
                    return Change::Replace(Entry::of_bytes(Kind::String, key, deadline, text));
                }
            };
            if has_changed {
                Change::InPlace
            } else {
                Change::None
            }
        });
        if has_changed && self.view.is_logged() {
            self.record_spans(spans);
        }
        has_changed
    }

    fn record_spans(&self, spans: impl IntoIterator<Item = Range<usize>>) {
        let text = self.entry().and_then(|entry| entry.text().ok());
        let text = text.expect("it has just been written").bytes();
        self.record_edit(Kind::String);
        draft::put(&Step::Lengthen { length: text.len() });
        for Range { start: offset, end } in spans {
            let bytes = &text[offset..end.min(text.len())];
            draft::put(&Step::Overwrite { offset, bytes });
        }
        draft::put(&Step::End {});
    }
}

fn padded(text: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if length > text.capacity() {
        // Growing by an eighth keeps repeated appends linear without doubling a large value.
        let capacity = length.max(text.len() + text.len() / 8);
        text.reserve_exact(capacity - text.len());
    }
    text.resize(length.max(text.len()), 0);
    text
}
