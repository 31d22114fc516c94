//! What `--metrics` serves: Prometheus metrics, readiness and liveness.
//!
//! A link's thread only adds to counters of its own. All else happens on one further thread.
//!
//! | Module | Its job |
//! |---|---|
//! | `http` | answers requests, within bounds |
//! | `survey` | examines all routes at once |
//! | `page` | writes the metrics in Prometheus's text format |
//! | `meter` | one lane's counters, and the questions that its link is asked |
//! | `watcher` | keeps a meter up to date from the link's task |
//! | `histogram` | counts in fixed buckets |

mod histogram;
mod http;
mod meter;
mod page;
mod survey;
mod watcher;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use vsockv_link::{Figure, Figures, Health};

pub(crate) use self::http::Endpoint;
pub(crate) use self::meter::Meter;
use self::meter::Question;
pub(crate) use self::watcher::Watcher;

/// As long as a heartbeat gets before it counts as missed.
const ANSWER_PATIENCE: Duration = Duration::from_secs(2);

/// What one endpoint shows: routes with their names, or one shim that has none.
pub(crate) type Boards = Vec<(Option<Arc<str>>, Arc<Board>)>;

/// All that is known about one shim.
#[derive(Default)]
pub(crate) struct Board {
    meters: Mutex<Vec<Arc<Meter>>>,
    /// Connections that the listener has accepted, refused ones included.
    pub(crate) accepted: AtomicU64,
    pub(crate) refused: AtomicU64,
    pub(crate) is_stopping: AtomicBool,
}

impl Board {
    pub(crate) fn lane(&self, index: usize) -> Arc<Meter> {
        let mut meters = self.meters.lock().unwrap_or_else(PoisonError::into_inner);
        let count = meters.len().max(index + 1);
        meters.resize_with(count, Arc::default);
        Arc::clone(&meters[index])
    }

    fn meters(&self) -> Vec<Arc<Meter>> {
        (self.meters.lock().unwrap_or_else(PoisonError::into_inner)).clone()
    }

    /// Why the shim is not ready, if it is not, and the server's figures.
    async fn examine(&self) -> (Result<(), &'static str>, Option<Figures>) {
        let (answers, figures) = tokio::join!(self.check_links(), self.fetch_figures());
        let readiness = answers.and(
            match figures.as_ref().and_then(|it| it.get(Figure::Loading)) {
                Some(1..) => Err("the server is loading its data"),
                _ => Ok(()),
            },
        );
        (readiness, figures)
    }

    /// Pings the server on every link that is up.
    async fn check_links(&self) -> Result<(), &'static str> {
        let mut meters = self.meters();
        meters.retain(|meter| meter.health().is_some());
        if self.is_stopping.load(Relaxed) {
            return Err("the shim is stopping");
        } else if meters.is_empty() {
            return Err("there is no link to the server");
        } else if meters.iter().any(|m| m.health() == Some(Health::Late)) {
            return Err("the server has missed a heartbeat");
        }
        let deadline = Instant::now() + ANSWER_PATIENCE;
        let pongs: Vec<_> = meters.iter().map(|m| m.ask(Question::Ping)).collect();
        for pong in pongs {
            if timeout_at(deadline, pong).await != Ok(true) {
                return Err("the server does not answer");
            }
        }
        Ok(())
    }

    /// The server's figures, if it gives them now. Old ones would hide that it has stopped.
    async fn fetch_figures(&self) -> Option<Figures> {
        let mut meters = self.meters().into_iter();
        let meter = meters.find(|meter| meter.health() == Some(Health::Ready))?;
        let deadline = Instant::now() + ANSWER_PATIENCE;
        let answered = timeout_at(deadline, meter.ask(Question::Figures)).await;
        meter.figures().filter(|_| answered == Ok(true))
    }
}
