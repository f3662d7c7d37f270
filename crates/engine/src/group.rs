//! Ordered sets of processes. A group is a range until it has to be a list.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{PeerId, Result};

#[derive(Debug, Clone, Default)]
pub struct Group {
    size: u32,
    first: PeerId,
    list: Option<Arc<List>>,
}

#[derive(Debug)]
struct List {
    peers: Box<[PeerId]>,
    ranks: OnceLock<FxHashMap<PeerId, u32>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The same members in the same order.
    Identical,
    /// The same members in another order.
    Similar,
    Unequal,
}

impl FromIterator<PeerId> for Group {
    /// The peers must be distinct.
    fn from_iter<I: IntoIterator<Item = PeerId>>(peers: I) -> Self {
        let peers: Box<[PeerId]> = peers.into_iter().collect();
        let range = Self::range(peers.first().copied().unwrap_or_default(), peers.len() as u32);
        if range.peers().eq(peers.iter().copied()) {
            return range;
        }
        Self { list: Some(Arc::new(List { peers, ranks: OnceLock::new() })), ..range }
    }
}

impl Group {
    pub const EMPTY: Self = Self::range(0, 0);

    pub const fn range(first: PeerId, size: u32) -> Self {
        Self { size, first, list: None }
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The members that are numbered from `limit` up.
    pub(crate) fn peers_from(&self, limit: PeerId) -> impl Iterator<Item = PeerId> {
        let first = if self.list.is_none() { limit.saturating_sub(self.first) } else { 0 };
        (first..self.size).map(|rank| self.peer(rank)).filter(move |&peer| peer >= limit)
    }

    /// The process that has a rank, which must be below the size.
    #[inline]
    pub fn peer(&self, rank: u32) -> PeerId {
        match &self.list {
            None => self.first + rank,
            Some(list) => list.peers[rank as usize],
        }
    }

    pub fn peers(&self) -> impl ExactSizeIterator<Item = PeerId> + Clone {
        (0..self.size).map(|rank| self.peer(rank))
    }

    pub fn rank_of(&self, peer: PeerId) -> Option<u32> {
        match &self.list {
            None => peer.checked_sub(self.first).filter(|&rank| rank < self.size),
            Some(list) => list.ranks.get_or_init(|| self.peers().zip(0..).collect()).get(&peer).copied(),
        }
    }

    pub fn contains(&self, peer: PeerId) -> bool {
        self.rank_of(peer).is_some()
    }

    pub fn compare(&self, other: &Self) -> Likeness {
        if self.peers().eq(other.peers()) {
            Likeness::Identical
        } else if self.size == other.size && self.peers().all(|peer| other.contains(peer)) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        self.peers().chain(other.peers().filter(|&peer| !self.contains(peer))).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.peers().filter(|&peer| other.contains(peer)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.peers().filter(|&peer| !other.contains(peer)).collect()
    }

    /// The members with these ranks, in this order.
    pub fn include(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Self> {
        let (mut seen, size) = (FxHashSet::default(), self.size);
        let member = |rank: i64| {
            ensure!((0..size.into()).contains(&rank), Rank, "rank {rank} is not in a group of {size}");
            ensure!(seen.insert(rank), Rank, "rank {rank} is listed twice");
            Ok(self.peer(rank as u32))
        };
        ranks.into_iter().map(member).collect()
    }

    pub fn exclude(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }
}
