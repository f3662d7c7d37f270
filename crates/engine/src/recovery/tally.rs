//! What ranks bring to an agreement, and the value that they agree on.

use node_table::State;

#[derive(Clone, Copy)]
pub struct Ballot {
    pub flag: u32,
    /// For a shrunken communicator: the rank's new context, and that of its own side.
    pub contexts: [u32; 2],
}

/// A ballot, with the deaths that its rank knows of.
pub struct Vote {
    pub ballot: Ballot,
    /// Members, each with whether its death is acknowledged.
    pub dead: Vec<(usize, bool)>,
}

impl Vote {
    pub fn most_words(size: usize) -> usize {
        3 + size
    }

    pub fn encode(&self) -> Vec<u32> {
        let dead =
            self.dead.iter().map(|&(member, acknowledged)| 2 * member as u32 + u32::from(acknowledged));
        [self.ballot.flag].into_iter().chain(self.ballot.contexts).chain(dead).collect()
    }

    pub fn decode(words: &[u32]) -> Option<Self> {
        let (&[flag, own, local], dead) = words.split_first_chunk()?;
        let dead = dead.iter().map(|word| (*word as usize / 2, word % 2 == 1)).collect();
        Some(Self { ballot: Ballot { flag, contexts: [own, local] }, dead })
    }
}

const PRESENT: u32 = 0;
const FINALIZED: u32 = 1;
const DEAD: u32 = 2;
/// Dead, and every rank that voted has acknowledged it.
const EXCUSED: u32 = 3;

pub struct Tally {
    /// For each side.
    pub flags: [u32; 2],
    /// These two are by member.
    fates: Vec<u32>,
    pub contexts: Vec<[u32; 2]>,
}

impl Tally {
    /// Each member has its side and its vote, or else what became of it.
    pub fn count(votes: &[(usize, Result<Vote, State>)]) -> Self {
        let absence = |state| if state == State::Failed { DEAD } else { FINALIZED };
        let mut tally = Self {
            flags: [u32::MAX; 2],
            fates: votes
                .iter()
                .map(|(_, vote)| vote.as_ref().map_or_else(|&it| absence(it), |_| PRESENT))
                .collect(),
            contexts: votes
                .iter()
                .map(|(_, vote)| vote.as_ref().map_or([0; 2], |it| it.ballot.contexts))
                .collect(),
        };
        let (mut voters, mut acknowledgements) = (0, vec![0; votes.len()]);
        for (side, vote) in votes.iter().filter_map(|(side, vote)| Some((*side, vote.as_ref().ok()?))) {
            voters += 1;
            tally.flags[side] &= vote.ballot.flag;
            for &(member, acknowledged) in &vote.dead {
                tally.fates[member] = DEAD;
                acknowledgements[member] += usize::from(acknowledged);
            }
        }
        for (fate, _) in tally.fates.iter_mut().zip(acknowledgements).filter(|it| it.1 == voters) {
            *fate = EXCUSED;
        }
        tally
    }

    pub fn is_present(&self, member: usize) -> bool {
        self.fates[member] == PRESENT
    }

    pub fn is_dead(&self, member: usize) -> bool {
        self.fates[member] >= DEAD
    }

    /// A member whose absence is an error: a death before a finalization.
    pub fn unexcused(&self) -> Option<(usize, State)> {
        let first = |fate, state| self.fates.iter().position(|&it| it == fate).map(|member| (member, state));
        first(DEAD, State::Failed).or_else(|| first(FINALIZED, State::Finalized))
    }

    pub fn most_words(size: usize) -> usize {
        2 + 3 * size
    }

    /// The members at the end that have nothing to say are left out, so a plain agreement sends two words.
    pub fn encode(&self) -> Vec<u32> {
        let members =
            self.fates.iter().zip(&self.contexts).flat_map(|(&fate, &[own, local])| [fate, own, local]);
        let mut words: Vec<_> = self.flags.into_iter().chain(members).collect();
        while words.len() > 2 && words.last() == Some(&0) {
            words.pop();
        }
        words
    }

    pub fn decode(mut words: Vec<u32>, size: usize) -> Self {
        words.resize(Self::most_words(size), 0);
        let entries = words[2..].chunks(3);
        Self {
            flags: [words[0], words[1]],
            fates: entries.clone().map(|entry| entry[0]).collect(),
            contexts: entries.map(|entry| [entry[1], entry[2]]).collect(),
        }
    }
}
