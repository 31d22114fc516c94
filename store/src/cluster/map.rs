//! The nodes of a cluster and their slots, as text: `NAME HOST:PORT SLOTS...` on each line.

use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::{SLOT_COUNT, Slots};
use crate::access::Digest;

const NODES_MAX: usize = 256;
/// Of the canonical text. A client that has not logged in can be sent two maps.
const MAP_MAX_BYTES: usize = 16_000;
const NAME_MAX_BYTES: usize = 64;
const HOST_MAX_BYTES: usize = 253;
const ID_DIGITS: usize = 40;
const QUOTED_MAX_CHARACTERS: usize = 64;
const EXAMPLE: &str = "a line is `NAME HOST:PORT SLOTS...`, as in `a 10.0.0.5:7000 0-5460`";

/// What is wrong with a slot map.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MapError(pub(crate) String);

/// One server of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// What it is known by, wherever it runs.
    pub name: String,
    /// Where clients reach it: a name in lower case, or an IP address.
    pub host: String,
    /// The port there.
    pub port: u16,
    /// It has at least one.
    pub slots: Slots,
}

/// Gives each slot to exactly one node. Only the default has no nodes, and stands for no cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlotMap(Vec<Node>);

impl Node {
    /// It has no slots yet.
    pub(super) fn new(name: &str, address: &str) -> Result<Self, String> {
        check_name(name)?;
        let (host, port) = parse_address(address).ok_or_else(|| {
            let address = quote(address);
            format!("{address} is not a HOST:PORT that clients can reach; IPv6 goes in brackets")
        })?;
        let (name, slots) = (name.into(), Slots::default());
        Ok(Self {
            name,
            host,
            port,
            slots,
        })
    }

    /// `HOST:PORT`, with an IPv6 host in brackets.
    pub fn address(&self) -> String {
        match self.host.contains(':') {
            true => format!("[{}]:{}", self.host, self.port),
            false => format!("{}:{}", self.host, self.port),
        }
    }

    /// What CLUSTER MYID gives there.
    pub fn id(&self) -> String {
        Self::id_of(&self.name)
    }

    pub(crate) fn id_of(name: &str) -> String {
        Digest::of(name.as_bytes()).to_hex()[..ID_DIGITS].into()
    }

    fn parse(line: &str) -> Result<Self, String> {
        let mut words = line.split_whitespace();
        let (name, address) = words.next().zip(words.next()).ok_or(EXAMPLE)?;
        let mut node = Self::new(name, address)?;
        for word in words
            .flat_map(|word| word.split(','))
            .filter(|it| !it.is_empty())
        {
            let range = parse_range(word).ok_or_else(|| {
                let (word, last) = (quote(word), SLOT_COUNT - 1);
                format!("{word} is neither a slot from 0 to {last} nor a range such as 0-5460")
            })?;
            let slots = Slots::from_iter(range);
            let repeated = slots.shared_with(&node.slots);
            if !repeated.is_empty() {
                return Err(format!("slots {repeated} are given twice; remove one"));
            }
            node.slots = node.slots.with(&slots);
        }
        match node.slots.is_empty() {
            true => Err(format!(
                "node {name} has no slots; give it some, or leave it out"
            )),
            false => Ok(node),
        }
    }
}

impl SlotMap {
    /// Reads a map. `#` starts a comment, and a text without nodes gives the default.
    pub fn parse(text: &str) -> Result<Self, MapError> {
        let text = (text.replace("\r\n", "\n").replace('\r', "\n")).replace('\u{feff}', "");
        let mut nodes = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let line = line.split('#').next().unwrap_or(line).trim();
            if !line.is_empty() && nodes.len() <= NODES_MAX {
                let at_line = |cause| MapError(format!("line {number}: {cause}"));
                nodes.push(Node::parse(line).map_err(at_line)?);
            }
        }
        match nodes.is_empty() {
            true => Ok(Self::default()),
            false => Self::new(nodes),
        }
    }

    pub(super) fn new(mut nodes: Vec<Node>) -> Result<Self, MapError> {
        check_count(nodes.len())?;
        nodes.sort_by(|left, right| left.name.cmp(&right.name));
        let mut unowned = Slots::all();
        for (index, node) in nodes.iter().enumerate() {
            if let Some(clash) = nodes[..index].iter().find_map(|other| clash(other, node)) {
                return Err(MapError(clash));
            }
            unowned = unowned.without(&node.slots);
        }
        let map = Self(nodes);
        if !unowned.is_empty() {
            let slots = unowned.summary();
            return Err(MapError(format!(
                "slots {slots} have no node; give each slot to one"
            )));
        } else if map.to_string().len() > MAP_MAX_BYTES {
            let remedy = "use fewer ranges or shorter names";
            return Err(MapError(format!(
                "it takes over {MAP_MAX_BYTES} bytes; {remedy}"
            )));
        }
        Ok(map)
    }

    /// In the order of their names.
    pub fn nodes(&self) -> &[Node] {
        &self.0
    }

    /// Whether it stands for no cluster.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The node called `name`.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.0.iter().find(|node| node.name == name)
    }

    /// The node that has `slot`.
    pub fn owner(&self, slot: u16) -> Option<&Node> {
        self.0.iter().find(|node| node.slots.contains(slot))
    }

    /// There are none if the map lacks that node.
    pub fn slots_of(&self, name: &str) -> Slots {
        (self.node(name).map(|node| node.slots.clone())).unwrap_or_default()
    }

    /// The hash of its canonical text, which is what it prints as.
    pub fn sha256(&self) -> [u8; 32] {
        Digest::of(self.to_string().as_bytes()).to_bytes()
    }

    /// For a message.
    pub(crate) fn summary(&self) -> String {
        let describe = |node: &Node| format!("{} with slots {}", node.name, node.slots.summary());
        Vec::from_iter(self.0.iter().map(describe)).join(", ")
    }
}

impl fmt::Display for SlotMap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.iter()).try_for_each(|node| {
            writeln!(formatter, "{} {} {}", node.name, node.address(), node.slots)
        })
    }
}

pub(super) fn check_count(nodes: usize) -> Result<(), MapError> {
    match nodes {
        1..=NODES_MAX => Ok(()),
        _ => Err(MapError(format!("a cluster has 1 to {NODES_MAX} nodes"))),
    }
}

fn clash(first: &Node, second: &Node) -> Option<String> {
    let (one, other) = (&first.name, &second.name);
    let shared = first.slots.shared_with(&second.slots);
    if one == other {
        let slots = first.slots.with(&second.slots).summary();
        Some(format!(
            "node {one} is given twice, for slots {slots}; join its lines, or rename one"
        ))
    } else if !shared.is_empty() {
        let slots = shared.summary();
        Some(format!(
            "slots {slots} are given to both {one} and {other}; give each slot to one"
        ))
    } else {
        let address = first.address();
        (address == second.address()).then(|| {
            format!("nodes {one} and {other} are both at {address}; give each its own port")
        })
    }
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    is_plain(name, NAME_MAX_BYTES).then_some(()).ok_or_else(|| {
        let name = quote(name);
        format!(
            "{name} is not a name of up to {NAME_MAX_BYTES} letters, digits and `-_.`; {EXAMPLE}"
        )
    })
}

fn is_plain(word: &str, max_bytes: usize) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=max_bytes).contains(&word.len()) && word.bytes().all(is_allowed)
}

fn parse_address(address: &str) -> Option<(String, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    let ip = match host.strip_prefix('[') {
        Some(rest) => Some(IpAddr::V6(rest.strip_suffix(']')?.parse().ok()?)),
        None if is_plain(host, HOST_MAX_BYTES) => host.parse().ok(),
        None => return None,
    };
    let host = match ip {
        Some(ip) if ip.is_unspecified() => return None,
        Some(ip) => ip.to_string(),
        None => host.to_ascii_lowercase(),
    };
    Some((host, port.parse().ok().filter(|&port| port > 0)?))
}

fn parse_range(word: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let (first, last) = (first.parse().ok()?, last.parse().ok()?);
    (first <= last && last < SLOT_COUNT).then_some(first..=last)
}

/// Shows what a word processor has slipped in.
fn quote(word: &str) -> String {
    let start = String::from_iter(word.chars().take(QUOTED_MAX_CHARACTERS));
    format!("`{}`", start.escape_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_of_the_meaning_and_not_of_the_spelling() {
        let canonical = "a kv.example:1 0-99 16383\nb [::1]:2 100-16382\n";
        let spelt = "\u{feff}# two\r\nb\t[0::1]:2 100-200,201-16382\r\n\r\na KV.example:1 16383 0-99 # first";
        let map = SlotMap::parse(spelt).unwrap();
        assert_eq!(map.to_string(), canonical);
        assert_eq!(map.sha256(), Digest::of(canonical.as_bytes()).to_bytes());
    }

    #[test]
    fn a_refusal_names_the_slots_or_the_line() {
        for (text, refusal) in [
            ("a h:1 0-9 20-16382", "slots 10-19 16383 have no node"),
            (
                "a h:1 0-9\nb h:2 5-16383",
                "slots 5-9 are given to both a and b",
            ),
            ("a h:1 0-16383 7", "line 1: slots 7 are given twice"),
            ("a h:1 0-9\na h:2 10-16383", "node a is given twice"),
            ("a h:1 0-9\nb H:1 10-16383", "nodes a and b are both at h:1"),
            ("a h:1 0-16383\nb h:2", "line 2: node b has no slots"),
            ("a h:1 0-16384", "line 1: `0-16384` is neither"),
            (
                "a h:1 0\u{2013}16383",
                "line 1: `0\\u{2013}16383` is neither",
            ),
            ("a tcp:h:1 0-16383", "line 1: `tcp:h:1` is not a HOST:PORT"),
            (
                "a 0.0.0.0:1 0-16383",
                "line 1: `0.0.0.0:1` is not a HOST:PORT",
            ),
            ("h:1 0-16383", "line 1: `h:1` is not a name"),
        ] {
            let error = SlotMap::parse(text).unwrap_err().to_string();
            assert!(error.starts_with(refusal), "{error}");
        }
    }
}
