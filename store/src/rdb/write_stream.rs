//! Writes a stream, in the layout that [`super::read_stream`] describes.

use std::iter;

use super::output::Output;
use super::read_stream::{HAS_NODE_NAMES, element_count};
use super::write::{Dialect, Items};
use super::{listpack, tag};
use crate::types::pack::Element;
use crate::types::stream::{Consumer, Group, Id, Log, Record, SegmentLimits, Stream};

const NODE_MAX: SegmentLimits = SegmentLimits::DEFAULT;
/// How many nodes are counted in a slice.
const SLICE_NODES: usize = 64;

pub(super) fn tag_of(stream: &Stream) -> u8 {
    let (log, groups) = (&stream.log, stream.groups());
    // Older forms have one time for a consumer, which their readers take for both.
    let has_two_times = |consumer: &Consumer| consumer.active_at != Some(consumer.seen_at);
    let is_untouched = log.last_deleted_id == Id::MIN && log.added.try_into() == Ok(log.len());
    if (groups.values()).any(|group| group.consumers().values().any(has_two_times)) {
        tag::STREAM_WITH_ACTIVITY
    } else if is_untouched && groups.is_empty() {
        tag::STREAM
    } else {
        tag::STREAM_WITH_COUNTERS
    }
}

pub(super) async fn write(output: &mut Output, stream: &Stream, tag: u8, dialect: Dialect) {
    let (log, mut node_count) = (&stream.log, 0);
    for _ in nodes(log) {
        node_count += 1;
        if node_count % SLICE_NODES == 0 {
            output.end_slice().await;
        }
    }
    output.count(node_count);
    for records in nodes(log) {
        node(output, &records, dialect == Dialect::Redis7).await;
    }
    output.count(log.len());
    output.id(log.last_id);
    if tag >= tag::STREAM_WITH_COUNTERS {
        output.id(log.first_id());
        output.id(log.last_deleted_id);
        output.length(log.added.cast_unsigned());
    }
    output.count(stream.groups().len());
    for (name, state) in stream.groups() {
        output.string(name).await;
        group(output, state, tag).await;
    }
}

/// The entries of each node. None is empty.
fn nodes<'a>(log: &'a Log) -> Items<'a, Vec<Record<'a>>> {
    let size = |word| match word {
        Element::Bytes(bytes) => 2 + bytes.len(),
        Element::Integer(_) => 4,
    };
    let sized = move |record: Record<'a>| record.words().map(size).sum::<usize>();
    let mut records = log
        .ascending(Id::MIN)
        .map(move |it| (it, sized(it)))
        .peekable();
    Box::new(iter::from_fn(move || {
        let (first, mut bytes) = records.next()?;
        let mut node = vec![first];
        while node.len() < NODE_MAX.entries
            && let Some((record, more)) = records.next_if(|next| bytes + next.1 < NODE_MAX.bytes)
        {
            node.push(record);
            bytes += more;
        }
        Some(node)
    }))
}

async fn node(output: &mut Output, records: &[Record<'_>], pads: bool) {
    let (mut bytes, mut count) = (listpack::HEADER_BYTES + 1, 0usize);
    for element in elements(records) {
        let (head, text, tail) = listpack::encode(element, pads);
        bytes += head.len() + text.len() + tail.len();
        count += 1;
    }
    output.string(&id_bytes(records[0].id)).await;
    output.count(bytes);
    // An entry has at most 1 GiB.
    output.put(&u32::try_from(bytes).unwrap_or(u32::MAX).to_le_bytes());
    output.put(&u16::try_from(count).unwrap_or(u16::MAX).to_le_bytes());
    for element in elements(records) {
        let (head, text, tail) = listpack::encode(element, pads);
        output.put(&head);
        output.put_any(text).await;
        output.put(&tail);
    }
    output.put(&[listpack::END]);
}

/// The elements of a node's listpack.
fn elements<'a>(records: &'a [Record<'a>]) -> Items<'a, Element<'a>> {
    let number = |count: usize| Element::Integer(count.try_into().unwrap_or(i64::MAX));
    let names = |record: Record<'a>| record.words().step_by(2);
    let first = records[0];
    let header = [records.len(), 0, names(first).count()].map(number);
    let entries = records.iter().flat_map(move |&record| {
        let (fields, is_alike) = (names(record).count(), names(record).eq(names(first)));
        let start = [
            if is_alike { HAS_NODE_NAMES } else { 0 },
            (record.id.millis.wrapping_sub(first.id.millis)).cast_signed(),
            (record.id.sequence.wrapping_sub(first.id.sequence)).cast_signed(),
        ];
        let skipped = usize::from(is_alike);
        (start.into_iter().map(Element::Integer))
            .chain((!is_alike).then(|| number(fields)))
            .chain(record.words().skip(skipped).step_by(1 + skipped))
            .chain([Element::Integer(element_count(fields, is_alike))])
    });
    let header = header.into_iter().chain(names(first)).chain([number(0)]);
    Box::new(header.chain(entries))
}

async fn group(output: &mut Output, group: &Group, tag: u8) {
    output.id(group.progress.last_delivered);
    output.length(group.progress.entries_read.unwrap_or(-1).cast_unsigned());
    output.count(group.pending().len());
    for (&id, delivery) in group.pending() {
        output.put_any(&id_bytes(id)).await;
        output.put(&delivery.at.to_le_bytes());
        output.length(delivery.count.cast_unsigned());
    }
    output.count(group.consumers().len());
    for (name, consumer) in group.consumers() {
        output.string(name).await;
        output.put(&consumer.seen_at.to_le_bytes());
        if tag >= tag::STREAM_WITH_ACTIVITY {
            output.put(&consumer.active_at.unwrap_or(-1).to_le_bytes());
        }
        output.count(consumer.pending().len());
        for &id in consumer.pending() {
            output.put_any(&id_bytes(id)).await;
        }
    }
}

impl Output {
    fn id(&mut self, id: Id) {
        self.length(id.millis);
        self.length(id.sequence);
    }
}

fn id_bytes(id: Id) -> [u8; 16] {
    (u128::from(id.millis) << 64 | u128::from(id.sequence)).to_be_bytes()
}
