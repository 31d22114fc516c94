//! Writes a whole file, a slice at a time, from keys that come in batches and in no order.

use std::sync::Arc;

use super::output::Slices;
use super::write::{self, Dialect};
use super::{Checksum, Version, opcode};
use crate::keyspace::Entry;
use crate::time::UnixMillis;

pub(crate) struct FileWriter {
    dialect: Dialect,
    checksum: Checksum,
    /// The header, until it is taken.
    header: Option<Vec<u8>>,
    slices: Slices<'static>,
}

impl FileWriter {
    /// A file that starts with these libraries.
    ///
    /// The version comes before any value is known. Readers refuse one beyond their own, but take
    /// every tag that they know under any. So it is the first that has functions, unless fields
    /// expire, which those who cannot read them had better be told at once.
    pub(crate) fn new(dialect: Dialect, fields_expire: bool, libraries: Vec<Box<[u8]>>) -> Self {
        let header = match dialect {
            _ if !fields_expire => format!("REDIS{:04}", Version::REDIS_7_0.0),
            Dialect::Valkey9 => format!("VALKEY{:03}", Version::VALKEY_9_0.0),
            Dialect::Redis7 | Dialect::Redis8_8 => format!("REDIS{:04}", Version::REDIS_7_4.0),
        };
        Self {
            dialect,
            checksum: Checksum::default(),
            header: Some(header.into_bytes()),
            slices: write::libraries(libraries),
        }
    }

    /// More of the file, which may be no bytes. After `None`, call [`Self::add`] or [`Self::end`].
    pub(crate) fn next_slice(&mut self) -> Option<Vec<u8>> {
        let slice = self.header.take().or_else(|| self.slices.next())?;
        self.checksum.update(&slice);
        Some(slice)
    }

    /// Goes on with those of these keys that are alive at `instant`. Each has its database.
    pub(crate) fn add(&mut self, batch: Arc<Vec<(usize, Entry)>>, instant: UnixMillis) {
        let dialect = self.dialect;
        self.slices = Slices::of(|mut output| async move {
            let mut selected = None;
            for &(database, ref entry) in batch.iter() {
                if entry.is_dead(instant) {
                    continue;
                }
                if selected.replace(database) != Some(database) {
                    output.put(&[opcode::DATABASE]);
                    output.count(database);
                }
                if let Some(deadline) = entry.deadline() {
                    output.put(&[opcode::DEADLINE_MILLIS]);
                    output.put(&deadline.to_le_bytes());
                }
                let tag = write::tag_of(entry, dialect);
                output.put(&[tag]);
                output.string(entry.key()).await;
                write::value(&mut output, entry, tag, dialect).await;
            }
            output
        });
    }

    /// The file's last bytes.
    pub(crate) fn end(&mut self) -> Vec<u8> {
        self.checksum.update(&[opcode::END]);
        [&[opcode::END][..], &self.checksum.bytes()].concat()
    }
}
