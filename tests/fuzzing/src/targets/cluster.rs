//! Slot maps, and what a node says about its place in one.

use vsockv_store::cluster::{Membership, SLOT_COUNT, SlotMap, Stage};

use super::{check_message, owned};
use crate::Verdict;

const MAPS: [&str; 3] = [
    "a 10.0.0.5:7000 0-5460\nb kv2.example:7000 5461-10921 16383\nc [fd00::6]:7000 10922-16382\n",
    "\u{feff}# Remark\r\nb 127.0.0.1:2 9 0-7 # another\r\n\r\n\ta   127.0.0.1:1 8 10-16383",
    "only localhost:6379 0-16383",
];

/// A map that is taken gives each slot one owner, and prints as one that means the same.
pub(super) fn map(input: &[u8]) -> Verdict {
    let parsed = SlotMap::parse(&String::from_utf8_lossy(input));
    let Ok(map) = parsed.inspect_err(check_message) else {
        return Verdict::Refused;
    };
    check_owners(&map);
    assert!(SlotMap::parse(&map.to_string()).is_ok_and(|again| again == map));
    Verdict::Accepted
}

pub(super) fn map_seeds() -> Vec<Vec<u8>> {
    owned(&MAPS)
}

pub(super) fn membership(input: &[u8]) -> Verdict {
    let parsed = Membership::parse(&String::from_utf8_lossy(input));
    let Ok(membership) = parsed.inspect_err(check_message) else {
        return Verdict::Refused;
    };
    check_owners(&membership.map);
    (membership.change.iter()).for_each(|(next, _)| check_owners(next));
    check_message(&membership.name);
    let again = Membership::parse(&membership.to_string());
    assert!(again.is_ok_and(|again| again == membership));
    Verdict::Accepted
}

pub(super) fn membership_seeds() -> Vec<Vec<u8>> {
    let map = |index: usize| SlotMap::parse(MAPS[index]).expect("the seed is a map");
    let seeds = [
        ("", SlotMap::default(), None),
        ("a", map(0), None),
        ("b", SlotMap::default(), Some((map(1), Stage::Copying))),
        ("c", map(1), Some((map(0), Stage::Released))),
        ("only", map(2), Some((map(1), Stage::Switched))),
    ];
    owned(&seeds.map(|(name, map, change)| {
        let name = name.to_owned();
        Membership { name, map, change }.to_string()
    }))
}

fn check_owners(map: &SlotMap) {
    let mut owners = vec![0_u32; if map.is_empty() { 0 } else { SLOT_COUNT.into() }];
    for node in map.nodes() {
        let first = node.slots.iter().next().expect("a node has slots");
        assert!(
            map.owner(first)
                .is_some_and(|owner| owner.name == node.name)
        );
        (node.slots.iter()).for_each(|slot| owners[usize::from(slot)] += 1);
        // These go into MOVED and CLUSTER NODES.
        check_message(&node.name);
        check_message(&node.address());
    }
    assert!(owners.iter().all(|&count| count == 1));
}
