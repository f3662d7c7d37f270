//! The binary tree over a group.
//!
//! Ranks stand in a row, each at a *place*. A subtree is a range of places, and splits after the largest
//! power of two that is smaller than its length. A *node* is a largest subtree that lies on one host, and its
//! first rank is its *leader*.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::{Halving, Round, doubling};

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
    /// The rank at each place and the place of each rank. Both are empty where they are equal.
    ranks: Vec<usize>,
    places: Vec<usize>,
    /// Where each node starts, and then the size.
    starts: Vec<usize>,
    /// Whether the top of the tree splits the row of nodes, rather than the row of ranks.
    keeps_nodes_whole: bool,
    halving: OnceLock<Halving>,
}

/// Where the subtree `range`, of two or more leaves, splits.
fn middle(range: &Range<usize>) -> usize {
    range.start + (1 << (range.len() - 1).ilog2())
}

fn find_nodes(subtree: Range<usize>, hosts: &[usize], starts: &mut Vec<usize>) {
    if hosts[subtree.clone()].iter().all(|&host| host == hosts[subtree.start]) {
        starts.push(subtree.end);
    } else {
        find_nodes(subtree.start..middle(&subtree), hosts, starts);
        find_nodes(middle(&subtree)..subtree.end, hosts, starts);
    }
}

impl Tree {
    /// The tree in rank order, with every rank a node of its own.
    pub fn of_equals(rank: usize, size: usize) -> Self {
        Self { starts: (0..=size).collect(), ..Self::default() }.seen_from(rank)
    }

    /// The tree in rank order. Its shape depends on the number of ranks alone.
    pub fn by_rank(rank: usize, hosts: &[usize]) -> Self {
        let mut starts = vec![0];
        find_nodes(0..hosts.len(), hosts, &mut starts);
        Self { starts, ..Self::default() }.seen_from(rank)
    }

    /// The tree in which each host is one node. Hosts come in the order of their first ranks.
    pub fn by_host(rank: usize, hosts: &[usize]) -> Self {
        let mut first_ranks = HashMap::new();
        let leaders: Vec<usize> =
            hosts.iter().enumerate().map(|(rank, host)| *first_ranks.entry(host).or_insert(rank)).collect();
        let mut ranks: Vec<usize> = (0..hosts.len()).collect();
        ranks.sort_by_key(|&rank| leaders[rank]);
        let mut places = vec![0; ranks.len()];
        for (place, &rank) in ranks.iter().enumerate() {
            places[rank] = place;
        }
        let firsts = (0..ranks.len()).filter(|&place| leaders[ranks[place]] == ranks[place]);
        let starts = firsts.chain([ranks.len()]).collect();
        if ranks.is_sorted() {
            (ranks, places) = (Vec::new(), Vec::new());
        }
        Self { ranks, places, starts, keeps_nodes_whole: true, ..Self::default() }.seen_from(rank)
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
            self.doubling = doubling::rounds(&self);
        }
        self
    }

    pub fn children(&self, subtree: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let nodes = self.nodes_under(subtree);
        let by_node = self.keeps_nodes_whole && nodes.len() > 1;
        let split = if by_node { self.starts[middle(&nodes)] } else { middle(subtree) };
        (subtree.start..split, split..subtree.end)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.starts[self.nodes()]
    }

    pub fn is_in_rank_order(&self) -> bool {
        self.ranks.is_empty()
    }

    #[inline]
    pub fn rank_at(&self, place: usize) -> usize {
        *self.ranks.get(place).unwrap_or(&place)
    }

    #[inline]
    pub fn place_of(&self, rank: usize) -> usize {
        *self.places.get(rank).unwrap_or(&rank)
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
        self.starts.len() - 1
    }

    pub fn node_at(&self, place: usize) -> usize {
        self.starts.partition_point(|&start| start <= place) - 1
    }

    pub fn nodes_under(&self, subtree: &Range<usize>) -> Range<usize> {
        self.node_at(subtree.start)..self.node_at(subtree.end - 1) + 1
    }

    /// The first place of `node`, or the size for the node after the last.
    pub fn node_start(&self, node: usize) -> usize {
        self.starts[node]
    }

    pub fn node_places(&self, node: usize) -> Range<usize> {
        self.starts[node]..self.starts[node + 1]
    }

    #[inline]
    pub fn leader_of(&self, node: usize) -> usize {
        self.rank_at(self.starts[node])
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

    pub fn halving(&self) -> &Halving {
        self.halving.get_or_init(|| Halving::new(self))
    }
}
