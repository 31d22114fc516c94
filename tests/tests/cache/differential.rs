//! Seeded random pipelines get the same replies through a caching tunnel as through a plain one.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use vsockv_tests::{Client, encode, show};

use crate::rig::{PATIENT, Rig, words};

const PIPELINES: usize = 1000;
/// Reads come from so many requests, which slowly change. Few would repeat by chance.
const FAVOURITES: usize = 4;
const CLIENTS: usize = 5;
const USERS: &str = "ACL SETUSER few on >pw ~s* ~l1 +@all -strlen; ACL SETUSER all on >pw ~* +@all";

// In a form, a letter after `@` is a key of that type, and `@*` any key. `#` is a small number.
const READS: &str = "GET @s; GET @s; GET @*; STRLEN @s; GETRANGE @s 0 #; MGET @s @s; EXISTS @* @*; \
    TYPE @*; BITCOUNT @s; LCS @s @s; HGET @h #; HGETALL @h; HLEN @h; HMGET @h 0 1; LRANGE @l 0 -1; \
    LINDEX @l #; LLEN @l; LPOS @l #; SMEMBERS @t; SISMEMBER @t #; SINTERCARD 2 @t @t; SCARD @t; \
    ZRANGE @z 0 -1 WITHSCORES; ZSCORE @z #; ZUNION 2 @z @z; XRANGE @x - +; XLEN @x; \
    XREAD STREAMS @x 0; PFCOUNT @p; EXPIRETIME @*; HEXPIRETIME @h FIELDS 1 #; SORT_RO @l BY s*; \
    SORT_RO @l GET s*; DBSIZE; GET; LRANGE @l x y";
const WRITES: &str = "SET @s #; SET @s #; INCR @s; APPEND @s #; MSET @s # @s #; GETDEL @s; DEL @*; \
    SETBIT @s # 1; BITOP XOR @s @s @s; HSET @h # #; HDEL @h #; HEXPIREAT @h 400000000# FIELDS 1 #; \
    RPUSH @l # #; LPOP @l; LMOVE @l @l LEFT RIGHT; SORT @l STORE @l; SADD @t #; SREM @t #; \
    SMOVE @t @t #; SUNIONSTORE @t @t @t; ZADD @z # #; ZPOPMIN @z; ZUNIONSTORE @z 2 @z @z; \
    XADD @x 1-* f #; XTRIM @x MAXLEN 1; PFADD @p #; PFMERGE @p @p; RENAME @s @s; RENAME @l @*; \
    COPY @s @s DB # REPLACE; MOVE @* #; EXPIREAT @* 400000000#; EXPIREAT @* 1; PERSIST @*; \
    EVAL return(redis.call('incr',ARGV[1])) 0 @s; EVAL return(redis.call('get',KEYS[1])) 1 @s";
const OTHERS: &str = "SELECT 0; SELECT 0; SELECT 1; SELECT 99; HELLO 2; HELLO 3; RESET; RESET; MULTI; \
    EXEC; EXEC; EXEC; DISCARD; WATCH @s; UNWATCH; AUTH few pw; AUTH all pw; AUTH all wrong; \
    SWAPDB 0 1; FLUSHDB; ACL SETUSER few -get; ACL SETUSER few +get; PING; NONSENSE";

fn pick<'a>(random: &mut Rng, forms: &'a str) -> &'a str {
    let forms = Vec::from_iter(forms.split(';'));
    forms[random.usize(..forms.len())].trim()
}

fn draw(random: &mut Rng, forms: &str) -> String {
    let form = pick(random, forms);
    let fill = |word: &str| match word.strip_prefix('@') {
        Some("*") => format!("{}{}", pick(random, "s;h;l;t;z;x;p"), random.u8(..2)),
        Some(kind) => format!("{kind}{}", random.u8(..2)),
        None => word.replace('#', &random.u8(..3).to_string()),
    };
    Vec::from_iter(form.split(' ').map(fill)).join(" ")
}

/// The two servers number their clients differently.
fn without_ids(reply: &[u8]) -> Vec<u8> {
    let lines = Vec::from_iter(reply.split(|&byte| byte == b'\n'));
    let is_kept = |index: &usize| *index == 0 || lines[index - 1] != b"id\r";
    Vec::from_iter((0..lines.len()).filter(is_kept).map(|index| lines[index])).join(&b'\n')
}

/// Gives the share of the reads that crossed.
fn compare(seed: u64, cache_flags: &str) -> Result<f64> {
    let mut rigs = [Rig::start_with("", cache_flags)?, Rig::start_with("", "")?];
    let mut pairs: Vec<[Client; 2]> = Vec::new();
    for _ in 0..CLIENTS {
        pairs.push([rigs[0].client(USERS)?, rigs[1].client(USERS)?]);
    }
    let mut random = Rng::with_seed(seed);
    let mut favourites = [(); FAVOURITES].map(|()| draw(&mut random, READS));
    for turn in 0..PIPELINES {
        let (client, longest) = (random.usize(..CLIENTS), [1, 4, 16][random.usize(..3)]);
        if turn % 3 == 0 {
            favourites[random.usize(..FAVOURITES)] = draw(&mut random, READS);
        }
        let count = random.usize(1..=longest);
        let next = |_| match random.u8(..100) {
            ..84 => favourites[random.usize(..FAVOURITES)].clone(),
            84..97 => draw(&mut random, WRITES),
            _ => draw(&mut random, OTHERS),
        };
        let requests = Vec::from_iter((0..count).map(next));
        let mut spell = |request: &String| match random.u8(..20) {
            0 if !request.contains('\'') => format!("{request}\r\n").into_bytes(),
            1 => encode(&words(&request.to_lowercase())),
            _ => encode(&words(request)),
        };
        let wire = Vec::from_iter(requests.iter().flat_map(&mut spell));
        let [cached, plain] = &mut pairs[client];
        cached.send_raw(&wire)?;
        plain.send_raw(&wire)?;
        for (index, request) in requests.iter().enumerate() {
            let place =
                || format!("seed {seed}, turn {turn}, {request} at {index} of {requests:?}");
            let (ours, theirs) = (cached.read_raw().with_context(place)?, plain.read_raw()?);
            let is_same = without_ids(&ours) == without_ids(&theirs);
            ensure!(
                is_same,
                "{}: {} for {}",
                place(),
                show(&ours),
                show(&theirs)
            );
        }
    }
    Ok(rigs[0].server_reads()? as f64 / rigs[1].server_reads()? as f64)
}

/// `VSOCKV_SEED` chooses another run.
fn seed(default: u64) -> Result<u64> {
    std::env::var("VSOCKV_SEED").map_or(Ok(default), |seed| Ok(seed.parse()?))
}

#[test]
fn with_room_for_everything() -> Result<()> {
    let crossed = compare(seed(1)?, PATIENT)?;
    eprintln!("{crossed} of the reads crossed");
    assert!(crossed < 0.8, "too few hits to prove much");
    Ok(())
}

#[test]
fn with_the_smallest_cache_and_a_bound_that_often_lapses() -> Result<()> {
    compare(seed(2)?, "--cache 64kb --cache-staleness 10").map(drop)
}
