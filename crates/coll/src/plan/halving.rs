//! Recursive halving on any binary tree.
//!
//! A subtree's value is split evenly among a power of two of its ranks, its *owners*. Children with equally
//! many owners pair them up, and each keeps half of what it had. Otherwise the fewer hand over to the more.

use std::ops::Range;

use super::Tree;
use super::steps::{Halving, Part, Step};

fn owners_of(tree: &Tree, subtree: Range<usize>) -> Vec<usize> {
    if subtree.len() == 1 {
        return vec![tree.rank_at(subtree.start)];
    }
    let (left, right) = tree.children(&subtree);
    let (left, right) = (owners_of(tree, left), owners_of(tree, right));
    match left.len().cmp(&right.len()) {
        std::cmp::Ordering::Equal => left.into_iter().zip(right).flat_map(<[usize; 2]>::from).collect(),
        std::cmp::Ordering::Greater => left,
        std::cmp::Ordering::Less => right,
    }
}

impl Halving {
    pub(super) fn new(tree: &Tree) -> Self {
        let mut steps = Vec::new();
        let mut mine = Part { index: 0, of: 1 };
        for fork in &tree.forks {
            let (others, far_is_left) = (owners_of(tree, fork.far.clone()), fork.far_is_left());
            if others.len() > mine.of {
                let share = others.len() / mine.of;
                let parts = mine.index * share..(mine.index + 1) * share;
                let gives = parts.map(|index| (others[index], Part { index, of: others.len() })).collect();
                steps.push(Step { gives, keeps: None, far_is_left });
                break;
            }
            let peer = others[mine.index / (mine.of / others.len())];
            let mut gives = Vec::new();
            if others.len() == mine.of {
                mine = Part { index: 2 * mine.index + usize::from(far_is_left), of: 2 * mine.of };
                gives.push((peer, Part { index: mine.index ^ 1, ..mine }));
            }
            steps.push(Step { gives, keeps: Some((peer, mine)), far_is_left });
        }
        Self { steps, owners: owners_of(tree, 0..tree.size()) }
    }

    /// Each part of the result, with its owner.
    pub fn parts(&self) -> impl Iterator<Item = (usize, Part)> {
        let of = self.owners.len();
        self.owners.iter().enumerate().map(move |(index, &owner)| (owner, Part { index, of }))
    }
}

impl Tree {
    pub fn halving(&self) -> &Halving {
        self.halving.get_or_init(|| Halving::new(self))
    }
}
