//! Ordered sets of processes. A group is kept as runs of evenly spaced members, and most are one run.

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::runs::{Run, joined};
use crate::{PeerId, Result};

/// A group of several runs lists its members too, which is quicker to read, if it has no more than so many,
/// or than so many for each run.
const LISTED: usize = 256;
const LISTED_PER_RUN: usize = 8;
/// So many runs that are out of order are searched one by one. More get a hash of all members.
const SCANNED_RUNS: usize = 32;

#[derive(Debug, Clone)]
pub struct Group {
    /// With `pieces`, only its count has a meaning.
    whole: Run,
    pieces: Option<Arc<Pieces>>,
}

#[derive(Debug)]
struct Pieces {
    /// Each with the rank of its first member.
    runs: Box<[(u32, Run)]>,
    /// Whether the members rise from first to last.
    rises: bool,
    /// All members, or none.
    listed: Box<[PeerId]>,
    ranks: OnceLock<FxHashMap<PeerId, u32>>,
}

impl Pieces {
    fn run_of(&self, rank: u32) -> (u32, Run) {
        self.runs[self.runs.partition_point(|it| it.0 <= rank) - 1]
    }

    #[inline(never)]
    fn search(&self, rank: u32) -> PeerId {
        let (first, run) = self.run_of(rank);
        run.at(rank - first)
    }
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
        Self::of_runs(peers.into_iter().map(|peer| Run::range(peer, 1)))
    }
}

impl Default for Group {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// The same members in the same order.
impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.runs().eq(other.runs())
    }
}

impl Group {
    pub const EMPTY: Self = Self::range(0, 0);

    pub const fn range(first: PeerId, size: u32) -> Self {
        Self { whole: Run::range(first, size), pieces: None }
    }

    /// The members must be distinct.
    pub(crate) fn of_runs(runs: impl IntoIterator<Item = Run>) -> Self {
        let (runs, mut size) = (joined(runs), 0);
        if runs.len() <= 1 {
            return runs.first().map_or(Self::EMPTY, |&whole| Self { whole, pieces: None });
        }
        let runs: Box<[_]> = runs.into_iter().map(|run| (size, (size += run.count, run).1)).collect();
        let is_listed = size as usize <= LISTED.max(LISTED_PER_RUN * runs.len());
        let listed = runs.iter().filter(|_| is_listed).flat_map(|(_, run)| run.iter()).collect();
        let rises = runs.iter().flat_map(|(_, run)| [run.first, run.last()]).is_sorted();
        Self {
            pieces: Some(Arc::new(Pieces { runs, rises, listed, ranks: OnceLock::new() })),
            ..Self::range(0, size)
        }
    }

    /// Equal groups have equal runs, none of which is empty.
    pub(crate) fn runs(&self) -> impl Iterator<Item = Run> {
        let only = (self.pieces.is_none() && self.size() > 0).then_some(self.whole);
        only.into_iter().chain(self.pieces.iter().flat_map(|it| &it.runs).map(|&(_, run)| run))
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.whole.count
    }

    /// The members that are numbered from `limit` up.
    pub fn peers_from(&self, limit: PeerId) -> impl Iterator<Item = PeerId> {
        let reaching = self.runs().filter(move |run| run.first.max(run.last()) >= limit);
        reaching.flat_map(Run::iter).filter(move |&peer| peer >= limit)
    }

    /// The process that has a rank, which must be below the size.
    #[inline(always)]
    pub fn peer(&self, rank: u32) -> PeerId {
        let Some(pieces) = &self.pieces else { return self.whole.at(rank) };
        pieces.listed.get(rank as usize).copied().unwrap_or_else(|| pieces.search(rank))
    }

    pub fn peers(&self) -> impl ExactSizeIterator<Item = PeerId> + Clone {
        (0..self.size()).map(|rank| self.peer(rank))
    }

    pub fn rank_of(&self, peer: PeerId) -> Option<u32> {
        let rank_in = |(first, run): &(u32, Run)| Some(first + run.index_of(peer)?);
        match self.pieces.as_deref() {
            None => self.whole.index_of(peer),
            Some(Pieces { runs, rises: true, .. }) => {
                runs[..runs.partition_point(|(_, run)| run.first <= peer)].last().and_then(rank_in)
            }
            Some(Pieces { runs, listed, .. }) if listed.is_empty() && runs.len() <= SCANNED_RUNS => {
                runs.iter().find_map(rank_in)
            }
            Some(pieces) => pieces.ranks.get_or_init(|| self.peers().zip(0..).collect()).get(&peer).copied(),
        }
    }

    pub fn contains(&self, peer: PeerId) -> bool {
        self.rank_of(peer).is_some()
    }

    pub fn compare(&self, other: &Self) -> Likeness {
        if self == other {
            Likeness::Identical
        } else if self.size() == other.size() && self.peers().all(|peer| other.contains(peer)) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// The first rank whose process `whole` lacks.
    pub(crate) fn first_outside(&self, whole: &Self) -> Option<usize> {
        let is_gapless = whole.pieces.is_none() && whole.whole.stride.abs() == 1;
        let is_within =
            is_gapless && self.runs().all(|run| whole.contains(run.first) && whole.contains(run.last()));
        if is_within { None } else { self.peers().position(|peer| !whole.contains(peer)) }
    }

    /// For groups that have no member in common.
    pub(crate) fn followed_by(&self, other: &Self) -> Self {
        Self::of_runs(self.runs().chain(other.runs()))
    }

    /// The members with these ranks, which are valid and distinct.
    pub(crate) fn select(&self, ranks: &[Run]) -> Self {
        let mut runs = Vec::new();
        for mut ranks in ranks.iter().copied() {
            while ranks.count > 0 {
                let (first, run) = self.pieces.as_ref().map_or((0, self.whole), |it| it.run_of(ranks.first));
                let count = ranks.count_within(first..first + run.count);
                runs.push(Run {
                    first: run.at(ranks.first - first),
                    stride: run.stride.wrapping_mul(ranks.stride),
                    count,
                });
                ranks = ranks.skip(count);
            }
        }
        Self::of_runs(runs)
    }

    /// The members with any but these ranks, which rise.
    pub(crate) fn without(&self, ranks: impl Iterator<Item = u32>) -> Self {
        let gap =
            |next: &mut u32, rank: u32| Some(Run::range(*next, rank - std::mem::replace(next, rank + 1)));
        self.select(&Vec::from_iter(ranks.chain([self.size()]).scan(0, gap)))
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
        let (mut seen, size) = (FxHashSet::default(), self.size());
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn runs_read_as_the_list_would(
            pieces in vec((1..4u32, prop_oneof![1..4u32, 1..300u32], any::<bool>()), 1..6),
            (stride, is_reversed, gap) in (1..5u32, any::<bool>(), 0..9u32),
        ) {
            let orient = |run: Run, is_reversed| if is_reversed { run.reversed() } else { run };
            let piece = |(first, (stride, count, is_reversed))| orient(Run { first, stride: stride as i32, count }, is_reversed);
            let runs = Vec::from_iter((0..).step_by(900).zip(pieces).map(piece));
            let (list, group) = (Vec::from_iter(runs.iter().flat_map(|run| run.iter())), Group::of_runs(runs));
            assert!(group.peers().eq(list.iter().copied()) && group == list.iter().copied().collect());
            let rank_in_list = |peer| list.iter().position(|&it| it == peer).map(|rank| rank as u32);
            assert!((0..4500).step_by(37).chain([u32::MAX]).all(|peer| group.rank_of(peer) == rank_in_list(peer)));
            let ranks = orient(Run { first: 0, stride: stride as i32, count: group.size().div_ceil(stride) }, is_reversed);
            assert!(group.select(&[ranks]) == ranks.iter().map(|rank| list[rank as usize]).collect());
            let gaps = || (gap..group.size()).step_by(50);
            assert!(group.without(gaps()) == group.exclude(gaps().map(i64::from)).unwrap());
        }
    }
}
