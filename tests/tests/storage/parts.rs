//! Cuts a sealed file into its header and its chunks, without the key.

use anyhow::{Context, Result, ensure};
use vsockv_tests::storage::Files;

pub(crate) const VERSION_AT: usize = 8;
const HEADER_LENGTH_AT: usize = 10;
/// A chunk's length, and the same inverted.
pub(crate) const PREFIX_BYTES: usize = 8;
pub(crate) const TAG_BYTES: usize = 16;

#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) header: Vec<u8>,
    /// Each with its prefix and its tag.
    pub(crate) chunks: Vec<Vec<u8>>,
}

impl Parts {
    pub(crate) fn of(file: &[u8]) -> Result<Self> {
        let length = u16::from_le_bytes(field(file, HEADER_LENGTH_AT)?);
        let (header, mut rest) = (file.split_at_checked(length.into())).context("no header")?;
        let mut chunks = Vec::new();
        while !rest.is_empty() {
            let length = u32::from_le_bytes(field(rest, 0)?);
            ensure!(u32::from_le_bytes(field(rest, 4)?) == !length);
            let chunk = rest.split_off(..PREFIX_BYTES + length as usize + TAG_BYTES);
            chunks.push(chunk.context("a chunk is cut short")?.to_vec());
        }
        let header = header.to_vec();
        Ok(Self { header, chunks })
    }

    pub(crate) fn joined(&self) -> Vec<u8> {
        [self.header.clone(), self.chunks.concat()].concat()
    }

    /// Where each chunk starts in the file.
    pub(crate) fn starts(&self) -> Vec<usize> {
        let mut end = self.header.len();
        let start = |chunk: &Vec<u8>| {
            end += chunk.len();
            end - chunk.len()
        };
        self.chunks.iter().map(start).collect()
    }
}

/// The names of the logs, oldest first.
pub(crate) fn logs(files: &Files) -> Vec<String> {
    let is_log = |name: &&String| name.starts_with("log-");
    files.keys().filter(is_log).cloned().collect()
}

pub(crate) fn last_log(files: &Files) -> Result<String> {
    logs(files).pop().context("there is no log")
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N]> {
    Ok((bytes.get(at..at + N).context("the file ends early")?).try_into()?)
}
