//! Which of a group's ranks share a home: a host, or on a group's only host a socket or a cache.

use std::collections::HashMap;

use super::cuts::Cuts;

#[derive(Debug, Clone)]
pub struct Homes {
    /// The row in which each home's ranks stand together, homes in the order of their first ranks.
    pub(super) order: Order,
    pub(super) cuts: Cuts,
    /// The row in rank order, cut wherever the home changes.
    pub(super) by_rank: Cuts,
}

/// Which rank stands at each place of a row.
#[derive(Debug, Clone, Default)]
pub(super) enum Order {
    #[default]
    ByRank,
    Dealt {
        size: usize,
        homes: usize,
    },
    Listed {
        ranks: Vec<usize>,
        places: Vec<usize>,
    },
}

/// For each number in a permutation, where it stands.
pub(super) fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut places = vec![0; permutation.len()];
    permutation.iter().enumerate().for_each(|(place, &number)| places[number] = place);
    places
}

impl Order {
    #[inline]
    pub fn rank_at(&self, place: usize) -> usize {
        match *self {
            Self::ByRank => place,
            Self::Dealt { size, homes } => dealt_rank_at(size, homes, place),
            Self::Listed { ref ranks, .. } => ranks[place],
        }
    }

    #[inline]
    pub fn place_of(&self, rank: usize) -> usize {
        match *self {
            Self::ByRank => rank,
            Self::Dealt { size, homes } => dealt_place_of(size, homes, rank),
            Self::Listed { ref places, .. } => places[rank],
        }
    }
}

/// The first `size % homes` homes have one rank more than the others.
#[inline(never)]
fn dealt_rank_at(size: usize, homes: usize, place: usize) -> usize {
    let (each, fuller) = (size / homes, size % homes);
    match place.checked_sub(fuller * (each + 1)) {
        None => place / (each + 1) + place % (each + 1) * homes,
        Some(place) => fuller + place / each + place % each * homes,
    }
}

#[inline(never)]
fn dealt_place_of(size: usize, homes: usize, rank: usize) -> usize {
    rank % homes * (size / homes) + (rank % homes).min(size % homes) + rank / homes
}

impl Homes {
    /// Each home has consecutive ranks.
    pub fn in_blocks(cuts: Cuts) -> Self {
        Self { order: Order::ByRank, by_rank: cuts.clone(), cuts }
    }

    /// So many homes get one rank each in turn.
    pub fn dealt(size: usize, homes: usize) -> Self {
        let (mut cuts, homes) = (Cuts::default(), homes.min(size));
        cuts.push(&[size / homes + 1], size % homes);
        cuts.push(&[size / homes], homes - size % homes);
        if homes == 1 || homes == size {
            return Self::in_blocks(cuts);
        }
        Self { order: Order::Dealt { size, homes }, cuts, by_rank: Cuts::singles(size) }
    }

    /// From a name for each rank's home. Unlike the others, it keeps a few words for each rank.
    pub fn listed(homes: &[usize]) -> Self {
        let cut = |ranks: &[usize]| {
            let (runs, mut cuts) = (ranks.chunk_by(|&one, &next| homes[one] == homes[next]), Cuts::default());
            cuts.push(&Vec::from_iter(runs.map(<[usize]>::len)), 1);
            cuts
        };
        let (mut ranks, mut firsts) = (Vec::from_iter(0..homes.len()), HashMap::new());
        let by_rank = cut(&ranks);
        ranks.sort_by_cached_key(|&rank| *firsts.entry(homes[rank]).or_insert(rank));
        if ranks.is_sorted() {
            return Self::in_blocks(by_rank);
        }
        Self { cuts: cut(&ranks), by_rank, order: Order::Listed { places: inverse(&ranks), ranks } }
    }

    pub fn count(&self) -> usize {
        self.cuts.runs()
    }

    /// The ranks that share a rank's home, itself included.
    pub fn mates_of(&self, rank: usize) -> impl Iterator<Item = usize> {
        self.cuts.places(self.cuts.run_at(self.order.place_of(rank))).map(|place| self.order.rank_at(place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dealt_homes_are_those_of_the_list() {
        for (size, homes) in (1..20).flat_map(|size| (1..22).map(move |homes| (size, homes))) {
            let listed = Homes::listed(&Vec::from_iter((0..size).map(|rank| rank % homes)));
            let read = |it: &Homes, at| {
                (it.order.rank_at(at), it.order.place_of(at), it.cuts.run_at(at), it.by_rank.run_at(at))
            };
            assert!((0..size).all(|at| read(&Homes::dealt(size, homes), at) == read(&listed, at)));
        }
    }
}
