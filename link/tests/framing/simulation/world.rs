//! Two sides, two pipes and the conversations, and the steps that a schedule can take on them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use vsockv_link::{Endpoints, Event, Inbox, Link, Preface, Role, StreamId};

use super::conversation::Conversation;
use super::pipe::Pipe;
use super::{ACCEPTOR, Coverage, DIALER};
use crate::seeds::size_up_to;
use crate::subject::windows;
use crate::wire::FULL_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Open,
    Send,
    Release,
    End,
    Flush,
    Write,
    Read,
    Tick,
}

pub(super) const STEPS: [Step; 8] = {
    use Step::*;
    [Open, Send, Release, End, Flush, Write, Read, Tick]
};

struct Side {
    link: Link,
    preface: Preface,
    inbox: Inbox,
    /// What this side writes to.
    pipe: Pipe,
    /// The conversation on each stream that this side has open.
    streams: BTreeMap<StreamId, usize>,
}

pub(super) struct World<'a> {
    rng: Rng,
    noise: &'a [u8],
    coverage: &'a mut Coverage,
    sides: [Side; 2],
    conversations: Vec<Conversation>,
    opened: usize,
    open_max: usize,
    used_ids: BTreeSet<StreamId>,
}

impl<'a> World<'a> {
    pub(super) fn new(mut rng: Rng, noise: &'a [u8], coverage: &'a mut Coverage) -> Self {
        let mut window = || [1024, 1027, 5000, 65_536, 262_144, 4 << 20][rng.usize(..6)];
        let prefaces = [DIALER, ACCEPTOR].map(|_| windows(window(), window()));
        let capacities =
            [DIALER, ACCEPTOR].map(|_| [3, 100, 4096, 32_768, 50_000, 1 << 20][rng.usize(..6)]);
        let sides = [(DIALER, Role::Dialer), (ACCEPTOR, Role::Acceptor)].map(|(side, role)| Side {
            link: Link::new(role, prefaces[side], prefaces[1 - side], Duration::MAX),
            preface: prefaces[side],
            inbox: Inbox::default(),
            pipe: Pipe::new(capacities[side]),
            streams: BTreeMap::new(),
        });
        // A narrow pipe gets less to carry, so that every run takes about as long.
        let total_bytes = (capacities[0].min(capacities[1]) * 3000).min(4 << 20);
        let count = size_up_to(&mut rng, 200);
        let length_max = (total_bytes / count).min(1 << 20);
        Self {
            conversations: (0..count)
                .map(|_| Conversation::plan(&mut rng, length_max))
                .collect(),
            open_max: size_up_to(&mut rng, 100),
            opened: 0,
            used_ids: BTreeSet::new(),
            rng,
            noise,
            coverage,
            sides,
        }
    }

    pub(super) fn step_randomly(&mut self, step: Step, side: usize) {
        let limit = if self.rng.bool() {
            FULL_BYTES
        } else {
            size_up_to(&mut self.rng, FULL_BYTES)
        };
        match step {
            Step::Send | Step::Release | Step::End => {
                if let Some((&id, &index)) = self.rng.choice(&self.sides[side].streams) {
                    self.step_stream(step, side, (id, index), limit);
                }
            }
            Step::Open => _ = self.open(),
            Step::Flush => self.flush(side),
            Step::Write => _ = self.write(side, limit),
            Step::Read => _ = self.read(side, limit),
            Step::Tick => assert_eq!(self.sides[side].link.handle_tick(), Ok(())),
        }
    }

    /// Gives everything a turn, and returns whether anything happened.
    pub(super) fn round(&mut self) -> bool {
        let mut moved = self.open();
        for side in [DIALER, ACCEPTOR] {
            moved |= self.read(side, FULL_BYTES);
            for stream in self.sides[side].streams.clone() {
                for step in [Step::Send, Step::Release, Step::End] {
                    moved |= self.step_stream(step, side, stream, FULL_BYTES);
                }
            }
            self.flush(side);
            moved |= self.write(side, FULL_BYTES);
        }
        moved
    }

    pub(super) fn check_only_stalls_remain(&mut self) {
        for conversation in self.conversations.iter().filter(|c| !c.is_over()) {
            assert!(conversation.is_stalled(), "stuck: {conversation:?}");
            self.coverage.overtaken_stalls += 1;
        }
    }

    pub(super) fn end_stalls(&mut self) {
        for owner in self.conversations.iter_mut().flat_map(|c| &mut c.owners) {
            owner.stalled = false;
        }
    }

    /// Every conversation is over, every id is free, and no link credit has leaked.
    pub(super) fn check_nothing_remains(&mut self) {
        for conversation in &self.conversations {
            assert!(conversation.is_over(), "stuck: {conversation:?}");
            let crossed = conversation.owners.iter().all(|owner| owner.closed_itself);
            self.coverage.crossed_closes += usize::from(crossed);
        }
        for side in [DIALER, ACCEPTOR] {
            let (owed, window) = self.link_credit_owed(side);
            assert!(
                owed < window / 4,
                "{owed} bytes of link credit never returned"
            );
            self.coverage.full_batches += self.sides[side].pipe.full_batches;
        }
        let (dialer, endpoints) = (&mut self.sides[DIALER].link, Endpoints::new("", ""));
        let free = (self.used_ids.iter()).filter_map(|_| dialer.open(&endpoints));
        assert_eq!(free.collect::<BTreeSet<_>>(), self.used_ids);
    }

    /// What `side` has sent without being credited, and how much that may be.
    fn link_credit_owed(&self, side: usize) -> (usize, usize) {
        let (sender, receiver) = (&self.sides[side], &self.sides[1 - side]);
        let owed = sender.pipe.data_sent - receiver.pipe.link_credit_seen;
        (owed, receiver.preface.link_window_bytes as usize)
    }

    fn open(&mut self) -> bool {
        let (index, dialer) = (self.opened, &mut self.sides[DIALER]);
        let open = dialer.streams.values();
        let lively = open.filter(|&&open| !self.conversations[open].is_stalled());
        if index == self.conversations.len() || lively.count() >= self.open_max {
            return false;
        }
        let id = dialer
            .link
            .open(&Endpoints::new(&index.to_string(), "here"));
        let id = id.expect("the link is far from its limits");
        assert_eq!(dialer.streams.insert(id, index), None, "the id is in use");
        self.conversations[index].owners[DIALER].id = Some(id);
        self.coverage.reused_ids += usize::from(!self.used_ids.insert(id));
        self.opened += 1;
        true
    }

    fn step_stream(
        &mut self,
        step: Step,
        side: usize,
        stream: (StreamId, usize),
        limit: usize,
    ) -> bool {
        match step {
            Step::Send => self.send(side, stream, limit),
            Step::Release => self.release(side, stream, limit),
            _ => self.end(side, stream),
        }
    }

    fn send(&mut self, side: usize, (id, index): (StreamId, usize), limit: usize) -> bool {
        let Side { link, pipe, .. } = &mut self.sides[side];
        let unsent = self.conversations[index].unsent(side, self.noise);
        let owner = &mut self.conversations[index].owners[side];
        if unsent.is_empty() || owner.awaits_credit {
            return false;
        }
        let count = link.sendable(id).min(unsent.len()).min(limit);
        if count == 0 {
            owner.awaits_credit = link.has_room();
            self.coverage.waits_for_credit += usize::from(link.has_room());
            self.coverage.waits_for_room += usize::from(!link.has_room());
            return false;
        }
        link.send(id, &unsent[..count]);
        owner.sent += count;
        pipe.note_send(count);
        let (owed, window) = self.link_credit_owed(side);
        assert!(owed <= window, "{owed} bytes are in flight");
        true
    }

    fn release(&mut self, side: usize, (id, index): (StreamId, usize), limit: usize) -> bool {
        let owner = &mut self.conversations[index].owners[side];
        let count = if owner.stalled {
            0
        } else {
            owner.held.min(limit)
        };
        owner.held -= count;
        self.sides[side].link.release(id, count);
        count > 0
    }

    fn end(&mut self, side: usize, (id, index): (StreamId, usize)) -> bool {
        let conversation = &mut self.conversations[index];
        if side == DIALER && conversation.wants_to_finish() {
            self.sides[side].link.finish(id);
            conversation.owners[side].finished = true;
        } else if conversation.wants_to_close(side) {
            self.sides[side].link.close(id);
            self.sides[side].streams.remove(&id);
            let owner = &mut conversation.owners[side];
            (owner.id, owner.closed_itself, owner.over) = (None, true, true);
        } else {
            return false;
        }
        true
    }

    fn flush(&mut self, side: usize) {
        self.sides[side].pipe.note_flush();
        self.sides[side].link.flush();
    }

    fn write(&mut self, side: usize, limit: usize) -> bool {
        let Side { link, pipe, .. } = &mut self.sides[side];
        let count = pipe.write(link.next_write(), limit);
        link.mark_written(count);
        count > 0
    }

    fn read(&mut self, side: usize, limit: usize) -> bool {
        let [ours, theirs] = (self.sides.get_disjoint_mut([side, 1 - side])).expect("two sides");
        let count = theirs.pipe.read(&mut ours.inbox.space()[..limit]);
        ours.inbox.fill(count);
        while let Some(batch) = ours.inbox.next_batch().expect("the batch is valid") {
            for frame in batch {
                let event = frame.and_then(|frame| ours.link.handle(frame));
                let Some(event) = event.expect("the frame is valid") else {
                    continue;
                };
                let conversation = &mut self.conversations[route(&mut ours.streams, &event)];
                conversation.observe(side, &event, self.noise);
                let held = conversation.owners[side].held;
                assert!(held <= ours.preface.stream_window_bytes as usize);
            }
        }
        count > 0
    }
}

/// The conversation that an event belongs to. An opening names it in its endpoints.
fn route(streams: &mut BTreeMap<StreamId, usize>, event: &Event<'_>) -> usize {
    let index = match event {
        Event::Opened(id, endpoints) => {
            let index = endpoints.peer().parse().expect("the peer is a number");
            assert_eq!(streams.insert(*id, index), None, "the id is in use");
            Some(index)
        }
        Event::Data(id, _) | Event::Writable(id) | Event::Finished(id) => streams.get(id).copied(),
        Event::Closed(id) => streams.remove(id),
        _ => None,
    };
    index.expect("events come only for open streams")
}
