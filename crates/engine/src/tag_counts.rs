//! How many partitioned requests a communicator has made, for each direction, peer and tag.

use std::collections::BTreeMap;

/// Whether the request sends, and the other rank.
type Route = (bool, u32);

/// An entry holds for the tags from its own up to the next entry's. So a program that takes a new tag for
/// each request needs no more memory as it goes.
#[derive(Default)]
pub(crate) struct TagCounts(BTreeMap<(Route, u32), u64>);

impl TagCounts {
    /// Counts one more, and gives the count before. The tag must be valid.
    pub fn count(&mut self, route: Route, tag: u32) -> u64 {
        let at = |tag| self.0.range(..=(route, tag)).next_back().map_or(0, |(_, &count)| count);
        let (below, own, above) = (tag.checked_sub(1).map_or(0, at), at(tag), at(tag + 1));
        for (tag, previous, count) in [(tag, below, own + 1), (tag + 1, own + 1, above)] {
            if count == previous {
                self.0.remove(&(route, tag));
            } else {
                self.0.insert((route, tag), count);
            }
        }
        own
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn it_counts_as_a_plain_map_does(requests in prop::collection::vec((any::<bool>(), 0..2u32, 0..6u32), 0..100)) {
            let (mut counts, mut plain) = (TagCounts::default(), BTreeMap::new());
            for (sends, rank, tag) in requests {
                let expected = *plain.entry((sends, rank, tag)).and_modify(|count| *count += 1).or_insert(0);
                prop_assert_eq!(counts.count((sends, rank), tag), expected);
            }
        }
    }
}
