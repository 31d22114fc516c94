//! The tunnel's cache, between a client and a server.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use vsockv_store::Session;
use vsockv_store::caching::{Conduct, Record, Subscription};
use vsockv_store::{Parsed, Parser};

use super::commands::{REQUESTS_MAX, filled_rig, pass_time, usages_on_data};
use crate::Verdict;
use crate::cache::{Cache, Conversation, Feed};
use crate::choices::{Choices, reads};
use crate::requests::Writer;
use crate::rig::{Rig, encode};

const CACHE_BYTES: usize = 256 * 1024;
const BOUND: Duration = Duration::from_secs(1);
const WHO: &[u8] = b"*1\r\n$9\r\nCACHE.WHO\r\n";
/// It parts the bytes of the feed, of the client and of the server.
const SEPARATOR: u8 = 0xff;

/// The first byte says how the three are cut into reads.
pub(super) fn bytes(input: &[u8]) -> Verdict {
    let mut choices = Choices(input);
    let pattern = choices.byte();
    let mut parts = choices.0.splitn(3, |&byte| byte == SEPARATOR);
    let parts = [(); 3].map(|()| parts.next().unwrap_or_default());
    let whole = pass(parts.map(|part| vec![part]));
    let (sent, replies) = pass(parts.map(|part| reads(part, pattern).collect()));
    // Beyond this length, the way that it is cut decides how a request is judged.
    if parts[1].len() < 16 * 1024 {
        assert_eq!((&sent, &replies), (&whole.0, &whole.1));
    }
    assert_eq!(without_questions(&sent), without_questions(parts[1]));
    replies.is_some().into()
}

/// What the server gets, and what the client does unless it is closed.
fn pass([news, requests, answers]: [Vec<&[u8]>; 3]) -> (Vec<u8>, Option<VecDeque<u8>>) {
    let mut feed = Feed::new(Arc::new(Cache::new(CACHE_BYTES)), BOUND);
    news.iter().for_each(|piece| feed.take(piece));
    let (mut client, mut replies) = (feed.converse(), VecDeque::new());
    // No nonce has been sent, so no echo can make it fresh by now.
    (requests.iter()).for_each(|piece| client.take_requests(piece, BOUND, &mut replies));
    assert!(client.waits_since().is_none() && replies.is_empty());
    client.stand_aside();
    let is_understood = (answers.iter()).all(|it| client.take_replies(it, &mut replies).is_ok());
    (client.outgoing().into(), is_understood.then_some(replies))
}

fn without_questions(mut bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    while !bytes.is_empty() {
        match bytes.strip_prefix(WHO) {
            Some(rest) => bytes = rest,
            None => kept.extend(bytes.split_off_first()),
        }
    }
    kept
}

pub(super) fn byte_seeds() -> Vec<Vec<u8>> {
    let mut news = Vec::new();
    let stale = [Record::Stale(1, Some(b"k")), Record::Stale(2, None)];
    for record in [Record::Source(7), stale[0], stale[1], Record::Echo(0)] {
        record.write(&mut news);
    }
    let exchanges = [
        (
            "GET k\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n1\r\nMGET a b\r\n",
            "@ 1 0 2 0 0\r\n$-1\r\n+OK\r\n@\r\n*2\r\n$1\r\na\r\n_\r\n",
        ),
        (
            "HELLO 3\r\nSUBSCRIBE c\r\n",
            "@\r\n>1\r\n:1\r\n%1\r\n+a\r\n~1\r\n=5\r\ntxt:a\r\n@\r\n>0\r\n",
        ),
        (
            "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$99999\r\nabc",
            "@\r\n-ERR no\r\n",
        ),
    ];
    let seed = |(requests, answers): (&str, &str)| {
        let parts = [&news, requests.as_bytes(), answers.as_bytes()];
        [vec![0x21], parts.join(&SEPARATOR)].concat()
    };
    exchanges.map(seed).into()
}

/// One session with one client, and no delay.
struct Tunnel {
    feed: Feed,
    subscription: Subscription,
    client: Conversation,
    session: Session,
}

impl Tunnel {
    fn new(rig: &mut Rig) -> Self {
        let feed = Feed::new(Arc::new(Cache::new(CACHE_BYTES)), BOUND);
        let subscription = rig.executor.subscribe([0; 16], Waker::noop().clone());
        let (client, mut session) = (feed.converse(), rig.connect());
        subscription.admit(&mut session);
        let mut tunnel = Self {
            feed,
            subscription,
            client,
            session,
        };
        tunnel.ask(rig, b"PING\r\n");
        tunnel
    }

    /// Gives the reply, and whether the request has reached the server.
    fn ask(&mut self, rig: &mut Rig, request: &[u8]) -> (Vec<u8>, bool) {
        let (mut records, mut replies) = (Vec::new(), VecDeque::new());
        self.subscription.take(&mut records, true);
        Record::Echo(u64::from_le_bytes(self.feed.nonce(rig.clock))).write(&mut records);
        self.feed.take(&records);
        self.client.take_requests(request, rig.clock, &mut replies);
        let has_crossed = replies.is_empty();
        rig.feed(&mut self.session, self.client.outgoing());
        self.client.sent(self.client.outgoing().len());
        self.subscription.take(&mut records, false);
        self.feed.take(&records);
        let answers = rig.take(&mut self.session);
        assert_eq!(self.client.take_replies(&answers, &mut replies), Ok(()));
        (replies.into(), has_crossed)
    }
}

/// Whatever a command does, and however time passes, no cached reply differs from the server's.
pub(super) fn reads_stay_true(input: &[u8]) -> Verdict {
    let (usages, mut rig, mut writer) = (usages_on_data(), filled_rig(), Writer::new(input));
    let (mut tunnel, mut direct) = (Tunnel::new(&mut rig), rig.connect());
    let (mut earlier_reads, mut was_hit) = (Vec::new(), false);
    for _ in 0..REQUESTS_MAX {
        if writer.choices.is_spent() {
            break;
        }
        pass_time(&mut rig, &mut writer.choices);
        let usage = writer.choices.pick(&usages);
        let request = encode(&writer.request(usage).words);
        if is_cacheable(&request) {
            earlier_reads.push(request);
        } else {
            let mut other = rig.connect();
            rig.feed(&mut other, &request);
        }
        for read in &earlier_reads {
            let (reply, has_crossed) = tunnel.ask(&mut rig, read);
            rig.feed(&mut direct, read);
            let truth = rig.take(&mut direct);
            // A reply may pass the rig's output limit.
            if direct.ended().is_some() || tunnel.session.ended().is_some() {
                return Verdict::Refused;
            }
            assert!(reply == truth, "{} is stale", read.escape_ascii());
            was_hit = !has_crossed;
        }
    }
    was_hit.into()
}

fn is_cacheable(request: &[u8]) -> bool {
    match Parser::default().parse(request, usize::MAX) {
        Ok(Parsed::Request { arguments, .. }) => Conduct::of(arguments, drop) == Conduct::Cacheable,
        _ => false,
    }
}
