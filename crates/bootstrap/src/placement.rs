//! Which host each rank is on. The usual ways to place ranks take a few words, however large the job.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Hosts are numbered in the order of their first ranks, and a host's local ranks follow world order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Placement {
    size: u32,
    hosts: u32,
    rule: Rule,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Rule {
    /// Each host has consecutive ranks.
    Blocks(Vec<Block>),
    /// The hosts get one rank each in turn.
    Dealt,
    Listed(Vec<u32>),
}

/// Consecutive hosts that have equally many consecutive ranks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Block {
    pub ranks: Range<u32>,
    pub first_host: u32,
    pub each: u32,
}

impl Block {
    pub fn host_of(&self, rank: u32) -> u32 {
        self.first_host + (rank - self.ranks.start) / self.each
    }

    pub fn ranks_on(&self, host: u32) -> Range<u32> {
        let first = self.ranks.start + (host - self.first_host) * self.each;
        first..first + self.each
    }
}

/// From each rank's host.
impl FromIterator<u32> for Placement {
    fn from_iter<I: IntoIterator<Item = u32>>(host_of: I) -> Self {
        let host_of = Vec::from_iter(host_of);
        let (size, hosts) = (host_of.len() as u32, host_of.iter().max().map_or(0, |last| last + 1));
        let rule = if host_of.is_sorted() {
            let mut blocks: Vec<Block> = Vec::new();
            for run in host_of.chunk_by(|one, next| one == next) {
                let (start, each) = (blocks.last().map_or(0, |last| last.ranks.end), run.len() as u32);
                match blocks.last_mut().filter(|last| last.each == each) {
                    Some(last) => last.ranks.end += each,
                    None => blocks.push(Block { ranks: start..start + each, first_host: run[0], each }),
                }
            }
            Rule::Blocks(blocks)
        } else if (0..).zip(&host_of).all(|(rank, &host)| host == rank % hosts) {
            Rule::Dealt
        } else {
            Rule::Listed(host_of)
        };
        Self { size, hosts, rule }
    }
}

impl Placement {
    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// How many hosts there are.
    pub fn hosts(&self) -> u32 {
        self.hosts
    }

    pub fn is_dealt(&self) -> bool {
        matches!(self.rule, Rule::Dealt)
    }

    /// The block that holds a rank, if each host has consecutive ranks.
    pub fn block_of(&self, rank: u32) -> Option<&Block> {
        let Rule::Blocks(blocks) = &self.rule else { return None };
        blocks.get(blocks.partition_point(|block| block.ranks.end <= rank))
    }

    pub fn host_of(&self, rank: u32) -> u32 {
        match &self.rule {
            Rule::Blocks(_) => self.block_of(rank).expect("the rank is in the job").host_of(rank),
            Rule::Dealt => rank % self.hosts,
            Rule::Listed(host_of) => host_of[rank as usize],
        }
    }

    /// Each rank's host.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        (0..self.size).map(|rank| self.host_of(rank))
    }

    pub fn ranks_on(&self, host: u32) -> Vec<u32> {
        match &self.rule {
            Rule::Blocks(blocks) => {
                blocks[blocks.partition_point(|block| block.first_host <= host) - 1].ranks_on(host).collect()
            }
            Rule::Dealt => (host..self.size).step_by(self.hosts as usize).collect(),
            Rule::Listed(host_of) => (0..self.size).filter(|&rank| host_of[rank as usize] == host).collect(),
        }
    }

    /// The ranks of a rank's host, itself included.
    pub fn neighbours_of(&self, rank: u32) -> Vec<u32> {
        self.ranks_on(self.host_of(rank))
    }

    /// A rank's number among those of its host.
    pub fn local_rank_of(&self, rank: u32) -> usize {
        self.neighbours_of(rank).partition_point(|&other| other < rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_gives_back_the_list() {
        let lists: [&[u32]; 5] =
            [&[0], &[0, 0, 1, 1, 2, 3, 4, 4, 4], &[0, 1, 2, 0, 1], &[0, 1, 2], &[0, 0, 1, 1, 0, 2, 1]];
        for list in lists {
            let placement: Placement = list.iter().copied().collect();
            assert_eq!(Vec::from_iter(placement.iter()), list);
            for (rank, &host) in (0..).zip(list) {
                let ranks: Vec<u32> = (0..).zip(list).filter(|it| *it.1 == host).map(|it| it.0).collect();
                assert_eq!(placement.ranks_on(host), ranks);
                assert_eq!(ranks[placement.local_rank_of(rank)], rank);
            }
        }
    }
}
