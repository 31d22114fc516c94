//! The one connection behind all clones of a handle.
//!
//! A call encodes itself straight into the [`queue`], and waits. One task, the [`driver`], takes
//! all that is queued at once, and a [`session`] writes it and hands the replies out in order. A
//! call has no timer or buffer of its own.
//!
//! Bytes leave the queue once, into one session, so no command is ever repeated. A call keeps its
//! place in the order even when its caller has gone, and a session ends as soon as that order is
//! in doubt.

mod driver;
mod queue;
mod session;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, ErrorKind, Pipeline, RedisError, RedisResult, ServerErrorKind, Value};
use tokio::sync::oneshot;
use tokio::time::timeout;

use self::queue::{Call, Expected, Queue};
use crate::{Builder, error, login, rules};

/// The callers' end. Once it is dropped, the driver finishes what is queued and closes.
pub(crate) struct Shared {
    queue: Arc<Queue>,
    response_timeout: Duration,
}

impl Shared {
    pub(crate) async fn connect(settings: &Builder) -> RedisResult<Self> {
        let first = login::open(settings, login::setup(settings)).await?;
        let queue = Arc::new(Queue::default());
        driver::spawn(settings.clone(), Arc::clone(&queue), first);
        Ok(Self {
            queue,
            response_timeout: settings.response_timeout,
        })
    }

    pub(crate) async fn call(&self, command: &Cmd) -> RedisResult<Value> {
        rules::check_shared(command, false)?;
        let expected = match command.is_no_response() {
            true => Expected::Ignored,
            false => Expected::One,
        };
        let encode = |bytes: &mut Vec<u8>| command.write_packed_command(bytes);
        self.exchange(expected, encode).await
    }

    /// Gives `count` replies, after the first `skipped`.
    pub(crate) async fn call_all(
        &self,
        pipeline: &Pipeline,
        skipped: usize,
        count: usize,
    ) -> RedisResult<Vec<Value>> {
        let is_transaction = pipeline.is_transaction();
        (pipeline.cmd_iter())
            .try_for_each(|command| rules::check_shared(command, is_transaction))?;
        let total = pipeline.len() + 2 * usize::from(is_transaction);
        if total == 0 {
            return Ok(Vec::new());
        }
        let packed = pipeline.get_packed_pipeline();
        let encode = |bytes: &mut Vec<u8>| bytes.extend_from_slice(&packed);
        let replies = self.exchange(Expected::Several(total), encode).await?;
        let mut replies = replies.into_sequence().unwrap_or_default();
        if is_transaction {
            check_transaction(&replies)?;
        }
        replies.drain(..skipped.min(replies.len()));
        replies.truncate(count);
        Ok(replies)
    }

    async fn exchange(
        &self,
        expected: Expected,
        encode: impl Fn(&mut Vec<u8>) + Sync,
    ) -> RedisResult<Value> {
        let (reply, receiver) = oneshot::channel();
        let answer = async {
            match expected {
                Expected::Ignored => Ok(Value::Nil),
                _ => receiver.await.unwrap_or_else(|_| Err(driver_gone())),
            }
        };
        let Err(call) = self.queue.try_push(Call { expected, reply }, &encode) else {
            return answer.await;
        };
        // The driver times only the calls that are queued, so this one times itself.
        let waiting = timeout(self.response_timeout, async {
            self.queue.push(call, &encode).await;
            answer.await
        });
        let finished = Box::pin(waiting).await;
        finished.map_err(|_| error::timed_out(self.response_timeout))?
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.queue.close();
    }
}

/// `replies` runs from MULTI's to EXEC's. When EXEC refuses, an earlier error says why.
fn check_transaction(replies: &[Value]) -> RedisResult<()> {
    let first_error = replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error),
        _ => None,
    });
    let aborted = ServerErrorKind::ExecAbort;
    match (first_error, replies.last()) {
        (None, _) => Ok(()),
        (Some(cause), Some(Value::ServerError(last))) if last.kind() == Some(aborted) => {
            let summary = "the transaction was discarded";
            Err((ErrorKind::Server(aborted), summary, cause.to_string()).into())
        }
        (Some(cause), _) => Err(cause.clone().into()),
    }
}

fn driver_gone() -> RedisError {
    let message = "the Tokio runtime on which this client connected has stopped";
    io::Error::new(io::ErrorKind::BrokenPipe, message).into()
}
