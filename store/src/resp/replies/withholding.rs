//! Keeps replies from being sent until the changes that they have seen are durable.

use super::Replies;

impl Replies {
    /// Withholds whatever is added from now on.
    #[inline]
    pub(crate) fn withhold(&mut self) {
        self.free_bytes = Some(self.len());
    }

    #[inline]
    pub(crate) fn is_withholding(&self) -> bool {
        self.free_bytes.is_some()
    }

    pub(crate) fn withheld_bytes(&self) -> usize {
        self.waiting_bytes() - self.len()
    }

    /// Lets go of the oldest `count` that are withheld, or of as many as are left.
    pub(crate) fn release(&mut self, count: usize) {
        self.free_bytes = Some(self.len() + count.min(self.withheld_bytes()));
    }

    pub(crate) fn release_all(&mut self) {
        self.free_bytes = None;
    }

    pub(crate) fn drop_withheld(&mut self) {
        let free = Vec::from_iter(self.chunks_up_to(usize::MAX)).concat();
        self.clear();
        self.unmuted(|replies| replies.put(&free));
    }
}
