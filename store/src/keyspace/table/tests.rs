use std::collections::BTreeSet;

use super::*;
use crate::keyspace::Kind;

#[derive(Default)]
struct Numbers {
    table: Table,
    hasher: KeyHasher,
}

impl Numbers {
    fn hash(&self, number: u32) -> KeyHash {
        self.hasher.hash(&number.to_le_bytes())
    }

    fn position(&self, number: u32) -> u32 {
        self.table.position(self.hash(number))
    }

    fn of(numbers: std::ops::Range<u32>) -> Self {
        let mut all = Self::default();
        assert!(numbers.into_iter().all(|number| all.toggle(number)));
        all
    }

    fn in_order(&self) -> Vec<u32> {
        self.table.entries().map(number_of).collect()
    }

    fn find(&self, number: u32) -> Option<Place> {
        self.table.find(self.hash(number), &number.to_le_bytes())
    }

    /// Adds the number if it is missing, and returns whether it was. Otherwise removes it.
    fn toggle(&mut self, number: u32) -> bool {
        let hash = self.hash(number);
        let Some(place) = self.find(number) else {
            let entry = Entry::inline(Kind::String, &number.to_le_bytes(), None, b"");
            let place = self.table.insert(hash, entry, &self.hasher);
            assert_eq!(self.table.get(place).map(number_of), Some(number));
            return true;
        };
        let removed = self.table.remove(place, hash, &self.hasher);
        assert_eq!(removed.as_ref().map(number_of), Some(number));
        false
    }

    /// How many lines the lookup of a missing key reads, on average.
    fn lines_per_miss(&self) -> f64 {
        let lines_read = |number| {
            let (hash, table) = (self.hash(number), &self.table);
            let passed = |&index: &usize| table.lines.get(index).unwrap().was_passed_by(hash);
            1 + table.probe(table.position(hash)).take_while(passed).count()
        };
        (u32::MAX - 10_000..u32::MAX).map(lines_read).sum::<usize>() as f64 / 10_000.0
    }
}

fn number_of(entry: &Entry) -> u32 {
    u32::from_le_bytes(entry.key().try_into().unwrap())
}

#[test]
fn every_way_of_reading_agrees_with_a_model_at_every_size() {
    let mut random = fastrand::Rng::with_seed(1);
    for key_count in [1, 3, 7, 14, 30, 200] {
        let (mut numbers, mut model) = (Numbers::default(), BTreeSet::new());
        for _ in 0..2000 {
            let number = random.u32(..key_count);
            let (table, hash) = (&numbers.table, numbers.hash(number));
            table.prefetch_home(hash);
            table.prefetch_candidate(hash);
            assert_eq!(BTreeSet::from_iter(table.entries().map(number_of)), model);
            let full = (0..table.places()).filter_map(|index| table.get(Place(index)));
            assert_eq!([full.count(), table.len()], [model.len(); 2]);
            let sampled = table.sample(&mut random).map(number_of);
            assert!(sampled.map_or(model.is_empty(), |it| model.contains(&it)));
            let (end, neighbours) = table.neighbours(table.position(hash));
            let offered = neighbours.filter(|entry| number_of(entry) == number);
            assert_eq!(offered.count(), usize::from(model.contains(&number)));
            assert!(end > table.position(hash).into());

            match numbers.toggle(number) {
                true => assert!(model.insert(number)),
                false => assert!(model.remove(&number)),
            }
        }
    }
}

#[test]
fn a_stale_place_yields_nothing() {
    let mut numbers = Numbers::default();
    assert!(numbers.table.get(Place(0)).is_none());
    numbers.toggle(7);
    let (place, hash) = (numbers.find(7).unwrap(), numbers.hash(7));
    numbers.toggle(7);
    let Numbers { mut table, hasher } = numbers;
    for stale in [
        place,
        Place(SLOTS),
        Place(table.places()),
        Place(usize::MAX),
    ] {
        assert!(table.get_mut(stale).is_none() && table.remove(stale, hash, &hasher).is_none());
    }
}

#[test]
fn keys_with_one_home_at_the_end_wrap_around_and_are_all_found() {
    let mut numbers = Numbers::default();
    // It keeps the table's order from changing.
    numbers.toggle(0);
    let is_last = |number: &u32| numbers.position(*number) > u32::MAX - u32::MAX / 64;
    let crowd = Vec::from_iter((1..).filter(is_last).take(100));
    assert!(crowd.iter().all(|&number| numbers.toggle(number)));
    assert!(numbers.table.neighbours(u32::MAX).1.count() >= crowd.len());
    assert!(crowd.iter().all(|&number| !numbers.toggle(number)));
}

#[test]
fn it_stays_dense_while_it_grows_and_gives_its_memory_back() {
    let mut numbers = Numbers::default();
    for number in 0..50_000 {
        numbers.toggle(number);
        let (table, is_small) = (&numbers.table, number < 2000);
        assert!(is_small || table.allocated_bytes() <= 16 * table.len());
    }
    assert!((10..50_000).all(|number| !numbers.toggle(number)));
    assert!(numbers.table.lines.len() * SLOTS <= 10 * SPARSE_RATIO);
    assert!((0..10).all(|number| numbers.find(number).is_some()));
}

#[test]
fn endless_turnover_makes_it_neither_larger_nor_slow() {
    const KEYS: u32 = 10_000;
    let mut numbers = Numbers::of(0..KEYS);
    for number in 0..30 * KEYS {
        assert!(!numbers.toggle(number) && numbers.toggle(number + KEYS));
        if number % 5000 == 0 {
            assert!(numbers.table.allocated_bytes() <= 16 * KEYS as usize);
            assert!(
                numbers.lines_per_miss() < 3.0,
                "{}",
                numbers.lines_per_miss()
            );
        }
    }
}

#[test]
fn keys_that_move_to_another_table_in_order_pile_up_in_neither() {
    let mut source = Numbers::of(0..20_000);
    let (table, hasher) = (Table::default(), source.hasher.clone());
    let mut target = Numbers { table, hasher };
    for (count, number) in source.in_order().into_iter().enumerate() {
        assert!(!source.toggle(number) && target.toggle(number));
        if count % 250 == 0 {
            let most = source.lines_per_miss().max(target.lines_per_miss());
            assert!(most < 8.0, "{most} after {count}");
        }
    }
    assert!(source.table.lines.len() <= 1);
}

#[test]
fn it_shrinks_when_all_but_a_few_keys_go_in_order() {
    let mut numbers = Numbers::of(0..100_000);
    let mut doomed = numbers.in_order().into_iter().filter(|it| it % 20 != 0);
    assert!(doomed.all(|number| !numbers.toggle(number)));
    assert!(numbers.table.lines.len() * SLOTS <= 5000 * SPARSE_RATIO);
}

/// As random eviction does it: a shrink leaves the hand beyond the end.
#[test]
fn emptying_it_from_the_front_again_and_again_leaves_no_pile() {
    let mut numbers = Numbers::default();
    for round in 0..12 {
        assert!((round * 10_000..(round + 1) * 10_000).all(|number| numbers.toggle(number)));
        assert!(
            numbers.lines_per_miss() < 4.0,
            "{}",
            numbers.lines_per_miss()
        );
        for index in 0..numbers.table.places() {
            if let Some(number) = numbers.table.get(Place(index)).map(number_of) {
                numbers.toggle(number);
            }
        }
    }
}
