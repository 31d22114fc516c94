use std::collections::BTreeMap;

use super::*;
use crate::keyspace::{Backlog, Keyspace, Slot};
use crate::stats::{Counter, Counters, Stats};

type Model = BTreeMap<Vec<u8>, (Vec<u8>, Option<UnixMillis>)>;

fn change(hash: &mut Editor<'_, Hash>, model: &mut Model, name: Vec<u8>, now: UnixMillis) {
    let value = fastrand::u32(..5000).to_string().into_bytes();
    let value = value.repeat(1 << fastrand::u8(..5));
    match fastrand::u8(..10) {
        0 => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
        1..6 => {
            let expiry = [Expiry::Kept, Expiry::Cleared][fastrand::usize(..2)];
            assert_eq!(hash.set(&name, &value, expiry), !model.contains_key(&name));
            let field = model.entry(name).or_default();
            *field = (value, field.1.filter(|_| expiry == Expiry::Kept));
        }
        _ => {
            let deadline = [None, Some(DEADLINE_MAX), Some(now + fastrand::i64(0..100))];
            let deadline = deadline[fastrand::usize(..6).min(2)];
            hash.set_deadline(&name, deadline);
            model.entry(name).and_modify(|field| field.1 = deadline);
        }
    }
    hash.changed("");
}

fn contents(slot: &Slot<'_>) -> Model {
    let (hash, mut listed) = (slot.peek_as::<Hash>().unwrap(), Model::new());
    assert!(hash.is_none_or(|hash| hash.len() > 0));
    let hash = hash.unwrap_or_default();
    hash.for_each(|(name, value)| {
        assert_eq!(*hash.get(&name).unwrap(), *value);
        listed.insert(
            name.to_vec(),
            (value.to_vec(), hash.deadline(&name).unwrap()),
        );
    });
    assert_eq!(listed.len(), hash.len());
    listed
}

/// The clock leaps, which leaves fields hidden, and now and then goes back.
#[test]
fn both_forms_agree_with_a_model_while_time_passes() {
    fastrand::seed(1);
    let (mut packed_rounds, mut hiding_rounds) = (0, 0);
    for (names, changes) in [(2, 3), (30, 20), (1500, 1500)] {
        let (keyspace, counters) = (Keyspace::new(1), Counters::default());
        let (mut model, mut now) = (Model::new(), 10_000);
        for _ in 0..60 {
            now += fastrand::i64(-60..150);
            model.retain(|_, field| field.1.is_none_or(|deadline| deadline >= now));
            let mut slot = keyspace.view(now, &counters).lock(0, b"key");
            assert!(contents(&slot) == model);
            let hash = slot.peek_as::<Hash>().unwrap();
            packed_rounds += usize::from(matches!(hash, Some(Form::Packed(_))));
            hiding_rounds += usize::from(hash.is_some_and(|hash| hash.hides_fields()));
            for _ in 0..changes {
                let name = fastrand::u32(..names).to_string().into_bytes();
                slot.edit(|hash| change(hash, &mut model, name, now))
                    .unwrap();
            }
            slot.free_expired_fields(fastrand::usize(..50));
        }
        keyspace.view(now, &counters).lock(0, b"key").remove();
        let census = keyspace.census(0);
        assert_eq!((census.entry_bytes, census.expiring_hashes), (0, 0));
    }
    assert!(packed_rounds > 50 && hiding_rounds > 10);
}

#[test]
fn fields_that_expire_together_vanish_at_once_and_are_freed_in_slices() {
    const FIELDS: u32 = 30_000;
    let (keyspace, stats) = (Keyspace::new(1), Stats::default());
    let counters = stats.add_worker();
    let fill = |hash: &mut Editor<'_, Hash>| {
        for name in (0..=FIELDS).map(u32::to_le_bytes) {
            hash.set(&name, b"value", Expiry::Kept);
            hash.set_deadline(&name, Some(10));
        }
        hash.set_deadline(&7u32.to_le_bytes(), None);
        hash.changed("");
    };
    keyspace
        .view(0, &counters)
        .lock(0, b"key")
        .edit(fill)
        .unwrap();
    let (view, full) = (keyspace.view(11, &counters), keyspace.census(0).entry_bytes);
    assert_eq!(contents(&view.lock(0, b"key")).len(), 1);
    assert_eq!(
        stats.since_start().get(Counter::ExpiredFields),
        FIELDS.into()
    );
    assert_eq!(view.reclaim(), Backlog::Large);
    assert!(keyspace.census(0).entry_bytes > full / 2);
    assert!((0..20).any(|_| view.reclaim() == Backlog::None));
    let census = keyspace.census(0);
    assert!(census.entry_bytes < full / 100 && census.expiring_hashes == 0);
    assert_eq!(
        stats.since_start().get(Counter::ExpiredFields),
        FIELDS.into()
    );
}

#[test]
fn a_small_hash_pays_for_deadlines_only_while_it_has_some() {
    let (keyspace, counters) = (Keyspace::new(1), Counters::default());
    let bytes_with = |deadline| {
        let mut slot = keyspace.view(0, &counters).lock(0, b"key");
        let set = |hash: &mut Editor<'_, Hash>| {
            hash.set(b"name", b"value", Expiry::Kept);
            hash.set_deadline(b"name", deadline);
            hash.changed("");
        };
        slot.edit(set).unwrap();
        slot.entry().unwrap().footprint_bytes()
    };
    assert_eq!([None, Some(5), None].map(bytes_with), [24, 40, 24]);
}

#[test]
fn a_hash_whose_fields_have_all_expired_is_not_listed() {
    let (keyspace, counters) = (Keyspace::new(1), Counters::default());
    for (key, fields) in [(b"s", 2u32), (b"l", 600)] {
        let fill = |hash: &mut Editor<'_, Hash>| {
            for name in 0..fields {
                hash.set(&name.to_le_bytes(), b"", Expiry::Kept);
                hash.set_deadline(&name.to_le_bytes(), Some(10 + i64::from(name % 2)));
            }
            hash.changed("");
        };
        keyspace.view(0, &counters).lock(0, key).edit(fill).unwrap();
    }
    for (now, expected) in [(11, 4), (12, 0)] {
        let (view, mut listed) = (keyspace.view(now, &counters), 0);
        view.for_each(0, |_| listed += 1);
        view.scan(0, 0, usize::MAX, |_| listed += 1);
        assert_eq!(listed, expected);
    }
}
