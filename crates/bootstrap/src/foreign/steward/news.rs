//! What is known of the ranks' departures. It only grows, so it may be told twice and in any order.

use std::ops::Range;

use judge::{Process, Ranks};
use node_table::State;
use serde::{Deserialize, Serialize};

const STATES: [State; 4] = [State::Finalizing, State::Finalized, State::Exited, State::Failed];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct News {
    /// For each of [`STATES`], the ranks that have come as far or further.
    reached: [Ranks; STATES.len()],
    /// Some rank's `MPI_Finalize` has seen that all others have called it too, or have ended.
    pub is_over: bool,
}

/// Sets within one job need not spell out its id.
pub fn member(rank: u32) -> Process {
    Process { job: 0, rank }
}

impl News {
    pub fn of(states: impl IntoIterator<Item = (u32, State)>) -> Self {
        let mut news = Self::default();
        for (rank, state) in states {
            let levels = news.reached.iter_mut().zip(STATES).filter(|(_, level)| *level <= state);
            levels.for_each(|(ranks, _)| ranks.insert(member(rank).span()));
        }
        news
    }

    pub fn over() -> Self {
        Self { is_over: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// For a state past [`State::Running`].
    fn reached(&self, state: State) -> &Ranks {
        &self.reached[state as usize - 1]
    }

    pub fn has_reached(&self, rank: u32, state: State) -> bool {
        self.reached(state).contains(member(rank))
    }

    pub fn have_all_finalized(&self, size: u32) -> bool {
        self.is_over || self.reached(State::Finalized).includes(&Ranks::of(0, 0..size))
    }

    pub fn gone(&self) -> impl Iterator<Item = Range<u32>> {
        self.reached(State::Exited).within(0)
    }

    pub fn add(&mut self, other: &Self) {
        self.reached.iter_mut().zip(&other.reached).for_each(|(ours, theirs)| ours.add(theirs));
        self.is_over |= other.is_over;
    }

    pub fn without(&self, known: &Self) -> Self {
        let reached = std::array::from_fn(|level| self.reached[level].without(&known.reached[level]));
        Self { reached, is_over: self.is_over && !known.is_over }
    }

    /// Each rank's furthest state, in runs.
    pub fn marks(&self, size: u32) -> Vec<(Range<u32>, State)> {
        let (mut left, mut marks) = (Ranks::of(0, 0..size), Vec::new());
        for (ranks, state) in self.reached.iter().zip(STATES).rev() {
            marks.extend(ranks.among(&left).within(0).map(|run| (run, state)));
            left = left.without(ranks);
        }
        marks
    }
}
