//! Writes a value in the oldest encoding that holds it. Its reader chooses a compact form itself.

use super::output::{Output, Slices};
use super::{Version, opcode, seal, tag, write_stream};
use crate::keyspace::{Collection, Entry, Kind, Reading, Text};
use crate::types::hash::{Hash, Pair};
use crate::types::list::List;
use crate::types::pack::Element;
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;
use crate::types::stream::Stream;

/// How many fields of a large hash are looked at together.
const PAGE_FIELDS: usize = 256;
/// How many such pages may be looked at in a slice, even if all their fields have expired.
const SLICE_PAGES: usize = 64;

/// The reader to write for, where no form suits all: see [`tag`] and [`super::listpack`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Redis7,
    Redis8_8,
    Valkey9,
}

/// The compiler cannot tell that a closure over borrowed items may be held across an `await`.
pub(super) type Items<'a, T> = Box<dyn Iterator<Item = T> + Send + 'a>;

/// The payload of DUMP. `grant` is told of more memory before it is taken.
pub(crate) fn dump<E>(
    entry: &Entry,
    mut grant: impl FnMut(usize) -> Result<(), E>,
) -> Result<Vec<u8>, E> {
    let dialect = Dialect::default();
    let tag = tag_of(entry, dialect);
    let slices = Slices::of(|mut output| async move {
        output.put(&[tag]);
        value(&mut output, entry, tag, dialect).await;
        output
    });
    let mut payload = Vec::new();
    for slice in slices {
        // A vector may be half empty.
        grant(2 * slice.len())?;
        payload.extend_from_slice(&slice);
    }
    seal(&mut payload, first_version_with(tag));
    Ok(payload)
}

/// The payload of FUNCTION DUMP.
pub(crate) fn dump_libraries(sources: Vec<Box<[u8]>>) -> Vec<u8> {
    let mut payload = Vec::from_iter(libraries(sources)).concat();
    seal(&mut payload, Version::REDIS_7_0);
    payload
}

pub(super) fn libraries(sources: Vec<Box<[u8]>>) -> Slices<'static> {
    Slices::of(|mut output| async move {
        for source in sources {
            output.put(&[opcode::LIBRARY]);
            output.string(&source).await;
        }
        output
    })
}

pub(super) fn tag_of(entry: &Entry, dialect: Dialect) -> u8 {
    match entry.kind() {
        Kind::String => tag::STRING,
        Kind::List => tag::LIST,
        Kind::Set => tag::SET,
        Kind::SortedSet => tag::SORTED_SET,
        Kind::Hash if reading::<Hash>(entry).earliest_deadline().is_none() => tag::HASH,
        Kind::Hash if dialect == Dialect::Valkey9 => tag::VALKEY_EXPIRING_HASH,
        Kind::Hash => tag::EXPIRING_HASH,
        Kind::Stream => write_stream::tag_of(stream(entry)),
    }
}

fn first_version_with(tag: u8) -> Version {
    match tag {
        tag::SORTED_SET => Version::REDIS_4_0,
        tag::STREAM => Version::REDIS_5_0,
        tag::STREAM_WITH_COUNTERS => Version::REDIS_7_0,
        tag::STREAM_WITH_ACTIVITY => Version::REDIS_7_2,
        tag::EXPIRING_HASH => Version::REDIS_7_4,
        _ => Version::REDIS_2_6,
    }
}

/// `tag` is from [`tag_of`].
pub(super) async fn value(output: &mut Output, entry: &Entry, tag: u8, dialect: Dialect) {
    match entry.kind() {
        Kind::String => output.string(entry.text().map_or(&[], Text::bytes)).await,
        Kind::List | Kind::Set => {
            let (count, elements) = elements(entry);
            output.count(count);
            for element in elements {
                output.string(&element.text()).await;
            }
        }
        Kind::SortedSet => {
            let set = reading::<SortedSet>(entry);
            output.count(set.len());
            // Redis adds the least member most quickly.
            let members: Items<'_, _> = Box::new(set.walk(0..set.len(), true));
            for (member, score) in members {
                output.string(&member).await;
                output.put(&score.to_le_bytes());
            }
        }
        Kind::Hash => hash(output, reading(entry), tag).await,
        Kind::Stream => write_stream::write(output, stream(entry), tag, dialect).await,
    }
}

async fn hash(output: &mut Output, hash: Reading<'_, Hash>, tag: u8) {
    let earliest = hash.earliest_deadline().unwrap_or(0);
    if tag == tag::EXPIRING_HASH {
        output.put(&earliest.to_le_bytes());
    }
    output.count(hash.len());
    let (mut cursor, mut page) = (0, Vec::<Pair<'_>>::new());
    for page_number in 1.. {
        cursor = hash.scan(cursor, PAGE_FIELDS, |pair| page.push(pair));
        for (name, value) in page.drain(..) {
            let deadline = (tag != tag::HASH).then(|| hash.deadline(&name)?).flatten();
            if tag == tag::EXPIRING_HASH {
                output.length(deadline.map_or(0, |deadline| deadline.abs_diff(earliest) + 1));
            }
            output.string(&name).await;
            output.string(&value).await;
            if tag == tag::VALKEY_EXPIRING_HASH {
                output.put(&deadline.unwrap_or(-1).to_le_bytes());
            }
        }
        if cursor == 0 {
            break;
        } else if page_number % SLICE_PAGES == 0 {
            output.end_slice().await;
        }
    }
}

fn elements(entry: &Entry) -> (usize, Items<'_, Element<'_>>) {
    let (list, set) = (reading::<List>(entry), reading::<Set>(entry));
    match entry.kind() {
        Kind::List => (list.len(), Box::new(list.range(0..list.len()))),
        _ => (set.len(), Box::new(set.iter())),
    }
}

/// Empty if the entry is of another kind.
fn reading<T: Collection>(entry: &Entry) -> Reading<'_, T> {
    entry.collection().unwrap_or_default()
}

fn stream(entry: &Entry) -> &Stream {
    let stream = Stream::of(Some(entry)).ok().flatten();
    stream.expect("a stored stream has its large form")
}
