//! Writes numbers and strings, a slice at a time.
//!
//! A writer is an `async fn` only so that it can stop anywhere within a value and go on later. It
//! waits for nothing but [`Slices::next`], which polls it, so it needs no runtime.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

/// A slice ends soon after this, and always within twice as much.
pub(super) const SLICE_BYTES: usize = 64 * 1024;

/// Where a writer leaves a slice when it stops.
type Shelf = Arc<Mutex<Vec<u8>>>;

/// What a writer writes. A slice may be empty.
pub(super) struct Slices<'a> {
    writer: Option<Pin<Box<dyn Future<Output = Output> + Send + 'a>>>,
    shelf: Shelf,
}

pub(super) struct Output {
    bytes: Vec<u8>,
    shelf: Shelf,
}

impl<'a> Slices<'a> {
    /// `writer` gives the output back when it is done.
    pub(super) fn of<F>(writer: impl FnOnce(Output) -> F) -> Self
    where
        F: Future<Output = Output> + Send + 'a,
    {
        let shelf = Shelf::default();
        let output = Output {
            bytes: Vec::new(),
            shelf: Arc::clone(&shelf),
        };
        let writer = Some(Box::pin(writer(output)) as _);
        Self { writer, shelf }
    }
}

impl Iterator for Slices<'_> {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let writer = self.writer.as_mut()?.as_mut();
        let Poll::Ready(output) = writer.poll(&mut Context::from_waker(Waker::noop())) else {
            return Some(mem::take(&mut self.shelf.lock()));
        };
        self.writer = None;
        Some(output.bytes)
    }
}

impl Output {
    /// For a few bytes.
    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub(super) fn count(&mut self, count: usize) {
        self.length(count as u64);
    }

    pub(super) fn length(&mut self, length: u64) {
        let bytes = length.to_be_bytes();
        let (first, rest) = match length {
            ..0x40 => (bytes[7], &[][..]),
            0x40..0x4000 => (0x40 | bytes[6], &bytes[7..]),
            0x4000..=0xffff_ffff => (0x80, &bytes[4..]),
            _ => (0x81, &bytes[..]),
        };
        self.bytes.push(first);
        self.put(rest);
    }

    pub(super) async fn string(&mut self, text: &[u8]) {
        self.count(text.len());
        self.put_any(text).await;
    }

    /// For any number of bytes. Every loop must call this or `string`, since they end the slices.
    pub(super) async fn put_any(&mut self, mut bytes: &[u8]) {
        while self.bytes.len() + bytes.len() >= SLICE_BYTES {
            let (now, later) = bytes.split_at(SLICE_BYTES.saturating_sub(self.bytes.len()));
            self.put(now);
            bytes = later;
            self.end_slice().await;
        }
        self.put(bytes);
    }

    /// Lets the caller do other work.
    pub(super) async fn end_slice(&mut self) {
        *self.shelf.lock() = mem::take(&mut self.bytes);
        let mut is_taken = false;
        poll_fn(|_| match mem::replace(&mut is_taken, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
    }
}
