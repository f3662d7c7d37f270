//! The value that ranks agree on. One rank's vote is a tally too.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// It names only the members of whom there is something to say, so it takes a few bytes for each departure.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    /// The bitwise OR of what the voters have given.
    pub bits: [u64; 4],
    /// The deaths that any voter knows of, and those that all have acknowledged.
    pub dead: BTreeSet<u32>,
    pub acknowledged: BTreeSet<u32>,
    /// Those that have not voted, and are not known to the rank that waited for them as dead.
    pub finalized: BTreeSet<u32>,
}

impl Tally {
    pub fn add(&mut self, vote: Self) {
        self.bits.iter_mut().zip(vote.bits).for_each(|(ours, theirs)| *ours |= theirs);
        self.dead.extend(vote.dead);
        self.finalized.extend(vote.finalized);
        self.acknowledged.retain(|member| vote.acknowledged.contains(member));
    }

    /// In rising order. Every other member has voted.
    pub fn absent(&self) -> impl Iterator<Item = u32> {
        self.dead.union(&self.finalized).copied()
    }

    pub fn is_absent(&self, member: u32) -> bool {
        self.dead.contains(&member) || self.finalized.contains(&member)
    }
}
