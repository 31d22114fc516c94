//! The same requests to the first of three nodes, of vsockv and of a real Redis Cluster.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use vsockv_tests::cluster::{Cluster, Node, slot_of, start_peers};
use vsockv_tests::{Address, Client, Peer, PeerKind, Reply, ask, encode, show};

use crate::describing::outline;
use crate::{Ports, usage};

const DRAWS_PER_POOL: usize = 4;
/// The keys that one request may choose from.
const POOLS: [&[&str]; 5] = [
    &["{this}1", "{this}2"],
    &["{away}1", "{away}2"],
    &["{this}1", "{also}1"],
    &["{this}1", "{this}2", "{that}1"],
    &["{away}1", "{that}1"],
];
/// It declares no key, and keeps to the slot of the first that it touches.
const SCRIPT: &str = "#!lua\nreturn redis.pcall(unpack(ARGV))";

struct Side {
    client: Client,
    ports: Ports,
    /// Each node's id and port, and what stands for them in a comparison.
    aliases: Vec<(String, String)>,
}

impl Side {
    fn new(addresses: Vec<&Address>) -> Result<Self> {
        let mut aliases = Vec::new();
        for (index, address) in addresses.iter().enumerate() {
            let id = ask(&mut Client::connect(address)?, "CLUSTER MYID")?;
            aliases.push((id.text()?.to_owned(), format!("id-{index}")));
            aliases.push((format!(":{}", address.port()?), format!(":port-{index}")));
        }
        Ok(Self {
            client: Client::connect(addresses[0])?,
            ports: Ports::of(addresses.into_iter())?,
            aliases,
        })
    }

    fn disguise(&self, text: &str) -> String {
        (self.aliases.iter()).fold(text.into(), |text, (real, alias)| text.replace(real, alias))
    }

    /// The items of a reply, sorted. Only a Redis with TLS has a `tls-port`.
    fn items(&mut self, request: &str) -> Result<BTreeSet<String>> {
        let reply = ask(&mut self.client, request)?;
        let plain = |text: String| {
            (0..3).fold(self.disguise(&text), |text, index| {
                let text = text.replace(&format!(" tls-port=:port-{index}"), "");
                text.replace(&format!(" tls-port :port-{index}"), "")
            })
        };
        Ok(reply.items()?.iter().map(outline).map(plain).collect())
    }

    /// The type of the reply, and its lines without the bus's port and the times of pings.
    fn nodes(&mut self) -> Result<(u8, BTreeSet<String>)> {
        let reply = self.client.call(&["CLUSTER", "NODES"])?;
        let line = |line: &str| {
            let mut words = Vec::from_iter(line.split([' ', '@']));
            let numbers = [words.remove(6), words.remove(5), words.remove(2)];
            ensure!(
                numbers.iter().all(|word| word.parse::<u64>().is_ok()),
                "{line}"
            );
            Ok(self.disguise(&words.join(" ")))
        };
        let lines = Reply::parse(&reply)?
            .text()?
            .lines()
            .map(line)
            .collect::<Result<_>>();
        Ok((reply[0], lines?))
    }

    /// Where each reply sends the client, or that it does not.
    fn routes(&mut self, requests: &[Vec<u8>]) -> Result<Vec<String>> {
        const REFUSALS: [&str; 6] = [
            "-MOVED",
            "-CROSSSLOT",
            "-EXECABORT",
            "-ERR Script attempted",
            "-ERR Command '",
            "+QUEUED",
        ];
        let mut replies = Vec::new();
        self.client.pipeline(requests, &mut replies)?;
        let route = |reply: &Vec<u8>| {
            let reply = String::from_utf8_lossy(reply);
            match REFUSALS.iter().any(|start| reply.starts_with(start)) {
                true => self.ports.fixed(reply.trim_end()),
                false => "served".into(),
            }
        };
        Ok(replies.iter().map(route).collect())
    }
}

/// Starting a Redis Cluster takes seconds, so all comparisons share one.
#[test]
#[ignore = "needs Redis 7.4"]
fn descriptions_slots_and_routes_are_the_same() -> Result<()> {
    let (cluster, peers) = (Cluster::of(3).start()?, start_peers(PeerKind::Redis74, 3)?);
    let ours = &mut Side::new(cluster.nodes.iter().map(Node::address).collect())?;
    let theirs = &mut Side::new(peers.iter().map(Peer::address).collect())?;
    for protocol in ["HELLO 2", "HELLO 3"] {
        ask(&mut ours.client, protocol)?;
        ask(&mut theirs.client, protocol)?;
        compare_descriptions(ours, theirs).context(protocol)?;
    }
    compare_key_slots(ours, theirs)?;
    compare_routes(ours, theirs)
}

fn compare_descriptions(ours: &mut Side, theirs: &mut Side) -> Result<()> {
    for request in ["CLUSTER SLOTS", "CLUSTER SHARDS"] {
        assert_eq!(ours.items(request)?, theirs.items(request)?);
    }
    assert_eq!(ours.nodes()?, theirs.nodes()?);
    let info = |side: &mut Side| side.client.call(&["CLUSTER", "INFO"]);
    let (ours, theirs) = (info(ours)?, info(theirs)?);
    assert_eq!(ours[0], theirs[0]);
    let (ours, theirs) = (Reply::parse(&ours)?, Reply::parse(&theirs)?);
    // The rest counts the messages of the bus.
    for line in theirs
        .text()?
        .lines()
        .filter(|line| !line.contains("_stats_"))
    {
        assert!(ours.text()?.lines().any(|own| own == line), "{line}");
    }
    Ok(())
}

fn compare_key_slots(ours: &mut Side, theirs: &mut Side) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let key = |_| {
        let length = random.usize(..10);
        let byte = |_| [b'{', b'}', b'a', random.u8(..)][random.usize(..4)];
        Vec::from_iter((0..length).map(byte))
    };
    let keys = Vec::from_iter((0..20_000).map(key));
    let request = |key: &Vec<u8>| encode(&[b"CLUSTER", b"KEYSLOT", &key[..]]);
    let requests = Vec::from_iter(keys.iter().map(request));
    for side in [theirs, ours] {
        let mut replies = Vec::new();
        side.client.pipeline(&requests, &mut replies)?;
        for (key, reply) in keys.iter().zip(replies) {
            let slot = Reply::parse(&reply)?.integer()?;
            assert_eq!(slot, i64::from(slot_of(key)), "{}", show(key));
        }
    }
    Ok(())
}

/// Each request is sent alone, in a transaction after a key of the first pool, and from a script.
fn compare_routes(ours: &mut Side, theirs: &mut Side) -> Result<()> {
    let usages = usage::with_keys(&mut theirs.client)?;
    ensure!(usages.len() > 150, "only {} commands", usages.len());
    let (mut random, mut differences) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    for usage in &usages {
        let mut seen = BTreeSet::new();
        for pool in POOLS.iter().flat_map(|pool| [pool; DRAWS_PER_POOL]) {
            let words = usage.draw(&mut random, pool);
            let call = [&["EVAL", SCRIPT, "0"].map(String::from)[..], &words].concat();
            let requests = [
                encode(&words),
                encode(&call),
                encode(&["MULTI"]),
                encode(&["EXISTS", POOLS[0][0]]),
                encode(&words),
                encode(&["EXEC"]),
            ];
            let (our_routes, their_routes) = (ours.routes(&requests)?, theirs.routes(&requests)?);
            seen.insert(their_routes[0].split(' ').next().map(String::from));
            if our_routes != their_routes {
                let words = words.join(" ");
                let both = format!("{words}\n  vsockv {our_routes:?}\n  Redis  {their_routes:?}");
                differences.insert(&usage.name, both);
            }
        }
        let is_seen = |route: &str| seen.contains(&Some(route.into()));
        ensure!(
            is_seen("served") && is_seen("-MOVED"),
            "{} was only {seen:?}",
            usage.name
        );
    }
    let differences = Vec::from_iter(differences.into_values());
    ensure!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}
