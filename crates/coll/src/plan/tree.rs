//! The binary tree over a group.
//!
//! Ranks stand in a row, each at a *place*. A node is a range of places, and splits after the largest power
//! of two that is smaller than its length. An *island* is a largest subtree that lies on one host, and its
//! first rank is its *leader*.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::{Halving, Round, doubling};

/// A node as one of its ranks sees it: the child that holds the rank, and the other child.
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
    /// The places of this rank's island, and its number among the islands.
    pub island: Range<usize>,
    pub island_index: usize,
    /// What this rank does when the leaders reduce by doubling. Empty unless it leads.
    pub doubling: Vec<Round>,
    /// The rank at each place and the place of each rank. Both are empty where they are equal.
    ranks: Vec<usize>,
    places: Vec<usize>,
    /// Where each island starts, and then the size.
    shores: Vec<usize>,
    /// Whether the top of the tree splits the row of islands, rather than the row of ranks.
    keeps_islands_whole: bool,
    halving: OnceLock<Halving>,
}

/// Where the node `range`, of two or more leaves, splits.
fn middle(range: &Range<usize>) -> usize {
    range.start + (1 << (range.len() - 1).ilog2())
}

fn find_islands(node: Range<usize>, hosts: &[usize], shores: &mut Vec<usize>) {
    if hosts[node.clone()].iter().all(|&host| host == hosts[node.start]) {
        shores.push(node.end);
    } else {
        find_islands(node.start..middle(&node), hosts, shores);
        find_islands(middle(&node)..node.end, hosts, shores);
    }
}

impl Tree {
    /// The tree in rank order, with every rank an island of its own.
    pub fn of_equals(rank: usize, size: usize) -> Self {
        Self { shores: (0..=size).collect(), ..Self::default() }.seen_from(rank)
    }

    /// The tree in rank order. Its shape depends on the number of ranks alone.
    pub fn by_rank(rank: usize, hosts: &[usize]) -> Self {
        let mut shores = vec![0];
        find_islands(0..hosts.len(), hosts, &mut shores);
        Self { shores, ..Self::default() }.seen_from(rank)
    }

    /// The tree in which each host is one island. Hosts come in the order of their first ranks.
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
        let starts = (0..ranks.len()).filter(|&place| leaders[ranks[place]] == ranks[place]);
        let shores = starts.chain([ranks.len()]).collect();
        if ranks.is_sorted() {
            (ranks, places) = (Vec::new(), Vec::new());
        }
        Self { ranks, places, shores, keeps_islands_whole: true, ..Self::default() }.seen_from(rank)
    }

    fn seen_from(mut self, rank: usize) -> Self {
        self.place = self.place_of(rank);
        self.island_index = self.island_at(self.place);
        self.island = self.island_places(self.island_index);
        let mut node = 0..self.size();
        while node.len() > 1 {
            let (left, right) = self.children(&node);
            let (near, far) = if left.contains(&self.place) { (left, right) } else { (right, left) };
            node = near.clone();
            self.forks.push(Fork { near, far });
        }
        self.forks.reverse();
        if self.leads() {
            self.doubling = doubling::rounds(&self);
        }
        self
    }

    pub fn children(&self, node: &Range<usize>) -> (Range<usize>, Range<usize>) {
        let islands = self.islands_under(node);
        let by_island = self.keeps_islands_whole && islands.len() > 1;
        let split = if by_island { self.shores[middle(&islands)] } else { middle(node) };
        (node.start..split, split..node.end)
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shores[self.islands()]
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

    /// The rank that speaks for `node` on the way to or from the root, which stands at `root_place`.
    pub fn speaker(&self, node: &Range<usize>, root_place: usize) -> usize {
        self.rank_at(if node.contains(&root_place) { root_place } else { node.start })
    }

    /// The forks at which this rank collects for the root, and then the rank that it passes everything to.
    pub fn path_to(&self, root: usize) -> (&[Fork], Option<usize>) {
        let (me, root_place) = (self.rank_at(self.place), self.place_of(root));
        for (level, fork) in self.forks.iter().enumerate() {
            let node = fork.near.start.min(fork.far.start)..fork.near.end.max(fork.far.end);
            let speaker = self.speaker(&node, root_place);
            if speaker != me {
                return (&self.forks[..level], Some(speaker));
            }
        }
        (&self.forks, None)
    }

    #[inline]
    pub fn islands(&self) -> usize {
        self.shores.len() - 1
    }

    pub fn island_at(&self, place: usize) -> usize {
        self.shores.partition_point(|&shore| shore <= place) - 1
    }

    pub fn islands_under(&self, node: &Range<usize>) -> Range<usize> {
        self.island_at(node.start)..self.island_at(node.end - 1) + 1
    }

    /// The first place of `island`, or the size for the island after the last.
    pub fn shore(&self, island: usize) -> usize {
        self.shores[island]
    }

    pub fn island_places(&self, island: usize) -> Range<usize> {
        self.shores[island]..self.shores[island + 1]
    }

    #[inline]
    pub fn leader_of(&self, island: usize) -> usize {
        self.rank_at(self.shores[island])
    }

    #[inline]
    pub fn leader(&self) -> usize {
        self.rank_at(self.island.start)
    }

    #[inline]
    pub fn leads(&self) -> bool {
        self.place == self.island.start
    }

    /// The places of this rank's island, without the leader's.
    #[inline]
    pub fn followers(&self) -> Range<usize> {
        self.island.start + 1..self.island.end
    }

    pub fn halving(&self) -> &Halving {
        self.halving.get_or_init(|| Halving::new(self))
    }
}
