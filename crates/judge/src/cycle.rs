//! Finds ranks that each wait for the next, and the last for the first.

use std::iter::successors;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ranks::{Process, Ranks, Span};

/// Of each kind. A cycle that needs later ones is not shown.
const RUNS_KEPT: usize = 64;

/// One waker for each rank. Neighbours share an entry if that is the same process, or as far ahead of each.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Successors {
    same: Vec<(Span, Process)>,
    ahead: Vec<(Span, u32)>,
}

impl Successors {
    pub fn add(&mut self, waiter: Process, wakers: &Ranks, among: &Ranks) {
        let first_two = |span: Span| {
            (span.start.rank..span.end.rank).take(2).map(move |rank| Process { rank, ..span.start })
        };
        let candidates = wakers.spans().flat_map(|span| among.inside(span)).flat_map(first_two);
        if let Some(next) = candidates.take(2).min_by_key(|&it| it == waiter) {
            self.same.push((waiter.span(), next));
            let ahead = (waiter.span(), next.rank.wrapping_sub(waiter.rank));
            self.ahead.extend((next.job == waiter.job).then_some(ahead));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.same.extend(other.same);
        self.ahead.extend(other.ahead);
        self.trim();
    }

    pub fn trim(&mut self) {
        fn join<T: Eq>(runs: &mut Vec<(Span, T)>) {
            runs.sort_unstable_by_key(|(span, _)| span.start);
            let joined =
                runs.drain(..).coalesce(|one, next| match one.0.end == next.0.start && one.1 == next.1 {
                    true => Ok((one.0.start..next.0.end, one.1)),
                    false => Err((one, next)),
                });
            *runs = joined.take(RUNS_KEPT).collect();
        }
        join(&mut self.same);
        join(&mut self.ahead);
    }

    /// The runs must be trimmed, and so in order.
    fn after(&self, waiter: Process) -> Option<Process> {
        fn find<T: Copy>(runs: &[(Span, T)], waiter: Process) -> Option<T> {
            let (span, value) = runs.get(runs.partition_point(|(span, _)| span.end <= waiter))?;
            span.contains(&waiter).then_some(*value)
        }
        let by_offset = |ahead| Process { rank: waiter.rank.wrapping_add(ahead), ..waiter };
        find(&self.same, waiter).or_else(|| find(&self.ahead, waiter).map(by_offset))
    }

    /// The cycle that `first` leads to, with its first member at its end too. This is Floyd's method.
    pub fn cycle(&self, first: Process) -> Option<impl Iterator<Item = Process>> {
        let path = move |from| successors(Some(from), move |&it| self.after(it));
        let (met, _) = path(first).zip(path(first).step_by(2)).skip(1).find(|(slow, fast)| slow == fast)?;
        let (entry, _) = path(first).zip(path(met)).find(|(one, other)| one == other)?;
        Some([entry].into_iter().chain(path(entry).skip(1).take_while(move |&it| it != entry)).chain([entry]))
    }
}
