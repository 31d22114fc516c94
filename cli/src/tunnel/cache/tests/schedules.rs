//! Clients count and read under seeded schedules, in which each session stalls at will.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use super::super::Moment;
use super::world::{BOUND, World};

const KEYS: usize = 3;
const CLIENTS: usize = 6;

/// What a client has asked: each request's key, and the least that its reply may be.
type Asked = VecDeque<(usize, u64)>;

#[test]
fn no_read_misses_an_acknowledged_write_or_one_older_than_the_bound() {
    for seed in 0..20 {
        let hits = run(seed);
        assert!(hits > 20, "seed {seed} has {hits} hits");
    }
}

fn run(seed: u64) -> u64 {
    let (mut world, mut random) = (World::new(64 * 1024), Rng::with_seed(seed));
    world.direct("MSET 0 0 1 0 2 0");
    (0..CLIENTS).for_each(|client| _ = world.connect(client % 2));
    let mut clients = [(); CLIENTS].map(|()| (Asked::new(), String::new()));
    let (mut floors, mut outside) = ([0; KEYS], VecDeque::<(Moment, usize, u64)>::new());
    for _ in 0..4000 {
        let (link, client) = (random.usize(..2), random.usize(..CLIENTS));
        while let Some((_, key, count)) = outside.pop_front_if(|it| it.0 + BOUND <= world.now) {
            floors[key] = floors[key].max(count);
        }
        match random.u8(..100) {
            0..20 if clients[client].0.is_empty() => {
                let mut requests = String::new();
                for _ in 0..random.usize(1..4) {
                    let (key, is_write) = (random.usize(..KEYS), random.u8(..8) == 0);
                    requests += &format!("{} {key}\n", if is_write { "INCR" } else { "GET" });
                    clients[client].0.push_back((key, floors[key]));
                }
                world.send(client, &requests);
            }
            0..45 => world.serve(link),
            45..95 => world.deliver(link, random.usize(1..40)),
            95..97 => world.send_nonce(link),
            97..99 => world.pass(Duration::from_millis(random.u64(..300))),
            _ => {
                let key = random.usize(..KEYS);
                let count = take_count(&mut world.direct(&format!("INCR {key}")));
                outside.push_back((world.now, key, count.unwrap()));
            }
        }
        for (client, (asked, replies)) in clients.iter_mut().enumerate() {
            *replies += &world.take(client);
            while let Some(count) = take_count(replies) {
                let (key, least) = asked.pop_front().unwrap();
                assert!(count >= least, "seed {seed}: {count} is below {least}");
                // Whatever anybody has seen, every later read sees, also one of the same pipeline.
                floors[key] = floors[key].max(count);
                (asked.iter_mut().filter(|it| it.0 == key)).for_each(|it| it.1 = it.1.max(count));
            }
        }
    }
    world.send_nonce(0);
    world.cache.take_figures().0
}

/// Takes out a whole reply to INCR or GET.
fn take_count(replies: &mut String) -> Option<u64> {
    let start = match replies.strip_prefix('$') {
        Some(_) => replies.find('\n')? + 1,
        None => 1,
    };
    let (digits, rest) = replies.get(start..)?.split_once("\r\n")?;
    let count = digits.parse().unwrap();
    *replies = rest.into();
    Some(count)
}
