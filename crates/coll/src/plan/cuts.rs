//! A row of places, cut into runs. A pattern of lengths that repeats is kept once.

use std::ops::Range;

/// Up to so many runs, a row is a plain list, which is the quickest to read.
const LISTED: usize = 128;

#[derive(Debug, Clone)]
pub struct Cuts {
    /// Where each of the first runs starts, and where the last of those ends.
    listed: Vec<usize>,
    rest: Vec<Stretch>,
    runs: usize,
    size: usize,
}

#[derive(Debug, Clone)]
struct Stretch {
    first_place: usize,
    first_run: usize,
    /// Where each run of the pattern starts, and then the pattern's length.
    starts: Vec<usize>,
    repeats: usize,
}

impl Default for Cuts {
    fn default() -> Self {
        Self { listed: vec![0], rest: Vec::new(), runs: 0, size: 0 }
    }
}

/// Which of the runs that begin at `starts` holds `place`.
pub(super) fn run_at(starts: &[usize], place: usize) -> usize {
    starts.partition_point(|&start| start <= place) - 1
}

/// The greatest common divisor.
pub fn gcd(one: usize, other: usize) -> usize {
    if other == 0 { one } else { gcd(other, one % other) }
}

impl Cuts {
    /// Every place is a run.
    pub fn singles(size: usize) -> Self {
        let mut cuts = Self::default();
        cuts.push(&[1], size);
        cuts
    }

    /// Adds runs of these lengths, none of which is zero, so many times over.
    pub fn push(&mut self, lens: &[usize], repeats: usize) {
        let (runs, first_place, first_run) = (lens.len() * repeats, self.size, self.runs);
        let is_plain = repeats <= 1 || first_run + runs <= LISTED;
        if !is_plain || self.rest.last().is_some_and(|last| last.repeats > 1 && runs > 0) {
            self.rest.push(Stretch { first_place, first_run, starts: vec![0], repeats });
        }
        let starts = self.rest.last_mut().map_or(&mut self.listed, |last| &mut last.starts);
        let stored = if is_plain { runs } else { lens.len() };
        lens.iter().cycle().take(stored).for_each(|len| starts.push(starts[starts.len() - 1] + len));
        (self.runs, self.size) = (first_run + runs, first_place + repeats * lens.iter().sum::<usize>());
    }

    #[inline]
    pub(super) fn runs(&self) -> usize {
        self.runs
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The first place of a run, or the size for the run after the last.
    #[inline]
    pub(super) fn start(&self, run: usize) -> usize {
        self.listed.get(run).copied().unwrap_or_else(|| self.start_in_rest(run))
    }

    #[inline(never)]
    fn start_in_rest(&self, run: usize) -> usize {
        let stretch = &self.rest[self.rest.partition_point(|it| it.first_run <= run) - 1];
        let (run, each) = (run - stretch.first_run, stretch.starts.len() - 1);
        stretch.first_place + run / each * stretch.starts[each] + stretch.starts[run % each]
    }

    pub(super) fn places(&self, run: usize) -> Range<usize> {
        self.start(run)..self.start(run + 1)
    }

    pub(super) fn run_at(&self, place: usize) -> usize {
        let Some(stretch) = self.rest[..self.rest.partition_point(|it| it.first_place <= place)].last()
        else {
            return run_at(&self.listed, place);
        };
        let (place, each) = (place - stretch.first_place, stretch.starts.len() - 1);
        let period = stretch.starts[each];
        stretch.first_run + place / period * each + run_at(&stretch.starts, place % period)
    }

    /// Cuts each run into the largest subtrees of the binary tree over the row.
    pub(super) fn in_subtrees(&self) -> Self {
        let mut finer = Self::default();
        finer.push(&self.subtrees(0..self.listed.len() - 1), 1);
        for Stretch { first_run, starts, repeats, .. } in &self.rest {
            // Subtrees repeat once the pattern is back at the same offset from a power of two that no run exceeds.
            let (each, longest) = (starts.len() - 1, starts.windows(2).map(|it| it[1] - it[0]).max());
            let alignment = longest.unwrap_or(1).next_power_of_two();
            let turns = alignment / gcd(alignment, starts[each]);
            // The row's last run is cut in a way of its own.
            let whole = (repeats - 1) / turns;
            finer.push(&self.subtrees(*first_run..first_run + whole.min(1) * turns * each), whole);
            finer.push(&self.subtrees(first_run + whole * turns * each..first_run + repeats * each), 1);
        }
        finer
    }

    fn subtrees(&self, runs: Range<usize>) -> Vec<usize> {
        let mut lens = Vec::new();
        for Range { mut start, end } in runs.map(|run| self.places(run)) {
            while start < end {
                let (left, most) = (end - start, 1usize.checked_shl(start.trailing_zeros()));
                let len = if end == self.size { left } else { 1 << left.ilog2() }.min(most.unwrap_or(left));
                lens.push(len);
                start += len;
            }
        }
        lens
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn check(cuts: &Cuts, run_of: &[usize]) {
        assert_eq!((cuts.size(), cuts.runs()), (run_of.len(), run_of.last().map_or(0, |last| last + 1)));
        assert!((0..cuts.size()).all(|place| cuts.run_at(place) == run_of[place]));
        assert!((0..=cuts.runs()).all(|run| cuts.start(run) == run_of.partition_point(|&it| it < run)));
    }

    /// By the definition: halves until a subtree lies within one run.
    fn number_subtrees(run_of: &[usize], numbers: &mut Vec<usize>) {
        if run_of.first() == run_of.last() {
            numbers.resize(numbers.len() + run_of.len(), numbers.last().map_or(0, |last| last + 1));
        } else {
            let halves: [_; 2] = run_of.split_at(1 << (run_of.len() - 1).ilog2()).into();
            halves.into_iter().for_each(|half| number_subtrees(half, numbers));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]
        #[test]
        fn patterns_read_as_the_list_would(
            pushes in vec((vec(1..14usize, 1..4), prop_oneof![0..3usize, 0..150usize]), 1..5)
        ) {
            let (mut cuts, mut run_of, mut subtree_of) = (Cuts::default(), Vec::new(), Vec::new());
            pushes.iter().for_each(|(lens, repeats)| cuts.push(lens, *repeats));
            let lens = pushes.iter().flat_map(|(lens, repeats)| lens.repeat(*repeats));
            lens.enumerate().for_each(|(run, len)| run_of.resize(run_of.len() + len, run));
            number_subtrees(&run_of, &mut subtree_of);
            check(&cuts, &run_of);
            check(&cuts.in_subtrees(), &subtree_of);
        }
    }
}
