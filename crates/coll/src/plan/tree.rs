//! The binary tree over a group.
//!
//! Ranks stand in a row, each at a *place*. A subtree is a range of places, and splits after the largest
//! power of two that is smaller than its length. A *node* is a largest subtree that lies on one host, or in one
//! socket or cache of a group's only host, and its first rank is its *leader*. A *tier* cuts the nodes further,
//! into runs of places that share a socket, a NUMA node or a cache.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::sync::OnceLock;

use super::cuts::{Cuts, run_at};
use super::homes::{Homes, Order, inverse};
use super::steps::{Halving, Round};

/// A subtree as one of its ranks sees it: the child that holds the rank, and the other child.
#[derive(Debug, Clone)]
pub(crate) struct Fork {
    pub near: Range<usize>,
    pub far: Range<usize>,
}

impl Fork {
    pub fn far_is_left(&self) -> bool {
        self.far.start < self.near.start
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    /// This rank's place.
    pub place: usize,
    /// The nodes above this rank, lowest first.
    pub forks: Vec<Fork>,
    /// The places of this rank's node, and its number among the nodes.
    pub node: Range<usize>,
    pub node_index: usize,
    /// What this rank does when the leaders reduce by doubling. Empty unless it leads.
    pub doubling: Vec<Round>,
    order: Order,
    nodes: Cuts,
    /// The places that have tiers.
    tiered: Range<usize>,
    /// For each tier, from the largest: where each of its runs starts, and where the last ends.
    pub tiers: Vec<Vec<usize>>,
    /// If the tiers change the order within `tiered`: the rank at each place, and where each has moved to.
    regrouped: Vec<usize>,
    moves: Vec<usize>,
    /// Whether the top of the tree splits the row of nodes, and then of each tier's runs, rather than of ranks.
    keeps_nodes_whole: bool,
    pub(super) halving: OnceLock<Halving>,
}

/// How nodes are cut further.
#[derive(Clone, Copy)]
pub(super) struct Tiers<'a> {
    pub domains: &'a dyn Fn(usize) -> Domains,
    /// Or else in this rank's alone, since other hosts' domains are not known.
    pub in_all_nodes: bool,
}

/// Where the subtree `range`, of two or more leaves, splits.
fn middle(range: &Range<usize>) -> usize {
    range.start + (1 << (range.len() - 1).ilog2())
}

pub(super) fn runs_under(starts: &[usize], places: &Range<usize>) -> Range<usize> {
    run_at(starts, places.start)..run_at(starts, places.end - 1) + 1
}

/// Cuts each run of `ranks`, which stand from the first start on, wherever `key` changes. With `regroups`, ranks first join the first of their run
/// that has their key.
fn cut<K: Hash + Eq>(
    starts: &[usize],
    ranks: &mut [usize],
    regroups: bool,
    key: impl Fn(usize) -> K,
) -> Vec<usize> {
    let mut finer = vec![starts[0]];
    for bounds in starts.windows(2) {
        let run = &mut ranks[bounds[0] - starts[0]..bounds[1] - starts[0]];
        if regroups && run.iter().any(|&rank| key(rank) != key(run[0])) {
            let mut firsts = HashMap::new();
            run.iter().for_each(|&rank| _ = firsts.entry(key(rank)).or_insert(rank));
            run.sort_by_cached_key(|&rank| firsts[&key(rank)]);
        }
        let ends = run.chunk_by(|&one, &next| key(one) == key(next)).scan(bounds[0], |end, alike| {
            *end += alike.len();
            Some(*end)
        });
        finer.extend(ends);
    }
    finer
}

impl Tree {
    /// The tree in rank order, with every rank a node of its own.
    pub fn of_equals(rank: usize, size: usize) -> Self {
        Self { nodes: Cuts::singles(size), ..Self::default() }.seen_from(rank)
    }

    /// The tree in rank order. Its shape depends on the number of ranks alone. A node's ranks have one home.
    pub(super) fn by_rank(rank: usize, homes: &Homes, tiers: Option<Tiers<'_>>) -> Self {
        Self { nodes: homes.by_rank.in_subtrees(), ..Self::default() }.with_tiers(rank, tiers).seen_from(rank)
    }

    /// The tree in which each home is one node, and each of its domains one subtree. They come in the order
    /// of their first ranks, so `tiers` change neither the leaders nor anything above the nodes.
    pub(super) fn by_home(rank: usize, homes: &Homes, tiers: Option<Tiers<'_>>) -> Self {
        let (order, nodes) = (homes.order.clone(), homes.cuts.clone());
        Self { order, nodes, keeps_nodes_whole: true, ..Self::default() }
            .with_tiers(rank, tiers)
            .seen_from(rank)
    }

    /// Settles the order of the ranks.
    fn with_tiers(mut self, rank: usize, tiers: Option<Tiers<'_>>) -> Self {
        let Some(Tiers { domains, in_all_nodes }) = tiers else { return self };
        let own = self.node_at(self.order.place_of(rank));
        let nodes = if in_all_nodes { 0..=self.nodes() } else { own..=own + 1 };
        let starts = Vec::from_iter(nodes.map(|node| self.node_start(node)));
        self.tiered = starts[0]..starts[starts.len() - 1];
        let mut ranks = Vec::from_iter(self.tiered.clone().map(|place| self.order.rank_at(place)));
        for level in 0..domains(rank).len() {
            let above = self.tiers.last().unwrap_or(&starts);
            let tier = cut(above, &mut ranks, self.keeps_nodes_whole, |rank| domains(rank)[level]);
            if tier.len() > above.len() {
                self.tiers.push(tier);
            }
        }
        let origins = Vec::from_iter(ranks.iter().map(|&rank| self.order.place_of(rank) - starts[0]));
        if !origins.is_sorted() {
            (self.regrouped, self.moves) = (ranks, inverse(&origins));
        }
        self
    }

    fn seen_from(mut self, rank: usize) -> Self {
        self.place = self.place_of(rank);
        self.node_index = self.node_at(self.place);
        self.node = self.node_places(self.node_index);
        let mut subtree = 0..self.size();
        while subtree.len() > 1 {
            let (left, right) = self.children(&subtree);
            let (near, far) = if left.contains(&self.place) { (left, right) } else { (right, left) };
            subtree = near.clone();
            self.forks.push(Fork { near, far });
        }
        self.forks.reverse();
        if self.leads() {
            self.doubling = doubling_rounds(&self);
        }
        self
    }

    pub fn children(&self, subtree: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let between_nodes = || {
            let nodes = self.nodes_under(subtree);
            (nodes.len() > 1).then(|| self.node_start(middle(&nodes)))
        };
        let between_runs = |starts: &Vec<usize>| {
            let runs = self.tiered.contains(&subtree.start).then(|| runs_under(starts, subtree))?;
            (runs.len() > 1).then(|| starts[middle(&runs)])
        };
        let between = || between_nodes().or_else(|| self.tiers.iter().find_map(between_runs));
        let split = self.keeps_nodes_whole.then(between).flatten().unwrap_or(middle(subtree));
        (subtree.start..split, split..subtree.end)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.nodes.size()
    }

    pub fn is_in_rank_order(&self) -> bool {
        matches!(self.order, Order::ByRank) && !self.is_regrouped()
    }

    /// Whether its tiers have changed the order that other hosts know.
    pub fn is_regrouped(&self) -> bool {
        !self.regrouped.is_empty()
    }

    #[inline]
    pub fn rank_at(&self, place: usize) -> usize {
        let regrouped = self.regrouped.get(place.wrapping_sub(self.tiered.start));
        regrouped.copied().unwrap_or_else(|| self.order.rank_at(place))
    }

    #[inline]
    pub fn place_of(&self, rank: usize) -> usize {
        let (place, first) = (self.order.place_of(rank), self.tiered.start);
        self.moves.get(place.wrapping_sub(first)).map_or(place, |moved| first + moved)
    }

    /// The rank that speaks for `subtree` on the way to or from the root, which stands at `root_place`.
    pub fn speaker(&self, subtree: &Range<usize>, root_place: usize) -> usize {
        self.rank_at(if subtree.contains(&root_place) { root_place } else { subtree.start })
    }

    /// The forks at which this rank collects for the root, and then the rank that it passes everything to.
    pub fn path_to(&self, root: usize) -> (&[Fork], Option<usize>) {
        let (me, root_place) = (self.rank_at(self.place), self.place_of(root));
        for (level, fork) in self.forks.iter().enumerate() {
            let subtree = fork.near.start.min(fork.far.start)..fork.near.end.max(fork.far.end);
            let speaker = self.speaker(&subtree, root_place);
            if speaker != me {
                return (&self.forks[..level], Some(speaker));
            }
        }
        (&self.forks, None)
    }

    #[inline]
    pub fn nodes(&self) -> usize {
        self.nodes.runs()
    }

    pub fn node_at(&self, place: usize) -> usize {
        self.nodes.run_at(place)
    }

    pub fn nodes_under(&self, subtree: &Range<usize>) -> Range<usize> {
        self.node_at(subtree.start)..self.node_at(subtree.end - 1) + 1
    }

    /// The first place of `node`, or the size for the node after the last.
    pub fn node_start(&self, node: usize) -> usize {
        self.nodes.start(node)
    }

    pub fn node_places(&self, node: usize) -> Range<usize> {
        self.nodes.places(node)
    }

    #[inline]
    pub fn leader_of(&self, node: usize) -> usize {
        self.rank_at(self.nodes.start(node))
    }

    #[inline]
    pub fn leader(&self) -> usize {
        self.rank_at(self.node.start)
    }

    #[inline]
    pub fn leads(&self) -> bool {
        self.place == self.node.start
    }

    /// The places of this rank's node, without the leader's.
    #[inline]
    pub fn followers(&self) -> Range<usize> {
        self.node.start + 1..self.node.end
    }
}

/// Names for the socket, the NUMA node and the last cache that a rank is confined to, if it is.
pub type Domains = [Option<u32>; 3];

/// Where one child has many more leaders than the other, the few reach the many through a tree this wide.
const RADIX: usize = 8;

/// Recursive doubling on any binary tree: in each subtree, every leader learns the value of the other child.
fn doubling_rounds(tree: &Tree) -> Vec<Round> {
    let above_the_node = tree.forks.iter().filter(|fork| !tree.node.contains(&fork.far.start));
    let round = |fork: &Fork| {
        let (near, far) = (tree.nodes_under(&fork.near), tree.nodes_under(&fork.far));
        let index = tree.node_index - near.start;
        let leaders = |nodes: std::ops::Range<usize>, stride, skip| {
            nodes.step_by(stride).skip(skip).take(RADIX).map(|node| tree.leader_of(node)).collect()
        };
        // This side's leaders form columns, one for each leader of the other side.
        let (row, column) = (index / far.len(), index % far.len());
        let from = match row / RADIX {
            0 => far.start + column,
            above => near.start + column + (above - 1) * far.len(),
        };
        Round {
            to: leaders(far.start + index..far.end, near.len(), 0),
            from: tree.leader_of(from),
            relay: leaders(near.start + column..near.end, far.len(), (row + 1) * RADIX),
            far_is_left: fork.far_is_left(),
        }
    };
    above_the_node.map(round).collect()
}
