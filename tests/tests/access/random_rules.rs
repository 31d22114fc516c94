//! Seeded random rules go to vsockv and to Redis 7.4, which must then describe the user alike and
//! judge the same requests alike.

use anyhow::{Context, Result};
use fastrand::Rng;
use vsockv_tests::{Peer, PeerKind, Server};

const SEEDS: u64 = 400;
const CHANGES: usize = 6;
const USER_RULES: &str = "on off ON nopass resetpass >a >b <a > #abc reset clearselectors \
    skip-sanitize-payload sanitize-payload ( ) () (+get ~b) nonsense";
const SELECTOR_RULES: &str = "~* allkeys resetkeys ~a ~a* ~b ~[ab] ~ %R~a %W~a %r~b* %W~* %RW~* \
    %R %~a %X~a &* allchannels resetchannels &a &b* +@all -@all allcommands nocommands +@read \
    -@read +@write -@WRITE +@string +@keyspace -@fast +@fast +@slow -@slow +@admin -@dangerous \
    +@connection -@connection +@hash -@pubsub +@nope +get -get +SET -set +mset +copy +del +exists \
    +config -config +config|get -config|get -config|set +client|id +client -command +command|count \
    +select|0 +select|1 -select +select -select|0 +get|A +get| +config|nope +config|get|a -auth + -";
const REQUESTS: &str = "GET a,GET b,GET ab,SET a v,SET b v GET,MSET a 1 b 2,MGET b a c,COPY a b,\
    RENAME b a,DEL a b,EXISTS a,STRLEN b,APPEND a v,INCR b,GETDEL a,EXPIRE a 1,TTL b,LCS a b,\
    SELECT 0,SELECT 1,CONFIG GET a,CONFIG SET a b,CONFIG HELP,CLIENT ID,CLIENT LIST,COMMAND,\
    COMMAND COUNT,ACL WHOAMI,AUTH a,PING,FLUSHALL,KEYS *,INFO";

#[test]
#[ignore = "needs Redis 7.4"]
fn random_rules_mean_what_they_mean_in_redis() -> Result<()> {
    let (server, redis) = (Server::start()?, Peer::start(PeerKind::Redis74)?);
    let (mut ours, mut theirs) = (server.client()?, redis.client()?);
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let channels = ["allchannels", "resetchannels"][random.usize(..2)];
        let protocol = random.u8(2..=3).to_string();
        ours.call(&["HELLO", &protocol])?;
        theirs.call(&["HELLO", &protocol])?;
        let mut script = vec![
            format!("CONFIG SET acl-pubsub-default {channels}"),
            "ACL DELUSER u".into(),
        ];
        for _ in 0..CHANGES {
            script.push(format!("ACL SETUSER u {}", draw_rules(&mut random)));
            script.extend(["ACL GETUSER u".into(), "ACL LIST".into()]);
            script.extend(
                REQUESTS
                    .split(',')
                    .map(|request| format!("ACL DRYRUN u {request}")),
            );
        }
        let pipeline = script.join("\r\n") + "\r\n";
        ours.send_raw(&pipeline)?;
        theirs.send_raw(&pipeline)?;
        for (index, request) in script.iter().enumerate() {
            ours.expect(theirs.read_raw()?).with_context(|| {
                let changes = script[..index]
                    .iter()
                    .filter(|line| line.contains("SETUSER"));
                format!(
                    "seed {seed}: {request}, after {:?}",
                    changes.collect::<Vec<_>>()
                )
            })?;
        }
    }
    Ok(())
}

fn draw_rules(random: &mut Rng) -> String {
    let pick = |random: &mut Rng, rules: &'static str| {
        let rules: Vec<_> = rules.split(' ').collect();
        rules[random.usize(..rules.len())]
    };
    let rules = (0..random.usize(1..6)).map(|_| match random.u8(..10) {
        0 | 1 => pick(random, USER_RULES).into(),
        2 => format!(
            "({})",
            [(); 3].map(|()| pick(random, SELECTOR_RULES)).join(" ")
        ),
        _ => pick(random, SELECTOR_RULES).into(),
    });
    rules.collect::<Vec<String>>().join(" ")
}
