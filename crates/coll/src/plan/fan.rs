//! The tree that a broadcast takes: from the root to one rank of each node, then within the nodes.

use std::ops::Range;

use super::Tree;

/// One member's place in a heap over `members`, which is turned so that `top` comes first.
#[derive(Clone)]
struct Heap {
    members: Range<usize>,
    top: usize,
    index: usize,
    radix: usize,
}

impl Heap {
    fn new(members: Range<usize>, top: usize, member: usize, radix: usize) -> Self {
        let index = if member >= top { member - top } else { member + members.len() - top };
        Self { radix: radix.min(members.len()), members, top, index }
    }

    fn member(&self, index: usize) -> usize {
        let member = self.top + index;
        if member < self.members.end { member } else { member - self.members.len() }
    }

    fn parent(&self) -> Option<usize> {
        self.index.checked_sub(1).map(|index| self.member(index / self.radix))
    }

    fn children(&self) -> impl Iterator<Item = usize> {
        let first = self.index * self.radix + 1;
        (first..self.members.len().min(first + self.radix)).map(|index| self.member(index))
    }
}

pub(crate) struct Fan<'a> {
    tree: &'a Tree,
    root_place: usize,
    /// Present on the one rank of each node that talks to other nodes.
    across: Option<Heap>,
    within: Heap,
}

impl<'a> Fan<'a> {
    /// From `root` to every rank.
    pub fn from_root(tree: &'a Tree, root: usize, radix: usize, node_radix: usize) -> Self {
        let root_place = tree.place_of(root);
        let top = if tree.node.contains(&root_place) { root_place } else { tree.node.start };
        let across = (top == tree.place)
            .then(|| Heap::new(0..tree.nodes(), tree.node_at(root_place), tree.node_index, radix));
        Self { tree, root_place, across, within: Heap::new(tree.node.clone(), top, tree.place, node_radix) }
    }

    /// From each leader to its node.
    pub fn from_leader(tree: &'a Tree, radix: usize) -> Self {
        let within = Heap::new(tree.node.clone(), tree.node.start, tree.place, radix);
        Self { tree, root_place: 0, across: None, within }
    }

    fn speaker(&self, node: usize) -> usize {
        self.tree.speaker(&self.tree.node_places(node), self.root_place)
    }

    pub fn parent(&self) -> Option<usize> {
        match &self.across {
            Some(across) => across.parent().map(|node| self.speaker(node)),
            None => self.within.parent().map(|place| self.tree.rank_at(place)),
        }
    }

    /// Those on other nodes. They are served first, since they have the longer way to go.
    pub fn far_children(&self) -> impl Iterator<Item = usize> {
        self.across.iter().flat_map(Heap::children).map(|node| self.speaker(node))
    }

    pub fn near_children(&self) -> impl Iterator<Item = usize> {
        self.within.children().map(|place| self.tree.rank_at(place))
    }
}
