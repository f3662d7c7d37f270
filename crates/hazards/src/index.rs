//! Ranges that may overlap, searched in logarithmic time.

use std::collections::BTreeMap;
use std::ops::Range;

/// By start and number: the end, and the value.
type Class<T> = BTreeMap<(usize, u64), (usize, T)>;

/// Ranges whose lengths have as many bits lie together, so each that meets an address starts close before it.
pub struct Index<T> {
    classes: BTreeMap<u32, Class<T>>,
}

impl<T> Index<T> {
    pub const fn new() -> Self {
        Self { classes: BTreeMap::new() }
    }

    /// The range is not empty, and no other has its number.
    pub fn insert(&mut self, range: &Range<usize>, number: u64, value: T) {
        self.classes
            .entry(range.len().ilog2())
            .or_default()
            .insert((range.start, number), (range.end, value));
    }

    pub fn remove(&mut self, range: &Range<usize>, number: u64) {
        self.classes.get_mut(&range.len().ilog2()).map(|class| class.remove(&(range.start, number)));
    }

    /// Of equal ranges, the one with the highest number comes first.
    pub fn meeting(&self, &Range { start, end }: &Range<usize>) -> impl Iterator<Item = &T> {
        self.classes.iter().flat_map(move |(bits, class)| {
            let near = class.range((start.saturating_sub(usize::MAX >> (63 - bits)), 0)..(end, 0));
            near.rev().filter(move |(_, (end, _))| start < *end).map(|(_, (_, value))| value)
        })
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn finds_what_a_scan_finds(ranges in proptest::collection::vec((0..200usize, 1..70usize), 1..40)) {
        let ranges: Vec<_> = ranges.into_iter().map(|(start, len)| start..start + len).collect();
        let mut index = Index::new();
        (0..).zip(&ranges).for_each(|(number, range)| index.insert(range, number, number as usize));
        index.remove(&ranges[0], 0);
        let mut found: Vec<_> = index.meeting(&ranges[0]).copied().collect();
        found.sort_unstable();
        let meets = |&at: &usize| ranges[at].start < ranges[0].end && ranges[0].start < ranges[at].end;
        assert_eq!(found, Vec::from_iter((1..ranges.len()).filter(meets)));
    }
}
