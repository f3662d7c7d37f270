//! The value that ranks agree on. One rank's vote is a tally too.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use datatype::Scratch;
use serde::{Deserialize, Serialize};

/// It names only the members of whom there is something to say, so a plain agreement sends a few bytes.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    /// For each group, the bits that the flag of some voter lacks.
    pub cleared: [u32; 2],
    /// Each voter's, for a shrunken communicator.
    pub contexts: BTreeMap<u32, [u32; 2]>,
    /// The deaths that any voter knows of, and those that all have acknowledged.
    pub dead: BTreeSet<u32>,
    pub acknowledged: BTreeSet<u32>,
    /// Those that have not voted, and are not known to the chair as dead.
    pub finalized: BTreeSet<u32>,
}

impl Tally {
    pub fn add(&mut self, vote: Self) {
        self.cleared = [0, 1].map(|side| self.cleared[side] | vote.cleared[side]);
        self.contexts.extend(vote.contexts);
        self.dead.extend(vote.dead);
        self.acknowledged.retain(|member| vote.acknowledged.contains(member));
    }

    pub fn survivors(&self) -> impl Iterator<Item = (u32, [u32; 2])> {
        self.contexts.iter().filter(|it| !self.dead.contains(it.0)).map(|(&member, &ids)| (member, ids))
    }

    /// There are six numbers and at most six more for each member, of up to five bytes each.
    pub fn most_bytes(members: u32) -> usize {
        30 * (1 + members as usize)
    }

    pub fn encode(&self) -> Arc<Scratch> {
        let bytes = postcard::to_allocvec(self).expect("numbers can be encoded");
        let scratch = Scratch::bytes(bytes.len());
        scratch.buffer().unpack(0, &bytes);
        scratch.into()
    }
}
