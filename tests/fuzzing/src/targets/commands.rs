//! Sequences of commands against a store.

use std::time::Duration;

use vsockv_store::Session;

use super::replies::cut;
use crate::Verdict;
use crate::choices::Choices;
use crate::local_reply::Reply;
use crate::requests::{Request, TYPES, USAGES, Usage, Writer};
use crate::rig::Rig;

pub(super) const REQUESTS_MAX: usize = 48;

/// One small key for each of [`TYPES`].
const SET_UP: &[u8] = b"SET string 10
    SETBIT bitmap 70 1
    PFADD hyperloglog a b c
    HSET hash a 1 b 2.5 c x
    HPEXPIRE hash 900 FIELDS 1 b
    RPUSH list 2 1 70000 1
    SADD set 1 2 70000
    ZADD sorted-set 1 a 1 b 2.5 c
    GEOADD geo 13.36 38.11 a 15.08 37.5 b 179.9 85 c
    XADD stream 1-1 a 1
    XADD stream 2-0 a 2
    XGROUP CREATE stream a 0
    XREADGROUP GROUP a a COUNT 1 STREAMS stream >\n";

/// Commands on keys. Each gets one whole reply or blocks, an error changes nothing, and no
/// collection is left empty.
pub(super) fn on_data(input: &[u8]) -> Verdict {
    let usages = usages_on_data();
    let (mut rig, mut writer) = (filled_rig(), Writer::new(input));
    let (mut owner, mut blocked, mut is_accepted) = (rig.connect_owner(), Vec::new(), false);
    for _ in 0..REQUESTS_MAX {
        if writer.choices.is_spent() {
            break;
        }
        pass_time(&mut rig, &mut writer.choices);
        let mut client = match writer.choices.one_in(2) {
            true => rig.connect_owner(),
            false => rig.connect(),
        };
        let usage = writer.choices.pick(&usages);
        let request = writer.request(usage);
        // What has expired may serve those who wait, which is not this request's doing.
        let before = blocked
            .is_empty()
            .then(|| look(&mut rig, &mut owner, &request));
        rig.send(&mut client, &request.words);
        let reply = sole_reply(&mut rig, &mut client);
        let after = look(&mut rig, &mut owner, &request);
        is_accepted = !reply.starts_with(b"-");
        if let Some(before) = before.filter(|_| !is_accepted) {
            assert_eq!(before, after, "after {}", reply.escape_ascii());
        }
        blocked.push(client);
        blocked.retain_mut(|client| {
            let was_waiting = client.is_waiting();
            rig.wake(client);
            was_waiting && sole_reply(&mut rig, client).is_empty() && client.is_waiting()
        });
    }
    is_accepted.into()
}

/// Every command, from three clients that meet through transactions, scripts, messages, pauses
/// and access rules.
pub(super) fn in_sessions(input: &[u8]) -> Verdict {
    let (mut rig, mut writer) = (filled_rig(), Writer::new(input));
    // The seeded test must not depend on how fast the machine is.
    #[allow(unexpected_cfgs, reason = "cargo-fuzz sets it")]
    if cfg!(fuzzing) {
        rig.reside();
    }
    let mut clients = [(); 3].map(|()| (rig.connect(), Some(Vec::new())));
    let mut is_accepted = false;
    for _ in 0..REQUESTS_MAX {
        if writer.choices.is_spent() {
            break;
        }
        pass_time(&mut rig, &mut writer.choices);
        let (client, output) = &mut clients[writer.choices.below(3)];
        if client.ended().is_some() || writer.choices.one_in(64) {
            (*client, *output) = (rig.connect(), Some(Vec::new()));
        }
        let usage = writer.choices.pick(&USAGES);
        // As in Redis, SUBSCRIBE and CLIENT REPLY can make the array of EXEC miscount.
        output.take_if(|_| usage.name == "multi");
        rig.send(client, &writer.request(usage).words);
        for (client, output) in &mut clients {
            rig.wake(client);
            let taken = rig.take(client);
            is_accepted = taken.first().map_or(is_accepted, |&kind| kind != b'-');
            output.iter_mut().for_each(|output| output.extend(&taken));
        }
    }
    for (_, output) in clients.iter().filter(|it| it.0.ended().is_none()) {
        output.as_deref().map(whole_replies);
    }
    is_accepted.into()
}

/// Any bytes are a sequence of requests.
pub(super) fn seeds() -> Vec<Vec<u8>> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    };
    let mut bytes = std::iter::successors(Some(1), next).map(|state| state.to_be_bytes()[0]);
    Vec::from_iter((0..100).map(|_| bytes.by_ref().take(200).collect()))
}

pub(super) fn usages_on_data() -> Vec<&'static Usage> {
    let is_on_data = |usage: &&Usage| usage.group == "generic" || TYPES.contains(&usage.group);
    Vec::from_iter(USAGES.iter().filter(is_on_data))
}

pub(super) fn filled_rig() -> Rig {
    let mut rig = Rig::new();
    let mut client = rig.connect();
    rig.feed(&mut client, SET_UP);
    let replies = whole_replies(&rig.take(&mut client));
    assert!(replies.iter().all(|reply| reply[0] != b'-'));
    rig
}

pub(super) fn pass_time(rig: &mut Rig, choices: &mut Choices<'_>) {
    match choices.below(16) {
        13 => rig.pass(Duration::from_millis(2)),
        14 => rig.pass(Duration::from_secs(2)),
        15 => rig.maintain(),
        _ => {}
    }
}

fn whole_replies(output: &[u8]) -> Vec<Vec<u8>> {
    let (replies, fault) = cut([output]);
    let is_whole = replies.iter().map(Vec::len).sum::<usize>() == output.len();
    assert!(is_whole, "{fault:?} in {}", output.escape_ascii());
    replies
}

/// It is empty if the client waits, or has passed its output limit.
fn sole_reply(rig: &mut Rig, client: &mut Session) -> Vec<u8> {
    let output = rig.take(client);
    if client.ended().is_none() {
        let count = whole_replies(&output).len();
        assert_eq!(count, usize::from(!client.is_waiting()));
    }
    output
}

/// What the request's keys hold, and until when.
fn look(rig: &mut Rig, owner: &mut Session, request: &Request) -> Vec<Option<Reply>> {
    let mut seen = Vec::new();
    for key in &request.keys {
        let mut ask = |form: &str| {
            let fill = |word| if word == b"KEY" { key.as_slice() } else { word };
            let words = form.split(' ').map(str::as_bytes).map(fill);
            rig.ask(owner, &Vec::from_iter(words))
        };
        let Some(Reply::Status(kind)) = ask("TYPE KEY") else {
            panic!("TYPE gives a status");
        };
        let contents = ask(match kind.as_str() {
            "string" => "GETRANGE KEY 0 20000",
            "hash" => "HGETALL KEY",
            "list" => "LRANGE KEY 0 -1",
            "set" => "SMEMBERS KEY",
            "zset" => "ZRANGE KEY 0 -1 WITHSCORES",
            "stream" => "XINFO STREAM KEY FULL",
            _ => "EXISTS KEY",
        });
        let empty = [Reply::Array(Vec::new()), Reply::Map(Vec::new())].map(Some);
        assert!(!empty.contains(&contents), "an empty {kind}");
        seen.extend([contents, ask("PEXPIRETIME KEY")]);
    }
    seen
}
