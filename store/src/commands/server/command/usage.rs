//! Turns a command's usage line into the tree of arguments that COMMAND DOCS needs.
//!
//! In a usage line `[ ]` is optional, `< >` only groups, `|` parts alternatives, `...` repeats its
//! group, and a word without lower-case letters stands for itself. The lines come from the table,
//! never from a client.

use std::mem;

const MARKS: [char; 5] = ['[', ']', '<', '>', '|'];

/// A node followed by all its descendants, in the order in which RESP sends them.
pub(super) type Tree = Vec<Node>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node {
    /// The word, or the first word of a group.
    pub(super) word: &'static str,
    pub(super) kind: Kind,
    pub(super) optional: bool,
    pub(super) multiple: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Value,
    Token,
    /// All of this many children, in order.
    Sequence(usize),
    /// One of this many children.
    Choice(usize),
}

/// A group whose closing bracket has not come yet.
#[derive(Default)]
struct Group {
    earlier_alternatives: Vec<Tree>,
    sequence: Vec<Tree>,
    repeats: bool,
}

/// One tree for each argument.
pub(super) fn parse(usage: &'static str) -> Vec<Tree> {
    let (mut group, mut enclosing) = (Group::default(), Vec::new());
    for word in words(usage) {
        match word {
            "[" | "<" => enclosing.push(mem::take(&mut group)),
            "]" | ">" => {
                let inner = mem::replace(&mut group, enclosing.pop().unwrap_or_default());
                group.add(inner, word == "]");
            }
            "|" => {
                let alternative = join(mem::take(&mut group.sequence), Kind::Sequence);
                group.earlier_alternatives.push(alternative);
            }
            "..." => group.repeats = true,
            _ if word.contains(char::is_lowercase) => {
                group.sequence.push(vec![node(word, Kind::Value)])
            }
            _ => group.sequence.push(vec![node(word, Kind::Token)]),
        }
    }
    match group.earlier_alternatives.is_empty() {
        true => group.sequence,
        false => vec![group.into_tree()],
    }
}

impl Group {
    fn add(&mut self, inner: Self, mut optional: bool) {
        // `key [key ...]` is one argument that must come at least once.
        if inner.repeats && self.sequence.ends_with(&inner.sequence) {
            self.sequence
                .truncate(self.sequence.len() - inner.sequence.len());
            optional = false;
        }
        let repeats = inner.repeats;
        let mut tree = inner.into_tree();
        if let Some(root) = tree.first_mut() {
            root.optional |= optional;
            root.multiple |= repeats;
            self.sequence.push(tree);
        }
    }

    fn into_tree(mut self) -> Tree {
        self.earlier_alternatives
            .push(join(self.sequence, Kind::Sequence));
        join(self.earlier_alternatives, Kind::Choice)
    }
}

/// Puts several trees under one parent. A single tree needs none.
fn join(trees: Vec<Tree>, kind: fn(usize) -> Kind) -> Tree {
    let mut nodes = trees.concat();
    if let Some(first) = nodes.first().filter(|_| trees.len() > 1) {
        nodes.insert(0, node(first.word, kind(trees.len())));
    }
    nodes
}

fn node(word: &'static str, kind: Kind) -> Node {
    Node {
        word,
        kind,
        optional: false,
        multiple: false,
    }
}

/// Each mark is a word of its own.
fn words(usage: &'static str) -> impl Iterator<Item = &'static str> {
    let pieces = usage
        .split_whitespace()
        .flat_map(|word| word.split_inclusive(MARKS));
    let halves = pieces.map(|piece| piece.split_at(piece.trim_end_matches(MARKS).len()));
    halves
        .flat_map(|(word, mark)| [word, mark])
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(usage: &'static str) -> String {
        let show = |node: &Node| {
            let marks = [
                "?".repeat(node.optional.into()),
                "+".repeat(node.multiple.into()),
            ];
            match node.kind {
                Kind::Value => format!("{}{}", node.word, marks.concat()),
                Kind::Token => format!("'{}'{}", node.word, marks.concat()),
                group => format!("{group:?}{}", marks.concat()),
            }
        };
        let nodes: Vec<_> = parse(usage).iter().flatten().map(show).collect();
        nodes.join(" ")
    }

    #[test]
    fn nests_options_choices_and_repeats() {
        for (usage, expected) in [
            ("", ""),
            ("key [key ...]", "key+"),
            ("[name ...]", "name?+"),
            ("a b [a b ...]", "Sequence(2)+ a b"),
            ("<ON | OFF>", "Choice(2) 'ON' 'OFF'"),
            ("ON | OFF", "Choice(2) 'ON' 'OFF'"),
            ("key [NX | EX s]", "key Choice(2)? 'NX' Sequence(2) 'EX' s"),
            (
                "[v [ID id [id ...]]]",
                "Sequence(2)? v Sequence(2)? 'ID' id+",
            ),
        ] {
            assert_eq!(outline(usage), expected);
        }
    }
}
