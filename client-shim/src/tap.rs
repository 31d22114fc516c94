//! Where a [`Route`](crate::Route) may stand between a link and its clients. There is no I/O here.
//!
//! The shim's own tap is a type without values, so its program has none of this.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::task::{Context, Poll};

use vsockv_link::{Event, Link};

/// One link's part. It is dropped when the link ends.
pub trait Tap: 'static {
    /// One client's part.
    type Filter: Filter;

    /// For a new client.
    fn filter(&mut self) -> Self::Filter;

    /// Sees each event before any client does, and returns whether it was for a stream of its own.
    fn claim(&mut self, event: &Event<'_>, link: &mut Link) -> bool;

    /// Sends on its own streams, ahead of the clients that wait for room.
    fn attend(&mut self, cx: &mut Context<'_>, link: &mut Link);
}

/// All of one client's bytes pass through this. It adds to `replies` what the client is to get, and
/// must bound how much of that is its own.
pub trait Filter: 'static {
    /// Goes on with the requests that it holds, and is ready when it takes more. It is polled again
    /// after any replies.
    fn poll_ready(&mut self, cx: &mut Context<'_>, replies: &mut VecDeque<u8>) -> Poll<()>;

    /// Takes bytes from the client, once it is ready and has nothing outgoing. None mean the end.
    fn take_requests(&mut self, bytes: &[u8], replies: &mut VecDeque<u8>);

    /// What it has for the server.
    fn outgoing(&self) -> &[u8];

    /// The first `count` of those bytes have been sent.
    fn sent(&mut self, count: usize);

    /// Takes bytes from the server. If it returns false, the client is closed.
    fn take_replies(&mut self, bytes: &[u8], replies: &mut VecDeque<u8>) -> bool;

    /// The replies that it keeps back, which count like those that wait for the client.
    fn held_bytes(&self) -> usize;
}

impl Tap for Infallible {
    type Filter = Self;

    fn filter(&mut self) -> Self {
        *self
    }

    fn claim(&mut self, _: &Event<'_>, _: &mut Link) -> bool {
        match *self {}
    }

    fn attend(&mut self, _: &mut Context<'_>, _: &mut Link) {}
}

impl Filter for Infallible {
    fn poll_ready(&mut self, _: &mut Context<'_>, _: &mut VecDeque<u8>) -> Poll<()> {
        match *self {}
    }

    fn take_requests(&mut self, _: &[u8], _: &mut VecDeque<u8>) {}

    fn outgoing(&self) -> &[u8] {
        match *self {}
    }

    fn sent(&mut self, _: usize) {}

    fn take_replies(&mut self, _: &[u8], _: &mut VecDeque<u8>) -> bool {
        match *self {}
    }

    fn held_bytes(&self) -> usize {
        match *self {}
    }
}
