//! Shares the slots out evenly.

use std::cmp::Reverse;

use super::map::check_count;
use super::{MapError, Node, SLOT_COUNT, SlotMap, Slots};

impl SlotMap {
    /// An even map for `nodes`, each a name and a `HOST:PORT`, that moves as few slots as it can.
    pub fn rebalanced(&self, nodes: &[(&str, &str)]) -> Result<Self, MapError> {
        check_count(nodes.len())?;
        let nodes = nodes.iter().map(|(name, address)| Node::new(name, address));
        let mut nodes = Result::<Vec<_>, _>::from_iter(nodes).map_err(MapError)?;
        // The slots that do not divide evenly stay with those who have the most.
        nodes.sort_by_cached_key(|node| Reverse(self.slots_of(&node.name).len()));
        let (total, count) = (usize::from(SLOT_COUNT), nodes.len());
        let share = |index| total / count + usize::from(index < total % count);
        let mut free = Slots::all();
        for (index, node) in nodes.iter_mut().enumerate() {
            (node.slots).extend(self.slots_of(&node.name).iter().take(share(index)));
            free = free.without(&node.slots);
        }
        let mut free = free.iter();
        for (index, node) in nodes.iter_mut().enumerate() {
            let lacking = share(index) - node.slots.len();
            node.slots.extend(free.by_ref().take(lacking));
        }
        Self::new(nodes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_slots_of_those_who_join_or_leave_move() {
        let nodes = [("a", "h:1"), ("b", "h:2"), ("c", "h:3"), ("d", "h:4")];
        let three = SlotMap::default().rebalanced(&nodes[..3]).unwrap();
        assert_eq!(
            three.to_string(),
            "a h:1 0-5461\nb h:2 5462-10922\nc h:3 10923-16383\n"
        );
        let four = three.rebalanced(&nodes).unwrap();
        let two = four.rebalanced(&nodes[2..]).unwrap();
        for (smaller, larger) in [(&three, &four), (&two, &four)] {
            for node in smaller.nodes() {
                assert_eq!(
                    larger.slots_of(&node.name).shared_with(&node.slots).len(),
                    4096
                );
            }
        }
    }
}
