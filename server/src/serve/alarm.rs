//! How other threads tell a link's task which of its streams to look at.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Wake, Waker};

use vsockv_link::StreamId;

pub(super) struct Alarm {
    /// Each bell is here once at most.
    rung: Mutex<Vec<Arc<Bell>>>,
    task: Waker,
}

struct Bell {
    stream: StreamId,
    is_listed: AtomicBool,
    /// Weak, because the alarm holds its bells.
    alarm: std::sync::Weak<Alarm>,
}

impl Alarm {
    pub(super) fn new(task: Waker) -> Arc<Self> {
        let rung = Mutex::default();
        Arc::new(Self { rung, task })
    }

    /// A waker that puts `stream` among those that `take` returns.
    pub(super) fn waker(self: &Arc<Self>, stream: StreamId) -> Waker {
        let bell = Bell {
            stream,
            is_listed: AtomicBool::new(false),
            alarm: Arc::downgrade(self),
        };
        Arc::new(bell).into()
    }

    /// The streams that have been woken. Some may be closed by now, or have a new client.
    pub(super) fn take(&self) -> impl Iterator<Item = StreamId> + use<> {
        std::mem::take(&mut *self.rung()).into_iter().map(|bell| {
            bell.is_listed.swap(false, Ordering::AcqRel);
            bell.stream
        })
    }

    fn rung(&self) -> MutexGuard<'_, Vec<Arc<Bell>>> {
        self.rung.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        if !self.is_listed.swap(true, Ordering::AcqRel)
            && let Some(alarm) = self.alarm.upgrade()
        {
            alarm.rung().push(self);
            alarm.task.wake_by_ref();
        }
    }
}
