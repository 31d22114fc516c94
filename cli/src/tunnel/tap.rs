//! Puts the [cache](super::cache) between each session and its clients, and gives it the time.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use anyhow::Context as _;
use clap::value_parser;
use rustix::time::{ClockId, clock_gettime};
use tokio::time::{Instant, Interval, MissedTickBehavior, Sleep, interval_at, sleep};
use tracing::{info, warn};
use vsockv_attestation::Nonce;
use vsockv_link::{Event, Link, StreamId};
use vsockv_shim::{Filter, Tap};
use vsockv_store::caching::parse_size;

use super::cache::{Cache, Conversation, Feed, Moment, PATIENCE};

const CACHE_MIN_BYTES: usize = 64 * 1024;
/// So the cache stays fresh while a round trip takes less than three quarters of the bound.
const NONCES_PER_BOUND: u32 = 4;
const REPORT_PERIOD: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Flags {
    /// Answer repeated reads from a cache of this size, such as 64mb
    #[arg(long, value_name = "SIZE", value_parser = cache_size)]
    cache: Option<usize>,
    /// How long the cache may miss a write that did not pass through this tunnel [default: 1000]
    #[arg(long, value_name = "MILLISECONDS", requires = "cache")]
    #[arg(value_parser = value_parser!(u32).range(10..))]
    cache_staleness: Option<u32>,
}

fn cache_size(text: &str) -> Result<usize, &'static str> {
    let size = parse_size(text, CACHE_MIN_BYTES..=isize::MAX.unsigned_abs());
    size.map_err(|_| "give a size of at least 64kb, such as 64mb or 2gb")
}

impl Flags {
    pub(super) fn start(&self) -> anyhow::Result<Option<Caching>> {
        let Some(size_bytes) = self.cache else {
            return Ok(None);
        };
        let random = Nonce::fresh()?;
        let caching = Caching {
            cache: Arc::new(Cache::new(size_bytes)),
            name: *(random.as_bytes().first_chunk()).context("too few random bytes")?,
            bound: Duration::from_millis(self.cache_staleness.unwrap_or(1000).into()),
        };
        let reporter = caching.clone();
        tokio::spawn(async move {
            loop {
                sleep(REPORT_PERIOD).await;
                reporter.report();
            }
        });
        Ok(Some(caching))
    }
}

/// What all sessions share.
#[derive(Clone)]
pub(super) struct Caching {
    cache: Arc<Cache>,
    /// Whoever knows it can hear which of the cached keys change.
    name: [u8; 16],
    bound: Duration,
}

impl Caching {
    pub(super) fn tap(&self, link: &mut Link) -> Option<SessionTap> {
        let Some(stream) = link.open_feed(&self.name) else {
            warn!(
                "nothing is cached, since the server has no feed for a cache; upgrade the server"
            );
            return None;
        };
        let period = self.bound / NONCES_PER_BOUND;
        let mut nonces = interval_at(Instant::now() + period, period);
        nonces.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut tap = SessionTap {
            feed: Feed::new(Arc::clone(&self.cache), self.bound),
            stream: Some(stream),
            nonces,
            is_nonce_due: true,
        };
        tap.send_nonce(link);
        Some(tap)
    }

    pub(super) fn report(&self) {
        let (hits, misses, bytes) = self.cache.take_figures();
        if hits + misses > 0 {
            info!(
                "the cache has had {hits} more hit(s) and {misses} more miss(es), and holds {bytes} bytes"
            );
        }
    }
}

pub(super) struct SessionTap {
    feed: Feed,
    stream: Option<StreamId>,
    nonces: Interval,
    is_nonce_due: bool,
}

impl SessionTap {
    fn send_nonce(&mut self, link: &mut Link) {
        let has_room = |&stream: &StreamId| link.sendable(stream) >= size_of::<u64>();
        if let Some(stream) = self.stream.filter(|it| self.is_nonce_due && has_room(it)) {
            link.send(stream, &self.feed.nonce(now()));
            self.is_nonce_due = false;
        }
    }
}

impl Tap for SessionTap {
    type Filter = ClientFilter;

    fn filter(&mut self) -> ClientFilter {
        ClientFilter {
            conversation: self.feed.converse(),
            timer: None,
            timed_wait: None,
        }
    }

    fn claim(&mut self, event: &Event<'_>, link: &mut Link) -> bool {
        match *event {
            Event::Data(id, bytes) if self.stream == Some(id) => {
                self.feed.take(bytes);
                link.release(id, bytes.len());
            }
            Event::Closed(id) if self.stream == Some(id) => {
                warn!(
                    "nothing is cached until this session ends, since the server has closed its feed"
                );
                self.stream = None;
                self.feed.lose();
            }
            _ => return false,
        }
        true
    }

    fn attend(&mut self, cx: &mut Context<'_>, link: &mut Link) {
        while self.nonces.poll_tick(cx).is_ready() {
            self.is_nonce_due = true;
        }
        self.send_nonce(link);
    }
}

pub(super) struct ClientFilter {
    conversation: Conversation,
    timer: Option<Pin<Box<Sleep>>>,
    /// The start of the wait for which the timer is set.
    timed_wait: Option<Moment>,
}

impl Filter for ClientFilter {
    fn poll_ready(&mut self, cx: &mut Context<'_>, replies: &mut VecDeque<u8>) -> Poll<()> {
        while let Some(since) = self.conversation.waits_since() {
            if self.conversation.poll_wait(cx.waker()).is_pending() {
                let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(PATIENCE)));
                if self.timed_wait.replace(since) != Some(since) {
                    timer.as_mut().reset(Instant::now() + PATIENCE);
                }
                ready!(timer.as_mut().poll(cx));
            }
            self.conversation.end_wait(now(), replies);
        }
        Poll::Ready(())
    }

    fn take_requests(&mut self, bytes: &[u8], replies: &mut VecDeque<u8>) {
        match bytes {
            [] => self.conversation.stand_aside(),
            _ => self.conversation.take_requests(bytes, now(), replies),
        }
    }

    fn outgoing(&self) -> &[u8] {
        self.conversation.outgoing()
    }

    fn sent(&mut self, count: usize) {
        self.conversation.sent(count);
    }

    fn take_replies(&mut self, bytes: &[u8], replies: &mut VecDeque<u8>) -> bool {
        let outcome = self.conversation.take_replies(bytes, replies);
        (outcome.inspect_err(|_| warn!("closed a client whose replies the cache cannot follow")))
            .is_ok()
    }

    fn held_bytes(&self) -> usize {
        self.conversation.held_bytes()
    }
}

/// Unlike [`Instant`], this clock goes on while the machine is suspended.
fn now() -> Moment {
    Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or(Duration::MAX)
}
