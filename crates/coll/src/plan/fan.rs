//! The tree that a broadcast takes: from the root to one rank of each node, then within the nodes, tier by tier.

use std::ops::Range;

use smallvec::SmallVec;

use super::Tree;
use super::cuts::run_at;
use super::tree::runs_under;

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
    /// For each tier in which this rank speaks for its run, the heap of runs, and where they start.
    between: SmallVec<[(Heap, &'a [usize]); 3]>,
    within: Heap,
}

impl<'a> Fan<'a> {
    /// From `root` to every rank.
    pub fn from_root(tree: &'a Tree, root: usize, radix: usize, node_radix: usize) -> Self {
        let root_place = tree.place_of(root);
        let top = if tree.node.contains(&root_place) { root_place } else { tree.node.start };
        let across = (top == tree.place)
            .then(|| Heap::new(0..tree.nodes(), tree.node_at(root_place), tree.node_index, radix));
        Self { root_place, across, ..Self::in_node(tree, top, node_radix) }
    }

    /// From each leader to its node.
    pub fn from_leader(tree: &'a Tree, radix: usize) -> Self {
        Self::in_node(tree, tree.node.start, radix)
    }

    #[inline]
    fn in_node(tree: &'a Tree, mut top: usize, radix: usize) -> Self {
        let (root_place, mut places, mut between) = (top, tree.node.clone(), SmallVec::new());
        for starts in &tree.tiers {
            let run = run_at(starts, tree.place);
            let heap = Heap::new(runs_under(starts, &places), run_at(starts, top), run, radix);
            places = starts[run]..starts[run + 1];
            top = if places.contains(&top) { top } else { places.start };
            between.extend((top == tree.place).then_some((heap, &starts[..])));
        }
        Self { tree, root_place, across: None, between, within: Heap::new(places, top, tree.place, radix) }
    }

    fn speaker(&self, node: usize) -> usize {
        self.tree.speaker(&self.tree.node_places(node), self.root_place)
    }

    fn speaker_of_run(&self, starts: &[usize], run: usize) -> usize {
        self.tree.speaker(&(starts[run]..starts[run + 1]), self.root_place)
    }

    pub fn parent(&self) -> Option<usize> {
        match (&self.across, self.between.first()) {
            (Some(across), _) => across.parent().map(|node| self.speaker(node)),
            (None, Some((heap, starts))) => heap.parent().map(|run| self.speaker_of_run(starts, run)),
            (None, None) => self.within.parent().map(|place| self.tree.rank_at(place)),
        }
    }

    /// Those on other nodes. They are served first, since they have the longer way to go.
    pub fn far_children(&self) -> impl Iterator<Item = usize> {
        self.across.iter().flat_map(Heap::children).map(|node| self.speaker(node))
    }

    pub fn near_children(&self) -> impl Iterator<Item = usize> {
        let in_other_runs = self
            .between
            .iter()
            .flat_map(|(heap, starts)| heap.children().map(|run| self.speaker_of_run(starts, run)));
        in_other_runs.chain(self.within.children().map(|place| self.tree.rank_at(place)))
    }
}
