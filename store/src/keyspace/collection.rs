//! How a command reads and changes a collection, in whichever of its two forms it is.

use std::any::Any;
use std::sync::Arc;

use super::entry::Entry;
use super::slot::{Change, Slot};
use super::value::{Content, ContentMut, Value};
use super::{EventClass, Kind, WrongType};
use crate::effects::{Field, Step, draft, write_entry};
use crate::time::UnixMillis;

/// Room for a few more elements, so that the copy of a packed form seldom grows at once.
const DRAFT_SLACK_BYTES: usize = 128;

/// The large form of one kind of collection. Its packed form is bytes in a layout of its own
/// choice, but for one rule: no bytes means no elements.
pub(crate) trait Collection: Any + Clone + Send + Sync {
    const KIND: Kind;

    fn unpack(packed: &[u8]) -> Self;

    /// Whether its key is to be deleted.
    fn is_spent(&self) -> bool;

    /// What it has asked the allocator for. This is read at every change, so it must not count.
    fn heap_bytes(&self) -> usize;
}

/// Any [`Collection`], as an entry holds it.
pub(super) trait Large: Any + Send + Sync {
    fn footprint_bytes(&self) -> usize;
    fn duplicate(&self) -> Arc<dyn Large>;
}

impl<T: Collection> Large for T {
    fn footprint_bytes(&self) -> usize {
        size_of::<T>() + self.heap_bytes()
    }

    fn duplicate(&self) -> Arc<dyn Large> {
        Arc::new(self.clone())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Form<P, L> {
    Packed(P),
    Large(L),
}

/// A collection to read. The default is an empty one.
pub(crate) type Reading<'a, T> = Form<&'a [u8], &'a T>;

impl<T> Default for Reading<'_, T> {
    fn default() -> Self {
        Self::Packed(&[])
    }
}

/// A collection that is being changed. A missing key starts as an empty one.
pub(crate) struct Editor<'a, T> {
    draft: Draft<'a, T>,
    is_changed: bool,
    /// Only in a way that is of no concern to WATCH or to caches.
    is_changed_quietly: bool,
    is_logged: bool,
    /// `None` while nobody asks for events.
    events: Option<Vec<&'static str>>,
}

enum Draft<'a, T> {
    /// The packed form where it lies in its entry.
    InPlace(&'a mut [u8]),
    Packed(Vec<u8>),
    Stored(&'a mut T),
    Unpacked(T),
}

impl<T: Collection> Editor<'_, T> {
    /// An empty collection of no key, whose steps are not recorded.
    pub(super) fn blank() -> Self {
        Self {
            draft: Draft::InPlace(&mut []),
            is_changed: false,
            is_changed_quietly: false,
            is_logged: false,
            events: None,
        }
    }

    /// What gives `key` this collection, with no expiry.
    pub(super) fn into_change(self, key: &[u8]) -> Change {
        self.draft.into_change(key, None)
    }

    #[inline]
    pub(crate) fn reading(&self) -> Reading<'_, T> {
        match &self.draft {
            Draft::InPlace(packed) => Form::Packed(packed),
            Draft::Packed(packed) => Form::Packed(packed),
            Draft::Stored(large) => Form::Large(large),
            Draft::Unpacked(large) => Form::Large(large),
        }
    }

    /// A packed form is copied here, and the copy is stored only after [`Self::changed`].
    #[inline]
    pub(crate) fn form(&mut self) -> Form<&mut Vec<u8>, &mut T> {
        if let Draft::InPlace(stored) = &self.draft {
            let mut copy = Vec::with_capacity(stored.len() + DRAFT_SLACK_BYTES);
            copy.extend_from_slice(stored);
            self.draft = Draft::Packed(copy);
        }
        match &mut self.draft {
            Draft::Packed(packed) => Form::Packed(packed),
            Draft::Stored(large) => Form::Large(large),
            Draft::Unpacked(large) => Form::Large(large),
            Draft::InPlace(_) => unreachable!("it has just been copied"),
        }
    }

    /// A packed form without a copy, for a change that keeps its length and takes effect at once.
    #[inline]
    pub(crate) fn packed_in_place(&mut self) -> Option<&mut [u8]> {
        match &mut self.draft {
            Draft::InPlace(packed) => Some(packed),
            Draft::Packed(packed) => Some(packed),
            Draft::Stored(_) | Draft::Unpacked(_) => None,
        }
    }

    /// The large form, which is made now if need be.
    pub(crate) fn enlarge(&mut self) -> &mut T {
        if let Form::Packed(packed) = self.reading() {
            self.draft = Draft::Unpacked(T::unpack(packed));
        }
        match &mut self.draft {
            Draft::Stored(large) => large,
            Draft::Unpacked(large) => large,
            Draft::InPlace(_) | Draft::Packed(_) => unreachable!("it has just been unpacked"),
        }
    }

    /// Replaces the whole collection with a packed one.
    pub(crate) fn repack(&mut self, packed: Vec<u8>) {
        self.draft = Draft::Packed(packed);
    }

    /// Says that the collection is not what it was, and names the keyspace event.
    #[inline]
    pub(crate) fn changed(&mut self, event: &'static str) {
        self.is_changed = true;
        self.notify(event);
    }

    /// Says that a large form has changed, though not for WATCH or for caches.
    pub(crate) fn changed_quietly(&mut self) {
        self.is_changed_quietly = true;
    }

    #[inline]
    pub(crate) fn is_logged(&self) -> bool {
        self.is_logged
    }

    /// Each method that changes the elements calls this.
    #[inline]
    pub(crate) fn record(&self, step: Step<'_>) {
        if self.is_logged {
            draft::put(&step);
        }
    }

    /// Sends an event for a change to a large form that is of no concern to WATCH or to caches.
    #[inline]
    pub(crate) fn notify(&mut self, event: &'static str) {
        if let Some(events) = &mut self.events {
            events.push(event);
        }
    }
}

impl<T: Collection> Draft<'_, T> {
    fn into_change(self, key: &[u8], deadline: Option<UnixMillis>) -> Change {
        match self {
            Self::Packed(packed) if packed.is_empty() => Change::Remove,
            Self::InPlace([]) => Change::Remove,
            Self::InPlace(_) => Change::InPlace,
            // A form that is too long for its entry would keep the room that it grew by.
            Self::Packed(packed) if packed.capacity() - packed.len() > DRAFT_SLACK_BYTES => {
                Change::Replace(Entry::of_bytes(T::KIND, key, deadline, &packed[..]))
            }
            Self::Packed(packed) => {
                Change::Replace(Entry::of_bytes(T::KIND, key, deadline, packed))
            }
            Self::Stored(large) if large.is_spent() => Change::Remove,
            Self::Stored(_) => Change::InPlace,
            Self::Unpacked(large) if large.is_spent() => Change::Remove,
            Self::Unpacked(large) => {
                let value = Value::Large(Arc::new(large));
                Change::Replace(Entry::boxed(T::KIND, key, deadline, value))
            }
        }
    }
}

impl Entry {
    #[inline]
    pub(crate) fn collection<T: Collection>(&self) -> Result<Reading<'_, T>, WrongType> {
        if self.kind() != T::KIND {
            return Err(WrongType);
        }
        Ok(match self.content() {
            Content::Inline(packed) => Form::Packed(packed),
            Content::Boxed(Value::Bytes(packed)) => Form::Packed(packed),
            Content::Boxed(Value::Large(large)) => {
                Form::Large((&**large as &dyn Any).downcast_ref().ok_or(WrongType)?)
            }
        })
    }

    /// The entry is known to be of the kind of `T`.
    #[inline]
    fn draft<T: Collection>(&mut self) -> Draft<'_, T> {
        match self.content_mut() {
            ContentMut::Inline(packed) => Draft::InPlace(packed),
            ContentMut::Boxed(Value::Bytes(packed)) => {
                Draft::InPlace(Arc::make_mut(packed).as_mut_slice())
            }
            ContentMut::Boxed(Value::Large(large)) => {
                if Arc::strong_count(large) > 1 {
                    *large = large.duplicate();
                }
                let own = Arc::get_mut(large).and_then(|own| (own as &mut dyn Any).downcast_mut());
                Draft::Stored(own.expect("it is not shared, and each kind has one type"))
            }
        }
    }
}

impl Slot<'_> {
    /// The collection, for a command that writes.
    #[inline]
    pub(crate) fn peek_as<T: Collection>(&self) -> Result<Option<Reading<'_, T>>, WrongType> {
        self.entry().map(Entry::collection).transpose()
    }

    /// The collection, for a command that reads: see [`Slot::read`].
    #[inline]
    pub(crate) fn read_as<T: Collection>(&self) -> Result<Option<Reading<'_, T>>, WrongType> {
        self.read().map(Entry::collection).transpose()
    }

    /// Changes the collection. The key keeps its expiry, and is deleted if it ends up empty.
    #[inline]
    pub(crate) fn edit<T: Collection, R>(
        &mut self,
        work: impl FnOnce(&mut Editor<'_, T>) -> R,
    ) -> Result<R, WrongType> {
        if self.entry().is_some_and(|entry| entry.kind() != T::KIND) {
            return Err(WrongType);
        }
        let class = EventClass::of(T::KIND);
        let mut events = self.wants_events(class).then(Vec::new);
        let (mut outcome, mut stands, mut is_quiet) = (None, false, false);
        let edit_span = self.view.is_logged().then(|| {
            let start = draft::len();
            self.record_edit(T::KIND);
            start..draft::len()
        });
        let has_displaced = self.change(|key, entry| {
            let deadline = entry.as_ref().and_then(|entry| entry.deadline());
            let mut editor = Editor {
                draft: entry.map_or(Draft::InPlace(&mut []), Entry::draft),
                is_changed: false,
                is_changed_quietly: false,
                is_logged: edit_span.is_some(),
                events: events.take(),
            };
            outcome = Some(work(&mut editor));
            events = editor.events;
            stands =
                editor.is_changed || matches!(editor.draft, Draft::InPlace(_) | Draft::Stored(_));
            is_quiet = editor.is_changed_quietly && !editor.is_changed;
            match editor.is_changed {
                true => editor.draft.into_change(key, deadline),
                false => Change::None,
            }
        });
        if let Some(span) = edit_span {
            draft::with(|draft| match stands && draft.len() > span.end {
                true => Step::End {}.put(draft),
                false => draft.truncate(span.start),
            });
        }
        if is_quiet {
            self.view.count_changes(1);
        }
        for event in events.into_iter().flatten() {
            self.notify(class, event);
        }
        if has_displaced && self.entry().is_none() {
            self.notify(EventClass::Generic, "del");
        }
        Ok(outcome.expect("the change has run"))
    }

    /// Records all that the key holds, as a new key.
    pub(super) fn record_entry(&self) {
        if let Some(entry) = self.entry().filter(|_| self.view.is_logged()) {
            draft::with(|draft| write_entry(self.location.database, entry, draft, &mut |_| ()));
        }
    }

    /// Replaces whatever the key holds, and its expiry, with the collection that `build` makes
    /// from nothing. If that is empty, the key is deleted.
    pub(crate) fn store<T: Collection, R>(
        &mut self,
        event: &'static str,
        build: impl FnOnce(&mut Editor<'_, T>) -> R,
    ) -> R {
        let mut editor = Editor::blank();
        let outcome = build(&mut editor);
        let has_displaced = self.change(|key, _| editor.into_change(key));
        if has_displaced {
            self.record_removal();
        }
        if self.entry().is_some() {
            self.record_entry();
            self.notify(EventClass::of(T::KIND), event);
        } else if has_displaced {
            self.notify(EventClass::Generic, "del");
        }
        outcome
    }
}
