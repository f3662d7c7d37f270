//! Sets of processes, which take room for each run of neighbours and not for each member.

use std::ops::Range;

use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Process {
    pub job: u64,
    pub rank: u32,
}

pub type Span = Range<Process>;

impl Process {
    pub fn span(self) -> Span {
        self..Self { rank: self.rank + 1, ..self }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Span>", into = "Vec<Span>")]
pub struct Ranks(RangeSet<Process>);

impl Ranks {
    pub fn all() -> Self {
        Self::from_iter([Process::default()..Process { job: u64::MAX, rank: u32::MAX }])
    }

    pub fn of(job: u64, ranks: Range<u32>) -> Self {
        Self::from_iter([Process { job, rank: ranks.start }..Process { job, rank: ranks.end }])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.0.iter().cloned()
    }

    pub fn span_count(&self) -> usize {
        self.0.len()
    }

    /// The runs of one job's ranks.
    pub fn within(&self, job: u64) -> impl Iterator<Item = Range<u32>> {
        let whole = Process { job, rank: 0 }..Process { job, rank: u32::MAX };
        self.inside(whole).map(|span| span.start.rank..span.end.rank)
    }

    /// The parts of a span that are in the set.
    pub(crate) fn inside(&self, span: Span) -> impl Iterator<Item = Span> {
        self.0.overlapping(span.clone()).map(move |it| it.start.max(span.start)..it.end.min(span.end))
    }

    pub fn count(&self) -> usize {
        self.spans().map(|span| (span.start.rank..span.end.rank).len()).sum()
    }

    pub fn first(&self) -> Option<Process> {
        self.0.first().map(|span| span.start)
    }

    pub fn contains(&self, process: Process) -> bool {
        self.0.contains(&process)
    }

    pub(crate) fn covers(&self, span: &Span) -> bool {
        self.0.get(&span.start).is_some_and(|found| found.end >= span.end)
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|span| self.covers(span))
    }

    pub fn insert(&mut self, span: Span) {
        (!span.is_empty()).then(|| self.0.insert(span));
    }

    pub fn remove(&mut self, span: Span) {
        (!span.is_empty()).then(|| self.0.remove(span));
    }

    pub fn add(&mut self, other: &Self) {
        other.spans().for_each(|span| self.0.insert(span));
    }

    pub fn without(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|span| other.0.gaps(span)).collect()
    }

    pub fn among(&self, other: &Self) -> Self {
        self.spans().flat_map(|span| other.inside(span)).collect()
    }
}

impl FromIterator<Span> for Ranks {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        Self(spans.into_iter().filter(|span| !span.is_empty()).collect())
    }
}

impl From<Vec<Span>> for Ranks {
    fn from(spans: Vec<Span>) -> Self {
        spans.into_iter().collect()
    }
}

impl From<Ranks> for Vec<Span> {
    fn from(ranks: Ranks) -> Self {
        ranks.spans().collect()
    }
}
