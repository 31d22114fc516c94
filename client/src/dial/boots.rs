//! The boot-id rule: all live streams of a dialer end in one boot, and a boot that was replaced
//! never comes back.

use std::collections::BTreeSet;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Context;

use tokio::sync::oneshot;
use tracing::warn;

use super::DialError;

/// Forgetting an id would admit it again, so beyond this many no new boot is admitted.
const RETIRED_MAX: usize = 1 << 16;

type BootId = [u8; 16];

#[derive(Default)]
pub(super) struct Boots(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    current: Option<BootId>,
    /// Dropping these ends the leases on the current boot.
    leases: Vec<oneshot::Sender<()>>,
    retired: BTreeSet<BootId>,
}

/// A stream's right to talk to its boot.
pub(super) struct Lease {
    grant: Option<oneshot::Receiver<()>>,
    /// It holds the other end, so a stream may outlive its dialer.
    _state: Arc<Mutex<State>>,
}

impl Boots {
    pub(super) fn current(&self) -> Option<BootId> {
        self.lock().current
    }

    /// Admits a session that has proved `id`, or gives `None` if it has to be dialled again.
    ///
    /// A slow proof from a server that has since stopped can arrive after a quick one from its
    /// successor. Taking it for the newer would retire the only live boot for good. So a boot
    /// replaces the current one only through a dial that began after that one was admitted.
    pub(super) fn admit(
        &self,
        id: BootId,
        current_at_start: Option<BootId>,
    ) -> Result<Option<Lease>, DialError> {
        let mut state = self.lock();
        if state.current != Some(id) {
            if state.current != current_at_start {
                return Ok(None);
            }
            state.switch_to(id)?;
        }
        // Sweeping only before the list grows keeps the cost for each lease constant.
        if state.leases.len() == state.leases.capacity() {
            state.leases.retain(|lease| !lease.is_closed());
        }
        let (grant, lease) = oneshot::channel();
        state.leases.push(grant);
        Ok(Some(Lease {
            grant: Some(lease),
            _state: Arc::clone(&self.0),
        }))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn switch_to(&mut self, id: BootId) -> Result<(), DialError> {
        if self.retired.contains(&id) {
            return Err(DialError::RetiredBoot { boot_id: id });
        }
        if self.retired.len() >= RETIRED_MAX {
            return Err(DialError::TooManyBoots { limit: RETIRED_MAX });
        }
        if let Some(old) = self.current.replace(id) {
            self.retired.insert(old);
            self.leases.clear();
            warn!(
                "the server's boot id changed from {} to {}: it restarted, or a second copy runs; \
                 sessions with the old boot are closed, and it is refused from now on",
                hex::encode(old),
                hex::encode(id)
            );
        }
        Ok(())
    }
}

impl Lease {
    /// Whether the boot is retired. If it is not, the task is woken when that happens.
    pub(super) fn has_ended(&mut self, cx: &mut Context<'_>) -> bool {
        // A task that has used up its turn must still not reach a retired boot.
        let ended = |lease: &mut oneshot::Receiver<()>| {
            Pin::new(&mut tokio::task::unconstrained(lease))
                .poll(cx)
                .is_ready()
        };
        self.grant.take_if(ended);
        self.grant.is_none()
    }
}

impl fmt::Debug for Boots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let current = self.current().map(hex::encode);
        f.debug_tuple("Boots").field(&current).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    const A: BootId = [0xa; 16];
    const B: BootId = [0xb; 16];

    fn dial(boots: &Boots, id: BootId) -> Result<Lease, DialError> {
        Ok(boots.admit(id, boots.current())?.unwrap())
    }

    fn has_ended(lease: &mut Lease) -> bool {
        lease.has_ended(&mut Context::from_waker(Waker::noop()))
    }

    #[test]
    fn a_new_boot_ends_the_leases_of_the_old_one_which_is_then_refused() {
        let boots = Boots::default();
        let mut old = [dial(&boots, A).unwrap(), dial(&boots, A).unwrap()];
        assert!(!old.iter_mut().any(has_ended));
        let mut new = dial(&boots, B).unwrap();
        assert!(old.iter_mut().all(has_ended) && old.iter_mut().all(has_ended));
        assert!(matches!(
            dial(&boots, A),
            Err(DialError::RetiredBoot { boot_id: A })
        ));
        assert!(!has_ended(&mut new));
    }

    #[test]
    fn the_slower_of_two_dials_retires_nothing_and_is_not_retired() {
        let boots = Boots::default();
        let mut quick = boots.admit(B, None).unwrap().unwrap();
        assert!(boots.admit(B, None).unwrap().is_some());
        assert!(boots.admit(A, None).unwrap().is_none());
        assert!(!has_ended(&mut quick));
        assert_eq!(boots.current(), Some(B));
        assert!(dial(&boots, A).is_ok());
    }

    #[test]
    fn a_full_memory_refuses_new_boots_and_forgets_none() {
        let (boots, id) = (Boots::default(), |n: usize| (n as u128).to_be_bytes());
        for n in 0..=RETIRED_MAX {
            dial(&boots, id(n)).unwrap();
        }
        assert!(matches!(
            dial(&boots, A),
            Err(DialError::TooManyBoots { .. })
        ));
        assert!(matches!(
            dial(&boots, id(0)),
            Err(DialError::RetiredBoot { .. })
        ));
        assert!(dial(&boots, id(RETIRED_MAX)).is_ok());
    }

    #[test]
    fn a_lease_outlives_its_dialer() {
        let mut lease = dial(&Boots::default(), A).unwrap();
        assert!(!has_ended(&mut lease));
    }

    #[test]
    fn dropped_leases_do_not_pile_up() {
        let boots = Boots::default();
        for _ in 0..1000 {
            dial(&boots, A).unwrap();
        }
        assert!(boots.lock().leases.len() < 10);
    }
}
