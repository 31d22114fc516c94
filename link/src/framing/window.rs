//! Credit: the arithmetic of one direction of a stream or a link.

use super::LinkError;

/// Credit goes back in steps of this part of the window, which saves frames and leaves the sender
/// most of its window while a step is on its way.
const RETURN_DIVISOR: usize = 4;

/// How much this side may still send.
pub(super) struct SendWindow {
    size: usize,
    in_flight: usize,
}

impl SendWindow {
    pub(super) fn new(size: u32) -> Self {
        Self {
            size: size as usize,
            in_flight: 0,
        }
    }

    #[inline]
    pub(super) fn available(&self) -> usize {
        self.size - self.in_flight
    }

    #[inline]
    pub(super) fn spend(&mut self, bytes: usize) {
        self.in_flight += bytes;
    }

    pub(super) fn renew(&mut self, bytes: usize) -> Result<(), LinkError> {
        self.in_flight = (self.in_flight.checked_sub(bytes)).ok_or(LinkError::CreditOverflow)?;
        Ok(())
    }
}

/// How much the peer has sent that it has not been credited for.
pub(super) struct ReceiveWindow {
    size: usize,
    /// Bytes that this side still holds.
    held: usize,
    /// Bytes that it has let go of, but has not told the peer about.
    released: usize,
}

impl ReceiveWindow {
    pub(super) fn new(size: u32) -> Self {
        Self {
            size: size as usize,
            held: 0,
            released: 0,
        }
    }

    /// Returns whether the peer had the credit.
    #[inline]
    pub(super) fn receive(&mut self, bytes: usize) -> bool {
        self.held += bytes;
        self.held + self.released <= self.size
    }

    /// Returns the credit to send, when it is time to.
    #[inline]
    pub(super) fn release(&mut self, bytes: usize) -> Option<usize> {
        self.held -= bytes;
        self.released += bytes;
        (self.released >= self.size / RETURN_DIVISOR).then(|| std::mem::take(&mut self.released))
    }
}
