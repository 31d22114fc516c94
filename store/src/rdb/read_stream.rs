//! Reads a stream: its nodes, its counters, and its groups.
//!
//! A node is a base ID and a listpack. That starts with the numbers of live and of deleted entries,
//! and a list of field names. Then each entry has flags, its distance from the base ID, its fields
//! or only its values, and the number of those elements.

use std::collections::BTreeMap;

use super::error::{Error, Result, require};
use super::packings::{Elements, Packing};
use super::read::MEMBER_OVERHEAD_BYTES;
use super::{Input, tag};
use crate::time::UnixMillis;
use crate::types::pack::{self, Element};
use crate::types::stream::{Delivery, ENTRY_MAX_BYTES, Group, Id, Log, Name, Progress};
use crate::types::stream::{SegmentLimits, Stream};

const IS_DELETED: i64 = 1;
/// The entry has the node's field names, and stores only its values.
pub(super) const HAS_NODE_NAMES: i64 = 2;

/// Entries that share the node's names may each get a copy. By default a node has 100 entries.
const NODE_GROWTH_MAX: usize = 1024;
/// What an entry's ID and shape take, with its share of a segment.
const ENTRY_OVERHEAD_BYTES: usize = 16;
/// A pending entry is in two trees, and in a third while its group is read.
const PENDING_BYTES: usize = 3 * MEMBER_OVERHEAD_BYTES;
const WRONG_COUNT: &str = "a stream's node miscounts its entries or their fields";

/// When an entry was last delivered, and how often, while its consumer is not known yet.
type Unowned = BTreeMap<Id, (UnixMillis, i64)>;

pub(super) fn read(
    input: &mut Input<'_>,
    tag: u8,
    limits: SegmentLimits,
    stream: &mut Stream,
) -> Result {
    for _ in 0..input.length()? {
        let base = <[u8; 16]>::try_from(&*input.string()?);
        let base = base.map_err(|_| Error::Damaged("a stream's node has no ID"))?;
        let packed = input.string()?;
        Node::open(id_of(base), &packed)?.read_into(&mut stream.log, limits, input)?;
    }
    read_counters(input, tag, &mut stream.log)?;
    for _ in 0..input.length()? {
        let name = input.string()?;
        input.charge(name.len() + 2 * size_of::<Group>())?;
        let last_delivered = input.id()?;
        let progress = match tag >= tag::STREAM_WITH_COUNTERS {
            true => Progress {
                last_delivered,
                entries_read: Some(input.length()?.cast_signed()).filter(|&read| read != -1),
            },
            false => Progress::estimated(&stream.log, last_delivered),
        };
        require(stream.add_group(&name, progress), "a group comes twice")?;
        (stream.edit_group(&name, |group, _| read_group(input, tag, group))).transpose()?;
    }
    if tag >= tag::STREAM_WITH_PRODUCERS {
        skip_producers(input)?;
    }
    Ok(())
}

struct Node<'a> {
    base: Id,
    elements: Elements<'a>,
    /// The numbers of live and of deleted entries that are still to come.
    counts: [i64; 2],
    /// How much more its entries may hold.
    allowance_bytes: usize,
}

impl<'a> Node<'a> {
    fn open(base: Id, packed: &'a [u8]) -> Result<Self> {
        let mut elements = Elements::open(Packing::Listpack, packed)?;
        Ok(Self {
            base,
            counts: [elements.integer()?, elements.integer()?],
            elements,
            allowance_bytes: packed.len().saturating_mul(NODE_GROWTH_MAX),
        })
    }

    fn read_into(mut self, log: &mut Log, limits: SegmentLimits, input: &mut Input<'_>) -> Result {
        let (mut names, mut words) = (Vec::new(), Vec::new());
        for _ in 0..self.elements.integer()? {
            push_counted(&mut names, self.elements.another()?, input)?;
        }
        require(self.elements.integer()? == 0, WRONG_COUNT)?;
        while let Some(flags) = self.elements.next()? {
            let Element::Integer(flags @ 0..=3) = flags else {
                return Err(Error::Damaged("a stream's entry has unknown flags"));
            };
            let id = Id::new(
                (self.base.millis).wrapping_add_signed(self.elements.integer()?),
                (self.base.sequence).wrapping_add_signed(self.elements.integer()?),
            );
            let has_node_names = flags & HAS_NODE_NAMES != 0;
            let fields = match has_node_names {
                true => names.len(),
                false => usize::try_from(self.elements.integer()?).unwrap_or(0),
            };
            words.clear();
            for index in 0..fields {
                let name = match names.get(index).filter(|_| has_node_names) {
                    Some(&name) => name,
                    None => self.elements.another()?,
                };
                push_counted(&mut words, name.text(), input)?;
                push_counted(&mut words, self.elements.another()?.text(), input)?;
            }
            let stored = element_count(fields, has_node_names);
            require(
                fields > 0 && self.elements.integer()? == stored,
                WRONG_COUNT,
            )?;
            let is_deleted = flags & IS_DELETED != 0;
            let count = &mut self.counts[usize::from(is_deleted)];
            *count = count.saturating_sub(1);
            if !is_deleted {
                require(id > log.last_id, "a stream's IDs are out of order")?;
                self.charge(words.iter().map(|word| word.len()).sum(), fields, input)?;
                log.push(id, words.iter().map(|word| &**word), limits);
            }
        }
        require(self.counts == [0, 0], WRONG_COUNT)
    }

    fn charge(&mut self, text_bytes: usize, fields: usize, input: &mut Input<'_>) -> Result {
        let left_bytes = self.allowance_bytes.checked_sub(text_bytes);
        self.allowance_bytes = (left_bytes.filter(|_| text_bytes <= ENTRY_MAX_BYTES))
            .ok_or(Error::Damaged("a stream's entries are out of proportion"))?;
        input.charge(text_bytes + fields * pack::OVERHEAD_MAX_BYTES + ENTRY_OVERHEAD_BYTES)
    }
}

/// How many elements an entry has before the one that gives this number.
pub(super) fn element_count(fields: usize, has_node_names: bool) -> i64 {
    let count = 3 + if has_node_names {
        fields
    } else {
        2 * fields + 1
    };
    count.try_into().unwrap_or(i64::MAX)
}

/// An element of two bytes takes far more in a vector.
fn push_counted<T>(items: &mut Vec<T>, item: T, input: &mut Input<'_>) -> Result {
    if items.len() == items.capacity() {
        input.charge(items.capacity() * size_of::<T>())?;
    }
    items.push(item);
    Ok(())
}

fn read_counters(input: &mut Input<'_>, tag: u8, log: &mut Log) -> Result {
    let (length, last_id) = (input.length()?, input.id()?);
    require(length == log.len() as u64, "a stream misstates its length")?;
    require(last_id >= log.last_id, "a stream has entries past its end")?;
    log.last_id = last_id;
    if tag >= tag::STREAM_WITH_COUNTERS {
        let (_first_id, last_deleted_id, added) = (input.id()?, input.id()?, input.length()?);
        let agree = last_deleted_id <= last_id && added >= length;
        require(agree, "a stream's counters contradict each other")?;
        (log.last_deleted_id, log.added) = (last_deleted_id, added.cast_signed());
    }
    Ok(())
}

fn read_group(input: &mut Input<'_>, tag: u8, group: &mut Group) -> Result {
    let mut unowned = Unowned::new();
    for _ in 0..input.length()? {
        let id = id_of(input.array()?);
        let ascends = unowned.last_key_value().is_none_or(|(&last, _)| last < id);
        require(ascends, "a pending list is out of order")?;
        input.charge(PENDING_BYTES)?;
        unowned.insert(id, (input.moment()?, input.length()?.cast_signed()));
    }
    for _ in 0..input.length()? {
        let (name, seen_at) = (input.string()?, input.moment()?);
        input.charge(name.len() + 2 * MEMBER_OVERHEAD_BYTES)?;
        let active_at = match tag >= tag::STREAM_WITH_ACTIVITY {
            true => Some(input.integer(8)?).filter(|&moment| moment >= 0),
            false => Some(seen_at),
        };
        let is_new = !group.consumers().contains_key(&*name);
        require(is_new, "a consumer comes twice")?;
        let consumer = group.put_consumer(&name, seen_at, active_at);
        read_owned(input, &mut unowned, group, |_| Name::clone(&consumer))?;
    }
    // Every pending entry has a consumer here, and Redis shows an empty name for released ones.
    if tag >= tag::STREAM_WITH_RELEASES {
        let nobody = |group: &mut Group| match group.consumers().get_key_value(&b""[..]) {
            Some((name, _)) => Name::clone(name),
            None => group.put_consumer(b"", 0, None),
        };
        read_owned(input, &mut unowned, group, nobody)?;
    }
    require(unowned.is_empty(), "a pending entry has no consumer")
}

/// Reads the IDs that are pending for the consumer that `owner` gives.
fn read_owned(
    input: &mut Input<'_>,
    unowned: &mut Unowned,
    group: &mut Group,
    owner: impl Fn(&mut Group) -> Name,
) -> Result {
    const NOT_PENDING: Error = Error::Damaged("a consumer has an entry that is not its own");
    for _ in 0..input.length()? {
        let id = id_of(input.array()?);
        let (at, count) = unowned.remove(&id).ok_or(NOT_PENDING)?;
        let delivery = Delivery {
            consumer: owner(group),
            at,
            count,
        };
        group.put_pending(id, delivery);
    }
    Ok(())
}

/// Passes over what XADD's options of Redis 8.6 remember about recent producers.
fn skip_producers(input: &mut Input<'_>) -> Result {
    let (_duration, _size_max) = (input.length()?, input.length()?);
    for _ in 0..input.length()? {
        input.skip_string()?;
        for _ in 0..input.length()? {
            input.skip_string()?;
            input.id()?;
        }
    }
    let (_added, _duplicates) = (input.length()?, input.length()?);
    Ok(())
}

impl Input<'_> {
    fn id(&mut self) -> Result<Id> {
        Ok(Id::new(self.length()?, self.length()?))
    }

    fn moment(&mut self) -> Result<UnixMillis> {
        let moment = self.integer(8)?;
        require(moment >= 0, "a group has a time before 1970").map(|()| moment)
    }
}

#[expect(clippy::cast_possible_truncation, reason = "it takes the two halves")]
fn id_of(bytes: [u8; 16]) -> Id {
    let both = u128::from_be_bytes(bytes);
    Id::new((both >> 64) as u64, both as u64)
}
