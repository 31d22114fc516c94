//! What the two owners of one stream plan to do, and what each has seen so far.

use fastrand::Rng;
use vsockv_link::{Event, StreamId};

use super::{ACCEPTOR, DIALER};
use crate::seeds::size_up_to;

/// When an owner closes its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Closing {
    Never,
    /// It has sent and received everything, and the dialer has finished if it is going to.
    WhenDone,
    /// It has sent this much, whatever is still on its way to it.
    AfterSending(usize),
}

/// One owner's view of the stream.
#[derive(Debug)]
pub(super) struct Owner {
    /// Set while the stream is open on this side.
    pub(super) id: Option<StreamId>,
    closing: Closing,
    /// Where in the noise its message starts, and how long it is.
    start: usize,
    length: usize,
    pub(super) sent: usize,
    received: usize,
    pub(super) held: usize,
    /// It releases nothing.
    pub(super) stalled: bool,
    /// It sends nothing until the link says that it may, so a missing event is a deadlock.
    pub(super) awaits_credit: bool,
    pub(super) finished: bool,
    pub(super) closed_itself: bool,
    pub(super) over: bool,
}

#[derive(Debug)]
pub(super) struct Conversation {
    pub(super) owners: [Owner; 2],
    finishes: bool,
}

impl Conversation {
    pub(super) fn plan(rng: &mut Rng, length_max: usize) -> Self {
        let closers = [[true, false], [false, true], [true, true]][rng.usize(..3)];
        let owners = closers.map(|closes| {
            let length = if rng.bool() {
                size_up_to(rng, length_max) - 1
            } else {
                rng.usize(..length_max)
            };
            let closing = match (closes, rng.u8(..3)) {
                (false, _) => Closing::Never,
                (true, 0) => Closing::AfterSending(rng.usize(..=length)),
                (true, _) => Closing::WhenDone,
            };
            Owner {
                id: None,
                closing,
                start: rng.usize(..1 << 20),
                length,
                sent: 0,
                received: 0,
                held: 0,
                stalled: rng.u8(..12) == 0,
                awaits_credit: false,
                finished: false,
                closed_itself: false,
                over: false,
            }
        });
        Self {
            owners,
            finishes: rng.bool(),
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.owners.iter().all(|owner| owner.over)
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.owners.iter().any(|owner| owner.stalled)
    }

    pub(super) fn unsent<'a>(&self, side: usize, noise: &'a [u8]) -> &'a [u8] {
        let owner = &self.owners[side];
        &noise[owner.start..][owner.sent..owner.length]
    }

    pub(super) fn wants_to_finish(&self) -> bool {
        let dialer = &self.owners[DIALER];
        self.finishes && !dialer.finished && dialer.sent == dialer.length
    }

    pub(super) fn wants_to_close(&self, side: usize) -> bool {
        let (owner, other) = (&self.owners[side], &self.owners[1 - side]);
        match owner.closing {
            Closing::Never => false,
            Closing::AfterSending(count) => owner.sent >= count,
            Closing::WhenDone => {
                (owner.sent, owner.received, owner.finished)
                    == (owner.length, other.length, self.finishes)
            }
        }
    }

    /// Checks an event against what the other owner has done.
    pub(super) fn observe(&mut self, side: usize, event: &Event<'_>, noise: &[u8]) {
        let [owner, other] = (self.owners.get_disjoint_mut([side, 1 - side])).expect("two sides");
        match *event {
            Event::Opened(id, _) => {
                assert_eq!((side, owner.id, owner.over), (ACCEPTOR, None, false));
                owner.id = Some(id);
            }
            Event::Data(_, bytes) => {
                let due = &noise[other.start..][owner.received..other.sent];
                assert!(due.starts_with(bytes), "wrong bytes at {}", owner.received);
                owner.received += bytes.len();
                owner.held += bytes.len();
            }
            Event::Writable(_) => owner.awaits_credit = false,
            Event::Finished(_) => {
                assert_eq!(
                    (side, other.finished, owner.finished),
                    (ACCEPTOR, true, false)
                );
                assert_eq!(owner.received, other.sent, "data precedes the finish");
                owner.finished = true;
            }
            Event::Closed(_) => {
                assert!(other.closed_itself, "nobody closed the stream");
                assert_eq!(owner.received, other.sent, "data precedes the close");
                assert!(side == DIALER || owner.finished == other.finished);
                (owner.id, owner.over) = (None, true);
            }
            _ => panic!("nobody asked for {event:?}"),
        }
    }
}
