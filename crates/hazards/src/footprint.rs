//! The bytes that a buffer touches, in a form that is quick to compare.

use std::ops::Range;

use datatype::Stride;
use serde::{Deserialize, Serialize};

/// An irregular buffer is known by so many of its first pieces.
const MOST_COMBS: usize = 1024;

/// `count` runs of `len` bytes, which ascend by `step`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Comb {
    start: usize,
    len: usize,
    step: usize,
    count: usize,
}

impl Comb {
    fn end(&self) -> usize {
        self.start.saturating_add((self.count - 1) * self.step).saturating_add(self.len)
    }

    fn teeth(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |at| Self { start: self.start + at * self.step, count: 1, ..self })
    }

    fn meets(&self, other: &Self) -> bool {
        let (few, many) = if self.count <= other.count { (self, other) } else { (other, self) };
        if few.count > 1 && few.step != many.step {
            return few.teeth().any(|tooth| tooth.meets(many));
        }
        // Runs `i` and `j` meet if `(i - j) * step` lies strictly between these two.
        let distance = many.start as i128 - few.start as i128;
        let (low, high, step) = (distance - few.len as i128, distance + many.len as i128, many.step as i128);
        let least = (low.div_euclid(step) + 1).max(1 - many.count as i128);
        least < few.count as i128 && least * step < high
    }
}

/// In the order of their starts, and not empty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Footprint(Vec<Comb>);

/// Whether `comb` meets any of `later`, none of which starts before it.
fn meets_later(comb: &Comb, later: &[Comb]) -> bool {
    later.iter().take_while(|other| other.start < comb.end()).any(|other| comb.meets(other))
}

impl Footprint {
    /// `None` if there are no bytes.
    pub fn new(strides: impl IntoIterator<Item = Stride>) -> Option<Self> {
        let mut combs = Vec::new();
        for stride in strides.into_iter().filter(|it| it.bytes() > 0).take(MOST_COMBS) {
            let Stride { address, len, step, count } = stride;
            let start = if step < 0 { stride.run(count - 1).address } else { address };
            // Runs that coincide become two, so that no step is zero.
            let (step, count) = if step == 0 { (0, count.min(2)) } else { (step.unsigned_abs(), count) };
            let comb = Comb { start, len, step, count };
            match count {
                // Any two runs of a length make a stride, which may then span many others.
                ..=2 => combs.extend(comb.teeth().map(|tooth| Comb { step: len, ..tooth })),
                _ => combs.push(comb),
            }
        }
        combs.retain(|comb| comb.start < comb.end());
        combs.sort_unstable_by_key(|comb| comb.start);
        (!combs.is_empty()).then_some(Self(combs))
    }

    pub fn hull(&self) -> Range<usize> {
        self.0[0].start..self.0.iter().map(Comb::end).fold(0, usize::max)
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flat_map(|comb| comb.teeth()).map(|tooth| tooth.start..tooth.end())
    }

    /// Whether it may lack some of its buffer's bytes.
    pub fn is_partial(&self) -> bool {
        self.0.len() >= MOST_COMBS
    }

    /// The same bytes, counted from the start of `area`, if they all lie in it.
    pub fn within(&self, area: &Range<usize>) -> Option<Self> {
        let (hull, moved) = (self.hull(), |comb: &Comb| Comb { start: comb.start - area.start, ..*comb });
        (area.start <= hull.start && hull.end <= area.end).then(|| Self(self.0.iter().map(moved).collect()))
    }

    pub fn overlaps_itself(&self) -> bool {
        let mut combs = self.0.iter().enumerate();
        combs.any(|(at, comb)| comb.step < comb.len || meets_later(comb, &self.0[at + 1..]))
    }

    pub fn meets(&self, other: &Self) -> bool {
        let (mut one, mut other) = (&self.0[..], &other.0[..]);
        while let ([first, ..], [second, ..]) = (one, other) {
            if second.start < first.start {
                (one, other) = (other, one);
            }
            if meets_later(&one[0], other) {
                return true;
            }
            one = &one[1..];
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn strides() -> impl Strategy<Value = Vec<Stride>> {
        let stride = |(address, len, step, count)| Stride { address, len, step, count };
        prop::collection::vec((100..200usize, 1..5usize, -12..13isize, 1..7usize).prop_map(stride), 1..4)
    }

    fn bytes(strides: &[Stride]) -> BTreeSet<usize> {
        strides.iter().flat_map(|it| it.runs()).flat_map(|run| run.address..run.address + run.len).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]
        #[test]
        fn agrees_with_sets_of_bytes(one in strides(), other in strides()) {
            let [first, second] = [&one, &other].map(|it| Footprint::new(it.iter().copied()).unwrap());
            assert_eq!(first.meets(&second), !bytes(&one).is_disjoint(&bytes(&other)));
            assert_eq!(first.overlaps_itself(), bytes(&one).len() < one.iter().map(Stride::bytes).sum());
            assert_eq!(BTreeSet::from_iter(first.runs().flatten()), bytes(&one));
        }
    }
}
