//! Draws requests from the usage that Redis gives for each command with keys.

use anyhow::{Context, Result};
use fastrand::Rng;
use vsockv_tests::{Client, Reply, ask};

/// vsockv refuses or lacks the first three. The others change the connection, or reply twice.
const LEFT_OUT: [&str; 5] = [
    "migrate",
    "restore-asking",
    "pfdebug",
    "ssubscribe",
    "sunsubscribe",
];

pub(crate) struct Usage {
    pub(crate) name: String,
    arguments: Vec<Reply>,
}

/// What holds for all arguments of one request.
struct Draw<'a> {
    random: &'a mut Rng,
    keys: &'a [&'a str],
    /// The same for every list, since `numkeys`, WEIGHTS and STREAMS need that.
    repeats: usize,
    words: Vec<String>,
}

/// The client must speak RESP3.
pub(crate) fn with_keys(redis: &mut Client) -> Result<Vec<Usage>> {
    let mut usages = Vec::new();
    for name in ask(redis, "COMMAND LIST")?.items()? {
        let name = name.text()?;
        let facts = ask(redis, &format!("COMMAND INFO {name}"))?;
        let has_keys = !facts.items()?[0].items()?[8].items()?.is_empty();
        if has_keys && !LEFT_OUT.contains(&name) {
            let reply = ask(redis, &format!("COMMAND DOCS {name}"))?;
            let arguments = list(field(&reply, name).context("no usage")?, "arguments");
            let (name, arguments) = (name.to_owned(), arguments.to_vec());
            usages.push(Usage { name, arguments });
        }
    }
    usages.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(usages)
}

impl Usage {
    /// Each of its keys is one of `keys`.
    pub(crate) fn draw(&self, random: &mut Rng, keys: &[&str]) -> Vec<String> {
        let mut draw = Draw {
            repeats: random.usize(1..=3),
            words: self.name.split('|').map(String::from).collect(),
            random,
            keys,
        };
        draw.arguments(&self.arguments);
        draw.words
    }
}

impl Draw<'_> {
    fn arguments(&mut self, arguments: &[Reply]) {
        for argument in arguments {
            let has = |flag: &str| list(argument, "flags").contains(&Reply::Simple(flag.into()));
            // A script's keys are optional, and `numkeys` has promised them.
            if has("optional") && text(argument, "name") != "key" && self.random.bool() {
                continue;
            }
            for round in 0..if has("multiple") { self.repeats } else { 1 } {
                let token = text(argument, "token");
                if !token.is_empty() && (round == 0 || has("multiple_token")) {
                    self.words.push(token.into());
                }
                self.value(argument);
            }
        }
    }

    fn value(&mut self, argument: &Reply) {
        let inner = list(argument, "arguments");
        let word = match (text(argument, "type"), text(argument, "name")) {
            ("pure-token", _) => return,
            ("block", _) => return self.arguments(inner),
            ("oneof", _) => {
                let chosen = self.random.usize(..inner.len());
                return self.arguments(&inner[chosen..=chosen]);
            }
            ("key", _) | (_, "shardchannel") => self.keys[self.random.usize(..self.keys.len())],
            (_, "numkeys" | "numfields") => return self.words.push(self.repeats.to_string()),
            (_, "timeout") => "0.001",
            (_, "script") => "return 1",
            _ => "1",
        };
        self.words.push(word.into());
    }
}

fn field<'a>(map: &'a Reply, name: &str) -> Option<&'a Reply> {
    let Reply::Map(pairs) = map else { return None };
    let is_named = |(key, _): &&(Reply, Reply)| key.text().is_ok_and(|key| key == name);
    pairs.iter().find(is_named).map(|(_, value)| value)
}

fn list<'a>(map: &'a Reply, name: &str) -> &'a [Reply] {
    (field(map, name).and_then(|list| list.items().ok())).unwrap_or_default()
}

fn text<'a>(map: &'a Reply, name: &str) -> &'a str {
    (field(map, name).and_then(|text| text.text().ok())).unwrap_or_default()
}
