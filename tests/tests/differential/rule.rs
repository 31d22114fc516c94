//! When two replies agree. Equal bytes always do; each rule states what else does.

use std::time::Duration;

use vsockv_tests::Reply::{self, Array, Bulk, Integer};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    /// Nothing else.
    Exact,
    /// KEYS, and a SCAN that covers everything: the same keys, and cursor, in any order.
    AnyOrder,
    /// RANDOMKEY, and part of a SCAN: replies of one shape, where our keys are all among those
    /// that Redis lists in its next reply.
    AmongNextReply,
    /// Two times that are no further apart than the episode has lasted.
    Clock { unit_millis: u32 },
}

impl Rule {
    pub(crate) fn accepts(
        self,
        [ours, theirs]: [&[u8]; 2],
        their_next: &[u8],
        elapsed: Duration,
    ) -> bool {
        if ours == theirs {
            return true;
        }
        let (Ok(ours), Ok(theirs)) = (Reply::parse(ours), Reply::parse(theirs)) else {
            return false;
        };
        match (self, ours, theirs) {
            (Self::AnyOrder, Array(ours), Array(theirs)) => sorted(ours) == sorted(theirs),
            (Self::AmongNextReply, ours, theirs) => {
                let Ok(Array(all)) = Reply::parse(their_next) else {
                    return false;
                };
                is_sample(&ours, &theirs, &all)
            }
            (Self::Clock { unit_millis }, Integer(ours @ 0..), Integer(theirs @ 0..)) => {
                let rounded_up = elapsed.as_millis() / u128::from(unit_millis) + 1;
                u128::from(ours.abs_diff(theirs)) <= rounded_up
            }
            _ => false,
        }
    }
}

fn sorted(mut items: Vec<Reply>) -> Vec<Reply> {
    match &mut items[..] {
        [_cursor, Array(keys)] => keys.sort(),
        keys => keys.sort(),
    }
    items
}

fn is_sample(ours: &Reply, theirs: &Reply, all: &[Reply]) -> bool {
    match (ours, theirs) {
        (Bulk(_), Bulk(_)) => all.contains(ours),
        (Array(ours), Array(_)) => {
            matches!(&ours[..], [Bulk(_), Array(keys)] if keys.iter().all(|key| all.contains(key)))
        }
        _ => false,
    }
}

#[test]
fn each_rule_accepts_its_own_freedom_and_no_more() {
    let (a, b, c) = ("$1\r\na\r\n", "$1\r\nb\r\n", "$1\r\nc\r\n");
    let [ab, ba, ac] = [(a, b), (b, a), (a, c)].map(|(x, y)| format!("*2\r\n{x}{y}"));
    let page = |cursor: u8, keys: &str| format!("*2\r\n$1\r\n{cursor}\r\n{keys}");
    let clock = Rule::Clock { unit_millis: 1 };
    for (rule, theirs, accepted, refused) in [
        (Rule::Exact, "_\r\n", "_\r\n", "$-1\r\n"),
        (Rule::AnyOrder, &ab, &ba, &ac),
        (Rule::AnyOrder, &page(0, &ab), &page(0, &ba), &page(1, &ab)),
        (Rule::AmongNextReply, a, b, c),
        (Rule::AmongNextReply, a, b, "$-1\r\n"),
        (
            Rule::AmongNextReply,
            &page(0, &ab),
            &page(1, &ba),
            &page(0, &ac),
        ),
        (clock, ":100\r\n", ":106\r\n", ":107\r\n"),
        (clock, ":-1\r\n", ":-1\r\n", ":-2\r\n"),
    ] {
        let accepts = |ours: &str| {
            let replies = [ours.as_bytes(), theirs.as_bytes()];
            rule.accepts(replies, ab.as_bytes(), Duration::from_millis(5))
        };
        assert!(
            accepts(accepted) && !accepts(refused),
            "{rule:?} {theirs:?}"
        );
    }
}
