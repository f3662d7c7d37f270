//! Shortens the search for the ranks that only each other could wake.
//!
//! Each question frees the suspects that have a waker outside the set, so a chain of waits would take as many
//! questions as it has ranks. Hints free whole chains at once. Any may be left out: no proof rests on them.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ranks::{Process, Ranks, Span};

/// So many hints stand for all those of a subtree that has no room for them.
const SUMMARIES: usize = 4;
/// Of one rank's wakers.
const SPANS_HINTED: usize = 8;

/// Once all that it `needs` are free, so are those that it `frees`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hint {
    needs: Span,
    frees: Vec<Span>,
}

pub fn hints_of(waiter: Process, wakers: &Ranks) -> impl Iterator<Item = Hint> {
    let ends = |span: Span| [span.start, Process { rank: span.end.rank.saturating_sub(1), ..span.end }];
    let wakers = wakers.spans().take(SPANS_HINTED).flat_map(ends).dedup().filter(move |&it| it != waiter);
    wakers.map(move |waker| Hint { needs: waker.span(), frees: vec![waiter.span()] })
}

/// Gives the suspects that the hints free.
pub fn follow(hints: &[Hint], mut suspects: Ranks) -> Ranks {
    // A hint that does not apply yet is looked at again when one suspect that it needs is freed.
    let (mut due, mut watching, mut freed) =
        ((0..hints.len()).collect_vec(), BTreeSet::new(), Ranks::default());
    while let Some(index) = due.pop() {
        let Hint { needs, frees } = &hints[index];
        if let Some(lacking) = suspects.inside(needs.clone()).next() {
            watching.insert((lacking.start, index));
            continue;
        }
        for span in frees.iter().filter(|span| !span.is_empty()) {
            suspects.remove(span.clone());
            freed.insert(span.clone());
            for watch in watching.range((span.start, 0)..(span.end, 0)).copied().collect_vec() {
                watching.remove(&watch);
                due.push(watch.1);
            }
        }
    }
    freed
}

/// The hints to pass up from a subtree, in which the ranks `kept` are still among the `suspects`.
pub fn summarise(mut hints: Vec<Hint>, suspects: &Ranks, kept: &Ranks, room: usize) -> Vec<Hint> {
    hints.retain(|hint| hint.frees.iter().any(|span| kept.inside(span.clone()).next().is_some()));
    if hints.len() <= room {
        return hints;
    }
    let outward: Ranks = hints.iter().map(|hint| hint.needs.clone()).filter(|it| !kept.covers(it)).collect();
    let spans = outward.spans().collect_vec();
    let place = |process: Process| u128::from(process.job) << 32 | u128::from(process.rank);
    let gap_before = |&index: &usize| place(spans[index].start) - place(spans[index - 1].end);
    let cuts = (1..spans.len()).k_largest_by_key(SUMMARIES - 1, gap_before).chain([0, spans.len()]);
    let summary = |(first, end): (usize, usize)| {
        let (needs, mut others) = (spans[first].start..spans[end - 1].end, suspects.clone());
        others.remove(needs.clone());
        Hint { needs, frees: follow(&hints, others).into() }
    };
    cuts.sorted().dedup().tuple_windows().map(summary).collect()
}
