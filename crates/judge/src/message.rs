//! What goes down the tree, and what comes up.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::census::Census;
use crate::cycle::Successors;
use crate::lines::Lines;
use crate::ranks::Ranks;
use crate::sieve::Hint;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// The asker's own count, which the answer repeats.
    pub(crate) number: u32,
    /// The same for all questions that lead to one verdict.
    pub(crate) trial: u64,
    /// After this the answer is given without the hosts that are silent.
    pub(crate) within: Duration,
    pub(crate) ranks: Ranks,
    pub(crate) ask: Ask,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Ask {
    /// Which of the ranks fit the charge, and could be woken by none but the others? An answer has room for so
    /// many hints.
    Sift { charge: Charge, room: u32 },
    /// Has the ranks look for work once more, and report again.
    Confirm,
    /// Has the ranks find their source lines, for up to so long. Which have?
    Locate(Duration),
    /// What do the ranks wait for? For a status, also: where are all processes?
    Describe { is_warning: bool, is_status: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Charge {
    /// By its last report, though it may have gone on since.
    Rumoured,
    Proven,
    /// It has waited long, but could still act by itself.
    Suspected,
    /// The user wants only a warning.
    Tolerated,
    /// Only a revocation could end its wait.
    Revocable,
    /// It waits, however briefly, and so do all that could revoke its communicator.
    Imminent,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply(pub(crate) Word);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Word {
    /// A rank has reported something new. It is said once between two trials.
    Stirred,
    Answer(u32, Box<Tally>),
}

/// A subtree's answer.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub kept: Ranks,
    pub freed: Ranks,
    pub hints: Vec<Hint>,
    /// The frames that the kept have sent to the ranks in question, less those received from them.
    pub in_flight: u32,
    /// Whether any of the kept has not been warned of, and whether any has waited long.
    pub is_news: bool,
    pub is_old: bool,
    /// For each job, the fewest ranks that one of the kept knows to remain.
    pub remaining: BTreeMap<u64, u32>,
    pub has_other_threads: bool,
    pub has_tests: bool,
    pub lines: Lines,
    pub successors: Successors,
    pub census: Census,
}

impl Tally {
    pub fn note_remaining(&mut self, job: u64, count: u32) {
        self.remaining.entry(job).and_modify(|least| *least = count.min(*least)).or_insert(count);
    }

    pub fn merge(&mut self, other: Self) {
        self.kept.add(&other.kept);
        self.freed.add(&other.freed);
        self.hints.extend(other.hints);
        self.in_flight = self.in_flight.wrapping_add(other.in_flight);
        self.is_news |= other.is_news;
        self.is_old |= other.is_old;
        other.remaining.into_iter().for_each(|(job, count)| self.note_remaining(job, count));
        self.has_other_threads |= other.has_other_threads;
        self.has_tests |= other.has_tests;
        self.census.merge(other.census);
        self.lines.merge(other.lines);
        self.successors.merge(other.successors);
    }
}
