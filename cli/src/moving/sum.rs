//! Checks an RDB file against its last eight bytes, without taking it apart.

use vsockv_store::rdb::Checksum;

const CHECKSUM_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Sum {
    checksum: Checksum,
    last: Vec<u8>,
}

impl Sum {
    pub(super) fn update(&mut self, bytes: &[u8]) {
        self.last.extend_from_slice(bytes);
        let covered = self.last.len().saturating_sub(CHECKSUM_BYTES);
        self.checksum.update(&self.last[..covered]);
        self.last.drain(..covered);
    }

    pub(super) fn is_right(&self) -> bool {
        self.last == self.checksum.bytes()
    }

    /// Redis writes zeros under `rdbchecksum no`.
    pub(super) fn is_absent(&self) -> bool {
        self.last == [0; CHECKSUM_BYTES]
    }
}
