//! Runs courses on a model of the nodes. Runs stop anywhere, nodes are out of reach, the owner
//! changes their mind, and clients write in between.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
/// One slot stands for each quarter.
const SLOTS: [u16; 4] = [0, 4096, 8192, 12288];
/// The owner of each quarter.
const LAYOUTS: [&str; 6] = ["aaaa", "aabb", "bbaa", "abcd", "ccdd", "abbc"];

/// A slot's one key, by the number of the write that made it.
type Keys = BTreeMap<u16, u32>;

struct Model {
    nodes: BTreeMap<String, (Membership, Keys)>,
    /// What clients have been promised.
    truth: Keys,
    random: Rng,
}

fn map(layout: &str) -> SlotMap {
    let line = |(port, name): (usize, &&str)| {
        let quarters = SLOTS
            .iter()
            .zip(layout.chars())
            .filter(|(_, it)| name.starts_with(*it));
        let ranges = String::from_iter(quarters.map(|(at, _)| format!(" {at}-{}", at + 4095)));
        (!ranges.is_empty()).then(|| format!("{name} h:{}{ranges}\n", port + 1))
    };
    SlotMap::parse(&String::from_iter(
        NAMES.iter().enumerate().filter_map(line),
    ))
    .unwrap()
}

impl Model {
    /// Gives whether the run came to its end on all nodes.
    fn apply(&mut self, target: &SlotMap, down: &[&str], mut steps: usize) -> Result<bool> {
        let mut reports = Reports::new();
        // As with --upstream, it always learns of a node that has slots.
        let holders = self
            .nodes
            .values()
            .map(|(node, _)| node)
            .filter(|it| !is_spare(it));
        let maps = holders.flat_map(|it| {
            [&it.map]
                .into_iter()
                .chain(it.change.as_ref().map(|it| &it.0))
        });
        for node in maps.chain([target]).flat_map(SlotMap::nodes) {
            let report =
                Some(self.nodes[&node.name].0.clone()).filter(|_| !down.contains(&&*node.name));
            reports.insert(node.name.clone(), report.ok_or("down".into()));
        }
        let course = decide(target, &reports, &[])?;
        for wave in &course.waves {
            let mut names = wave.nodes.clone();
            self.random.shuffle(&mut names);
            for name in names {
                let Some(left) = steps.checked_sub(1) else {
                    return Ok(false);
                };
                steps = left;
                self.act(&course, wave.action, &name);
                self.serve();
            }
        }
        Ok(course.skipped.is_empty())
    }

    fn act(&mut self, course: &Course, action: Action, name: &str) {
        let is_arriving = |slot: &u16, source: &str| {
            source != name
                && course.from.slots_of(source).contains(*slot)
                && course.to.slots_of(name).contains(*slot)
        };
        let all = course
            .nodes
            .iter()
            .flat_map(|source| self.nodes[source].1.iter().map(move |it| (source, it)));
        let arriving = Keys::from_iter(
            all.filter(|(source, it)| is_arriving(it.0, source))
                .map(|(_, (slot, it))| (*slot, *it)),
        );
        let (node, keys) = self.nodes.get_mut(name).unwrap();
        let (stage, own) = (node.change.as_ref().map(|it| it.1), node.own_slots());
        let has_copies = keys.keys().any(|slot| !own.contains(*slot));
        let mut step = |allowed: &[Stage], next| {
            assert!(
                allowed.contains(&stage.unwrap()),
                "{action:?} on {name} at {stage:?}"
            );
            node.change.as_mut().unwrap().1 = next;
        };
        match action {
            Action::Check | Action::CopyLibraries => {}
            Action::CopyKeys => {
                step(&[Stage::Copying], Stage::Copying);
                keys.extend(arriving);
            }
            Action::Release => step(&[Stage::Copying], Stage::Released),
            Action::Switch => step(&[Stage::Released, Stage::Switched], Stage::Switched),
            Action::Discard | Action::Purge => {
                match action {
                    Action::Discard => step(&[Stage::Copying, Stage::Released], Stage::Copying),
                    _ => assert_ne!(stage, Some(Stage::Released)),
                }
                keys.retain(|slot, _| own.contains(*slot));
            }
            Action::Prepare => {
                assert!(stage != Some(Stage::Switched) && own == course.from.slots_of(name));
                let change = Some((course.to.clone(), Stage::Copying));
                *node = Membership {
                    name: name.into(),
                    map: course.from.clone(),
                    change,
                };
            }
            Action::Settle | Action::Cancel => {
                let due = if action == Action::Settle {
                    Stage::Switched
                } else {
                    Stage::Copying
                };
                assert!(stage.is_none_or(|it| it == due) && !has_copies);
                (node.map, node.change) = (node.map_in_force().clone(), None);
            }
        }
    }

    /// Whoever serves a slot has its latest key, and only one takes writes.
    fn serve(&mut self) {
        for slot in SLOTS {
            let mut writable = Vec::new();
            for (name, (node, keys)) in &mut self.nodes {
                let leaves = |next: &SlotMap| !next.slots_of(name).contains(slot);
                let stage = node
                    .change
                    .as_ref()
                    .filter(|it| leaves(&it.0))
                    .map(|it| it.1);
                if node.own_slots().contains(slot) && stage != Some(Stage::Released) {
                    assert_eq!(keys.get(&slot), self.truth.get(&slot), "{slot} on {name}");
                    writable.extend(stage.is_none().then_some(keys));
                }
            }
            assert!(writable.len() <= 1);
            if let Some(keys) = writable.pop() {
                let value = self.random.bool().then(|| self.random.u32(..));
                for keys in [keys, &mut self.truth] {
                    keys.remove(&slot);
                    keys.extend(value.map(|value| (slot, value)));
                }
            }
        }
    }
}

#[test]
fn no_schedule_loses_a_write_and_each_can_be_brought_to_an_end() {
    let (maps, mut outcomes) = (LAYOUTS.map(map), BTreeSet::new());
    for seed in 0..60 {
        let nodes = NAMES.map(|name| (name.into(), Default::default())).into();
        let mut model = Model {
            nodes,
            truth: Keys::new(),
            random: Rng::with_seed(seed),
        };
        let mut random = model.random.fork();
        let mut from = &maps[random.usize(..maps.len())];
        assert!(model.apply(from, &[], usize::MAX).unwrap());
        for _ in 0..3 {
            let to = &maps[random.usize(..maps.len())];
            for _ in 0..4 {
                let target = [to, to, from][random.usize(..3)];
                let down = Vec::from_iter(NAMES.into_iter().filter(|_| random.u8(..8) == 0));
                // With all old nodes down, --upstream would have failed.
                let mut holders = model
                    .nodes
                    .iter()
                    .filter(|(_, it)| !it.0.own_slots().is_empty());
                if holders.any(|(name, _)| !down.contains(&name.as_str())) {
                    outcomes.insert(model.apply(target, &down, random.usize(..32)).ok());
                }
            }
            // A refusal of one of the two maps names the other as the remedy.
            let mut ends = [to, from];
            random.shuffle(&mut ends);
            let mut ended = ends
                .into_iter()
                .filter(|it| model.apply(it, &[], usize::MAX).is_ok());
            from = ended
                .next()
                .unwrap_or_else(|| panic!("seed {seed} is stuck"));
            for node in from.nodes() {
                let membership = &model.nodes[&node.name].0;
                assert_eq!((&membership.map, &membership.change), (from, &None));
            }
        }
    }
    assert_eq!(outcomes.len(), 3, "runs end, stop and are refused");
}
