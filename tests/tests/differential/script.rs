//! A seeded sequence of requests, with the follow-ups that make its outcome comparable.

use fastrand::Rng;

use crate::drift::Drift;
use crate::grammar::{self, has_option, is_command};
use crate::rule::Rule;
use crate::wire;
use crate::words::Word;

const DRAWS: usize = 250;
/// Among the times that commands draw, so that GT and LT meet an equal one.
const PINNED_DEADLINE: &[u8] = b"4102444800000";
/// More than an episode has keys, so that one SCAN returns them all.
const WHOLE_SCAN_COUNT: &[u8] = b"5000";

pub(crate) struct Step {
    pub(crate) wire: Vec<u8>,
    pub(crate) rule: Rule,
}

pub(crate) struct Script {
    pub(crate) steps: Vec<Step>,
    /// The last request, which ends the connection.
    pub(crate) malformed: Vec<u8>,
    random: Rng,
}

impl Script {
    /// The script for `seed`, without the requests that `avoided` covers.
    pub(crate) fn draw(seed: u64, avoided: &[Drift]) -> Self {
        let mut commands = Rng::with_seed(seed);
        let mut random = commands.fork();
        let malformed = (0..DRAWS)
            .map(|_| wire::malformed(&mut random))
            .find(|wire| !avoided.iter().any(|drift| drift.covers_malformed(wire)));
        let mut script = Self {
            steps: Vec::new(),
            malformed: malformed.expect("most malformed requests are not avoided"),
            random,
        };
        for words in (0..DRAWS).map(|_| grammar::draw(&mut commands)) {
            if !avoided.iter().any(|drift| drift.covers_command(&words)) {
                script.push_with_follow_ups(words);
            }
        }
        script
    }

    fn push_with_follow_ups(&mut self, mut words: Vec<Word>) {
        let scans_by_type = is_command(&words, "SCAN") && has_option(&words, "TYPE");
        if is_command(&words, "SCAN") && words.len() > 1 && self.random.bool() {
            words[1] = b"0".into();
            words.extend([b"COUNT".into(), WHOLE_SCAN_COUNT.into()]);
            self.push(&words, Rule::AnyOrder);
        } else if is_command(&words, "SCAN RANDOMKEY") {
            self.push(&words, Rule::AmongNextReply);
            self.push(&[b"KEYS".into(), b"*".into()], Rule::AnyOrder);
        } else if is_command(&words, "KEYS") {
            self.push(&words, Rule::AnyOrder);
        } else if is_command(&words, "TTL") {
            self.push(&words, Rule::Clock { unit_millis: 1000 });
        } else if is_command(&words, "PTTL") {
            self.push(&words, Rule::Clock { unit_millis: 1 });
        } else {
            self.push(&words, Rule::Exact);
            self.settle_expiry(&words);
        }
        if scans_by_type {
            // Redis counts a hit for each key on the page, and pages differ between servers.
            self.push(&[b"CONFIG".into(), b"RESETSTAT".into()], Rule::Exact);
        }
    }

    /// Compares the deadline that a command may have set. That also frees a key which was stored
    /// already dead, and which DBSIZE would otherwise count until some sweep.
    fn settle_expiry(&mut self, words: &[Word]) {
        let Some(key) = words.get(1) else {
            return;
        };
        let has_expiry_options = is_command(words, "SET GETEX");
        let read_deadline = [b"PEXPIRETIME".into(), key.clone()];
        if is_command(words, "SETEX PSETEX EXPIRE PEXPIRE")
            || (has_expiry_options && has_option(words, "EX PX"))
        {
            self.push(&read_deadline, Rule::Clock { unit_millis: 1 });
            // The two deadlines differ a little; make them equal for all that follows.
            let pin = [b"PEXPIREAT", &key[..], PINNED_DEADLINE, b"XX"];
            self.push(&pin.map(Word::from), Rule::Exact);
        } else if has_expiry_options || is_command(words, "EXPIREAT PEXPIREAT") {
            self.push(&read_deadline, Rule::Exact);
        }
    }

    fn push(&mut self, words: &[Word], rule: Rule) {
        let wire = wire::well_formed(&mut self.random, words);
        self.steps.push(Step { wire, rule });
    }
}
