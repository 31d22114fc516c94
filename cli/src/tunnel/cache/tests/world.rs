//! A cache with two sessions to a real store. Bytes move, and time passes, only when a test says so.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use vsockv_store::caching::{Record, Subscription};
use vsockv_store::{Executor, Host, Peer, ProcessFacts, Session, Settings, Store, Time};

use super::super::{Cache, Conversation, Feed, Moment, PATIENCE};

pub(super) const BOUND: Duration = Duration::from_secs(1);
const NAME: [u8; 16] = [7; 16];

struct NoHost;

impl Host for NoHost {
    fn process_facts(&self) -> ProcessFacts {
        ProcessFacts::default()
    }
}

/// The bytes of a client, or of the feed.
type Frame = (Option<usize>, Vec<u8>);

struct Link {
    feed: Feed,
    subscription: Subscription,
    up: VecDeque<Frame>,
    down: VecDeque<Frame>,
}

struct Client {
    link: usize,
    conversation: Conversation,
    session: Session,
    replies: VecDeque<u8>,
}

pub(super) struct World {
    pub(super) cache: Arc<Cache>,
    pub(super) now: Moment,
    executor: Executor,
    links: Vec<Link>,
    clients: Vec<Client>,
}

impl World {
    pub(super) fn new(size_bytes: usize) -> Self {
        let now = Duration::from_secs(1_700_000_000);
        let store = Store::new(
            Settings::default(),
            Box::new(NoHost),
            Time::since_epoch(now),
        );
        let mut world = Self {
            cache: Arc::new(Cache::new(size_bytes)),
            now,
            executor: Executor::new(Arc::new(store)),
            links: Vec::new(),
            clients: Vec::new(),
        };
        world.dial(NAME);
        world.dial(NAME);
        world
    }

    pub(super) fn dial(&mut self, name: [u8; 16]) {
        self.links.push(Link {
            feed: Feed::new(Arc::clone(&self.cache), BOUND),
            subscription: self.executor.subscribe(name, Waker::noop().clone()),
            up: VecDeque::new(),
            down: VecDeque::new(),
        });
        self.send_nonce(self.links.len() - 1);
        self.settle();
    }

    /// Drops the latest session, which has no clients.
    pub(super) fn hang_up(&mut self) {
        self.links.pop();
    }

    pub(super) fn connect(&mut self, link: usize) -> usize {
        let mut session = self.session();
        self.links[link].subscription.admit(&mut session);
        self.clients.push(Client {
            link,
            conversation: self.links[link].feed.converse(),
            session,
            replies: VecDeque::new(),
        });
        self.attend();
        self.settle();
        self.clients.len() - 1
    }

    pub(super) fn send_nonce(&mut self, link: usize) {
        let link = &mut self.links[link];
        link.up.push_back((None, link.feed.nonce(self.now).into()));
    }

    pub(super) fn send(&mut self, client: usize, bytes: &str) {
        let Client {
            conversation,
            replies,
            ..
        } = &mut self.clients[client];
        assert!(conversation.waits_since().is_none());
        conversation.take_requests(bytes.as_bytes(), self.now, replies);
        self.attend();
    }

    pub(super) fn take(&mut self, client: usize) -> String {
        String::from_utf8(mem::take(&mut self.clients[client].replies).into()).unwrap()
    }

    pub(super) fn ask(&mut self, client: usize, requests: &str) -> String {
        self.send(client, &format!("{requests}\n"));
        self.settle();
        self.take(client)
    }

    /// The reply, if it comes without the server.
    pub(super) fn hit(&mut self, client: usize, request: &str) -> Option<String> {
        self.send(client, &format!("{request}\n"));
        let reply = Some(self.take(client)).filter(|reply| !reply.is_empty());
        if reply.is_none() {
            self.settle();
            self.take(client);
        }
        reply
    }

    /// Asks the server without the tunnel.
    pub(super) fn direct(&mut self, requests: &str) -> String {
        let (mut session, now) = (self.session(), Time::since_epoch(self.now));
        (self.executor).execute(&mut session, format!("{requests}\n").as_bytes(), now);
        String::from_utf8(output(&self.executor, &mut session)).unwrap()
    }

    /// The server takes one frame, and sends what is due: the feed first.
    pub(super) fn serve(&mut self, index: usize) {
        let (link, now) = (&mut self.links[index], Time::since_epoch(self.now));
        let (mut records, frame) = (Vec::new(), link.up.pop_front());
        if let Some((Some(client), bytes)) = &frame {
            (self.executor).execute(&mut self.clients[*client].session, bytes, now);
        }
        let clients = self.clients.iter_mut().enumerate();
        let replies = clients
            .filter(|(_, it)| it.link == index)
            .map(|(id, client)| {
                self.executor.wake(&mut client.session, now);
                (Some(id), output(&self.executor, &mut client.session))
            });
        let replies = Vec::from_iter(replies);
        link.subscription.take(&mut records, false);
        if let Some((None, nonce)) = frame {
            Record::Echo(u64::from_le_bytes(nonce.try_into().unwrap())).write(&mut records);
        }
        let frames = [(None, records)].into_iter().chain(replies);
        link.down.extend(frames.filter(|it| !it.1.is_empty()));
    }

    /// The tunnel takes up to `count` bytes of one frame.
    pub(super) fn deliver(&mut self, link: usize, count: usize) {
        let link = &mut self.links[link];
        let Some((client, mut bytes)) = link.down.pop_front() else {
            return;
        };
        if bytes.len() > count {
            link.down.push_front((client, bytes.split_off(count)));
        }
        match client.map(|client| &mut self.clients[client]) {
            Some(it) => (it.conversation.take_replies(&bytes, &mut it.replies)).unwrap(),
            None => link.feed.take(&bytes),
        }
        self.attend();
    }

    pub(super) fn settle_link(&mut self, link: usize) {
        self.serve(link);
        while !self.links[link].up.is_empty() || !self.links[link].down.is_empty() {
            self.serve(link);
            self.deliver(link, 1000);
        }
    }

    pub(super) fn settle(&mut self) {
        (0..self.links.len()).for_each(|link| self.settle_link(link));
        while let Some(link) = self.links.iter().position(|link| !link.up.is_empty()) {
            self.settle_link(link);
        }
    }

    pub(super) fn pass(&mut self, time: Duration) {
        self.now += time;
        self.attend();
    }

    /// Does what each client's task would.
    fn attend(&mut self) {
        for (id, client) in self.clients.iter_mut().enumerate() {
            let conversation = &mut client.conversation;
            while let Some(since) = conversation.waits_since()
                && (conversation.poll_wait(Waker::noop()).is_ready()
                    || self.now >= since + PATIENCE)
            {
                conversation.end_wait(self.now, &mut client.replies);
            }
            if let bytes @ [_, ..] = conversation.outgoing() {
                self.links[client.link]
                    .up
                    .push_back((Some(id), bytes.into()));
                conversation.sent(bytes.len());
            }
        }
    }

    fn session(&mut self) -> Session {
        let peer = Peer {
            is_local: true,
            ..Peer::default()
        };
        (self.executor).connect(peer, Waker::noop().clone(), Time::since_epoch(self.now))
    }
}

fn output(executor: &Executor, session: &mut Session) -> Vec<u8> {
    let bytes = Vec::from_iter(session.replies().chunks_up_to(usize::MAX)).concat();
    executor.sent(session, bytes.len());
    bytes
}
