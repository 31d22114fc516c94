//! Does the effects on keys again. Each gives `None` if it does not fit the data.

use std::ops::Range;

use super::{Effect, Field, Step};
use crate::keyspace::{Collection, Editor, Kind, Slot, View};
use crate::types::hash::{DEADLINE_MAX, Expiry, Hash};
use crate::types::list::{End, List};
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;
use crate::types::stream::{Delivery, Keep, Name, Progress, SegmentLimits, Stream, Trim};

/// No `proto-max-bulk-len` allows a longer string.
const STRING_MAX_BYTES: usize = u32::MAX as usize;

pub(crate) struct Replay<'a> {
    pub(crate) view: View<'a>,
    pub(crate) segment_limits: SegmentLimits,
}

impl Effect<'_> {
    /// The highest number among the databases that it names.
    pub(crate) fn database(self) -> Option<usize> {
        match self {
            Self::SetString { database, .. }
            | Self::Remove { database, .. }
            | Self::SetDeadline { database, .. }
            | Self::Flush { database }
            | Self::Edit { database, .. } => Some(database),
            Self::Copy {
                database: first,
                from_database: second,
                ..
            }
            | Self::Swap { first, second } => Some(first.max(second)),
            _ => None,
        }
    }
}

impl Replay<'_> {
    /// Its databases must exist. An edit takes its steps from `input`.
    #[inline]
    pub(crate) fn apply(&self, effect: Effect<'_>, input: &mut &[u8]) -> Option<()> {
        let view = self.view;
        match effect {
            Effect::SetString {
                database,
                key,
                deadline,
                value,
            } => view.lock(database, key).set_string(value, deadline),
            Effect::Remove { database, key } => view.lock(database, key).remove().then_some(())?,
            Effect::SetDeadline {
                database,
                key,
                deadline,
            } => {
                let mut slot = view.lock(database, key);
                slot.entry()?;
                slot.set_deadline(deadline);
            }
            Effect::Copy {
                database,
                key,
                from_database,
                from_key,
            } => {
                let entry = view.lock(from_database, from_key).copy()?;
                view.lock(database, key).set_from(from_database, &entry);
            }
            Effect::Edit {
                database,
                key,
                kind,
            } => self.edit(&mut view.lock(database, key), kind, input)?,
            Effect::Flush { database } => view.flush(Some(database)),
            Effect::Swap { first, second } => view.swap(first, second),
            _ => return None,
        }
        Some(())
    }

    fn edit(&self, slot: &mut Slot<'_>, kind: Kind, input: &mut &[u8]) -> Option<()> {
        match kind {
            Kind::String => each_step(input, |step, _| edit_string(slot, step)),
            Kind::List => edit(slot, input, |list, step, _| edit_list(list, step)),
            Kind::Set => edit(slot, input, |set, step, _| edit_set(set, step)),
            Kind::SortedSet => edit(slot, input, |set, step, _| edit_sorted_set(set, step)),
            Kind::Hash => edit(slot, input, |hash, step, _| edit_hash(hash, step)),
            Kind::Stream => {
                let mut concerned = Concerned::default();
                edit::<Stream>(slot, input, |stream, step, input| match step {
                    Step::AddEntry { id, words } => {
                        let words = (0..words).map(|_| Field::take(input));
                        let words: Vec<&[u8]> = words.collect::<Option<_>>()?;
                        let log = &mut stream.enlarge().log;
                        (id > log.last_id && !words.is_empty() && words.len().is_multiple_of(2))
                            .then(|| log.push(id, words.iter().copied(), self.segment_limits))
                    }
                    _ => concerned.edit_stream(stream.enlarge(), step),
                })
            }
        }
    }
}

#[inline]
fn each_step<'a>(
    input: &mut &'a [u8],
    mut apply: impl FnMut(Step<'a>, &mut &'a [u8]) -> Option<()>,
) -> Option<()> {
    loop {
        match Step::take(input)? {
            Step::End {} => return Some(()),
            step => apply(step, input)?,
        }
    }
}

fn edit<'a, T: Collection>(
    slot: &mut Slot<'_>,
    input: &mut &'a [u8],
    mut apply: impl FnMut(&mut Editor<'_, T>, Step<'a>, &mut &'a [u8]) -> Option<()>,
) -> Option<()> {
    let steps = |editor: &mut Editor<'_, T>| {
        editor.changed("replay");
        each_step(input, |step, input| apply(editor, step, input))
    };
    slot.edit(steps).ok()?
}

fn within(start: usize, count: usize, length: usize) -> Option<Range<usize>> {
    Some(start..start.checked_add(count).filter(|&end| end <= length)?)
}

fn edit_string(slot: &mut Slot<'_>, step: Step<'_>) -> Option<()> {
    let length = (slot.entry()).map_or(Some(0), |entry| Some(entry.text().ok()?.bytes().len()))?;
    match step {
        Step::Lengthen { length } if length <= STRING_MAX_BYTES => {
            slot.write_string(length, [], |_| false);
        }
        Step::Overwrite { offset, bytes } => {
            let span = within(offset, bytes.len(), length)?;
            slot.write_string(0, [], |text| {
                text[span].copy_from_slice(bytes);
                true
            });
        }
        _ => return None,
    }
    Some(())
}

fn edit_list(list: &mut Editor<'_, List>, step: Step<'_>) -> Option<()> {
    let length = list.reading().len();
    match step {
        Step::Append { element } => list.insert(length, element),
        Step::Insert { index, element } if index <= length => list.insert(index, element),
        Step::RemoveRange { start, count } => list.remove(within(start, count, length)?, |_| ()),
        Step::RemoveEqual {
            element,
            is_from_right,
            count,
        } => {
            let end = if is_from_right { End::Right } else { End::Left };
            (list.remove_equal(element, end, count) == count).then_some(())?;
        }
        _ => return None,
    }
    Some(())
}

fn edit_set(set: &mut Editor<'_, Set>, step: Step<'_>) -> Option<()> {
    let is_done = match step {
        Step::AddMember { member } => set.add::<true>(member),
        Step::RemoveMember { member } => set.remove(member),
        _ => false,
    };
    is_done.then_some(())
}

fn edit_sorted_set(set: &mut Editor<'_, SortedSet>, step: Step<'_>) -> Option<()> {
    match step {
        Step::AppendScored { member, score } => {
            set.expect_score(score);
            set.append(member, score);
        }
        Step::SetScore { member, score } => {
            set.expect_score(score);
            set.set(member, score);
        }
        Step::RemoveRange { start, count } => {
            set.remove_ranks(within(start, count, set.reading().len())?);
        }
        _ => return None,
    }
    Some(())
}

fn edit_hash(hash: &mut Editor<'_, Hash>, step: Step<'_>) -> Option<()> {
    match step {
        Step::AddField { name, value } => hash.add(name, value),
        Step::SetField {
            name,
            value,
            keeps_deadline,
        } => {
            let expiry = match keeps_deadline {
                true => Expiry::Kept,
                false => Expiry::Cleared,
            };
            hash.set(name, value, expiry);
        }
        Step::RemoveMember { member } => hash.remove(member).then_some(())?,
        Step::SetFieldDeadline { name, deadline } => {
            (0..=DEADLINE_MAX)
                .contains(&deadline.unwrap_or(0))
                .then(|| hash.set_deadline(name, deadline))?;
        }
        Step::ExpireFields { now } => {
            hash.expire(now);
            hash.free_expired(usize::MAX);
        }
        _ => return None,
    }
    Some(())
}

/// Whom the steps of a stream concern.
#[derive(Default)]
struct Concerned<'a> {
    group: Option<&'a [u8]>,
    consumer: Option<Name>,
}

impl<'a> Concerned<'a> {
    fn edit_stream(&mut self, stream: &mut Stream, step: Step<'a>) -> Option<()> {
        let log = &mut stream.log;
        match step {
            Step::RemoveEntry { id } => log.remove(id).then_some(()),
            Step::RemoveRange { start: 0, count } => {
                let keep = Keep::Newest(log.len().checked_sub(count)?);
                let rough_limit = None;
                (log.trim(Trim { keep, rough_limit }) == count).then_some(())
            }
            Step::SetCounters {
                last_id,
                last_deleted_id,
                added,
            } if log.last().is_none_or(|last| last.id <= last_id) => {
                (log.last_id, log.last_deleted_id, log.added) = (last_id, last_deleted_id, added);
                Some(())
            }
            Step::Group {
                name,
                last_delivered,
                entries_read,
            } => {
                let progress = Progress {
                    last_delivered,
                    entries_read,
                };
                (self.group, self.consumer) = (Some(name), None);
                stream.add_group(name, progress);
                stream.edit_group(name, |group, _| group.progress = progress)
            }
            Step::RemoveGroup { name } => stream.remove_group(name).then_some(()),
            _ => stream.edit_group(self.group?, |group, _| match step {
                Step::Consumer {
                    name,
                    seen_at,
                    active_at,
                } => {
                    self.consumer = Some(group.put_consumer(name, seen_at, active_at));
                    Some(())
                }
                Step::RemoveConsumer { name } => {
                    self.consumer = None;
                    group.dismiss(name).map(drop)
                }
                Step::SetPending { id, at, count } => {
                    let consumer = self.consumer.clone()?;
                    let delivery = Delivery {
                        consumer,
                        at,
                        count,
                    };
                    group.put_pending(id, delivery);
                    Some(())
                }
                Step::RemovePending { id } => group.acknowledge(id).then_some(()),
                _ => None,
            })?,
        }
    }
}
