//! One connection's writes, reads and deadline.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use redis::{RedisError, RedisResult, Value};
use tokio::io::AsyncWrite;
use tokio::time::{Instant, Sleep, sleep};

use super::queue::{Expected, QUEUED_MAX_BYTES, Queue, Queued};
use crate::dial::Stream;
use crate::error;
use crate::login::LoggedIn;
use crate::resp::{Frames, Nonsense, PUSH, decode};

/// A server that never pauses must not keep the writes or the deadline from their turn.
const READS_PER_TURN: usize = 16;
/// Once this many calls are unanswered, the rest stay in the queue.
const IN_FLIGHT_MAX: usize = 1 << 16;

pub(super) struct Session {
    stream: Stream,
    frames: Frames,
    output: Vec<u8>,
    output_written: usize,
    /// Empty between turns; kept for its allocation.
    taken: Vec<Queued>,
    /// Oldest first.
    in_flight: VecDeque<Queued>,
    /// How many replies have yet to arrive.
    owed: usize,
    /// Those that have arrived and are not handed out.
    replies: VecDeque<Value>,
    response_timeout: Duration,
    /// Connecting has a timeout of its own.
    connected_at: Instant,
    /// Never later than the oldest call's deadline. It is moved only when it rings.
    alarm: Pin<Box<Sleep>>,
    has_yielded: bool,
    has_been_idle: bool,
}

impl Session {
    pub(super) fn new(LoggedIn { stream, frames }: LoggedIn, response_timeout: Duration) -> Self {
        Self {
            stream,
            frames,
            output: Vec::new(),
            output_written: 0,
            taken: Vec::new(),
            in_flight: VecDeque::new(),
            owed: 0,
            replies: VecDeque::new(),
            response_timeout,
            connected_at: Instant::now(),
            alarm: Box::pin(sleep(response_timeout)),
            has_yielded: false,
            has_been_idle: false,
        }
    }

    /// Ready when the session fails, or when the handle is gone and every call is answered.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>, queue: &Queue) -> Poll<RedisResult<()>> {
        // Reading comes first, so that what arrived unasked is not taken for a new call's reply.
        self.read(cx)?;
        // What is left to write then belongs to no call, and so has no deadline.
        if self.in_flight.is_empty() && !self.output.is_empty() {
            return Poll::Ready(Err(Nonsense::Early.into()));
        }
        let mut has_room = self.write(cx)?;
        while has_room && self.in_flight.len() < IN_FLIGHT_MAX {
            match queue.poll_has_calls(cx) {
                Poll::Ready(true) if std::mem::take(&mut self.has_yielded) => self.take(queue),
                // Tokio may run a woken task at once. Going to the back of its line lets every
                // caller that is ready join the batch, and needs no timer.
                Poll::Ready(true) => {
                    self.has_yielded = true;
                    cx.waker().wake_by_ref();
                    break;
                }
                Poll::Ready(false) if self.in_flight.is_empty() => return Poll::Ready(Ok(())),
                Poll::Ready(false) | Poll::Pending => {
                    self.has_been_idle |= self.in_flight.is_empty();
                    break;
                }
            }
            has_room = self.write(cx)?;
        }
        self.check_deadline(cx)?;
        Poll::Pending
    }

    pub(super) fn into_stream(self) -> Stream {
        self.stream
    }

    /// Fails its calls, and those that are queued behind them.
    pub(super) fn fail(self, cause: &RedisError, queue: &Queue) {
        // A connection that died while idle has wronged no call: the next one can take them. One
        // that never got so far must fail them, or they could wait through redials for ever.
        if !self.in_flight.is_empty() || !self.has_been_idle {
            queue.fail_all(cause);
        }
        for (call, _) in self.in_flight {
            call.answer(Err(cause.clone()));
        }
    }

    fn take(&mut self, queue: &Queue) {
        queue.take(&mut self.output, &mut self.taken);
        for (call, queued_at) in self.taken.drain(..) {
            self.owed += call.expected.count();
            self.in_flight
                .push_back((call, queued_at.max(self.connected_at)));
        }
    }

    /// Says whether all that was taken has reached the socket.
    fn write(&mut self, cx: &mut Context<'_>) -> RedisResult<bool> {
        if self.output.is_empty() {
            return Ok(true);
        }
        while let rest @ [_, ..] = &self.output[self.output_written..] {
            let Poll::Ready(count) = Pin::new(&mut self.stream).poll_write(cx, rest)? else {
                return Ok(false);
            };
            self.output_written += count;
        }
        if Pin::new(&mut self.stream).poll_flush(cx)?.is_pending() {
            return Ok(false);
        }
        self.output.clear();
        self.output.shrink_to(2 * QUEUED_MAX_BYTES);
        self.output_written = 0;
        Ok(true)
    }

    fn read(&mut self, cx: &mut Context<'_>) -> RedisResult<()> {
        for _ in 0..READS_PER_TURN {
            match self.frames.poll_fill(cx, &mut self.stream)? {
                Poll::Pending => return Ok(()),
                Poll::Ready(0) => return Err(error::closed().into()),
                Poll::Ready(_) => {
                    self.decode_replies()?;
                    self.hand_out_replies();
                }
            }
        }
        cx.waker().wake_by_ref();
        Ok(())
    }

    /// A reply too many may have shifted the others, so all of a read is checked before any of it
    /// is handed out.
    fn decode_replies(&mut self) -> Result<(), Nonsense> {
        while let Some(frame) = self.frames.next()? {
            if frame.first() != Some(&PUSH) {
                let owed = self.owed.checked_sub(1);
                self.owed = owed.ok_or_else(|| Nonsense::unsolicited(frame))?;
                self.replies.push_back(decode(frame)?);
            }
        }
        match self.owed {
            0 => self.frames.check_no_reply(),
            _ => Ok(()),
        }
    }

    fn hand_out_replies(&mut self) {
        while let Some((call, _)) =
            (self.in_flight).pop_front_if(|(call, _)| call.expected.count() <= self.replies.len())
        {
            let reply = match call.expected {
                Expected::Several(count) => Value::Array(self.replies.drain(..count).collect()),
                Expected::One | Expected::Ignored => self.replies.pop_front().unwrap_or_default(),
            };
            call.answer(Ok(reply));
        }
    }

    fn check_deadline(&mut self, cx: &mut Context<'_>) -> RedisResult<()> {
        let Some((_, since)) = self.in_flight.front() else {
            return Ok(());
        };
        while self.alarm.as_mut().poll(cx).is_ready() {
            let left = self.response_timeout.saturating_sub(since.elapsed());
            if left.is_zero() {
                return Err(error::timed_out(self.response_timeout).into());
            }
            self.alarm.set(sleep(left));
        }
        Ok(())
    }
}
