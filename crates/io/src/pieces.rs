//! Ascending runs of a file, in evenly spaced groups: cutting them at an offset, and finding what they cover.

use std::ops::Range;

use datatype::{Buffer, Stride};
use os::Span;

/// Gives out ascending strides up to any offset, cutting them where it must.
pub(crate) struct Cutter<I> {
    /// What is left of a run that has been cut, and then of its stride. Either may have no runs.
    front: [Stride; 2],
    rest: I,
}

impl<I: Iterator<Item = Stride>> Cutter<I> {
    pub fn new(strides: I) -> Self {
        Self { front: Default::default(), rest: strides }
    }

    pub fn peek(&mut self) -> Option<&mut Stride> {
        if self.front.iter().all(|stride| stride.count == 0) {
            self.front[1] = self.rest.next()?;
        }
        self.front.iter_mut().find(|stride| stride.count > 0)
    }

    pub fn next_before(&mut self, end: usize) -> Option<Stride> {
        let stride = self.peek().filter(|stride| stride.address < end)?;
        if let Some(room) = (end - stride.address).checked_sub(stride.len) {
            let whole = (room / stride.step.max(1) as usize + 1).min(stride.count);
            return Some(stride.split_off(whole));
        }
        let Stride { address, len, .. } = stride.split_off(1);
        self.front[0] = Stride::one(Span { address: end, len: len - (end - address) });
        Some(Stride::one(Span { address, len: end - address }))
    }
}

/// The part of ascending strides that lies before `end`.
pub(crate) fn before(strides: impl Iterator<Item = Stride>, end: usize) -> impl Iterator<Item = Stride> {
    let mut cutter = Cutter::new(strides);
    std::iter::from_fn(move || cutter.next_before(end))
}

/// Runs of `image`, which are given by their offsets, as one buffer.
///
/// # Safety
/// They lie within the image, which is not otherwise used while the buffer is.
pub(crate) unsafe fn within(image: *mut u8, strides: impl Iterator<Item = Stride>) -> Buffer {
    let base = image.expose_provenance();
    // SAFETY: passed on to the caller.
    unsafe { Buffer::from_strides(strides.map(|stride| Stride { address: base + stride.address, ..stride })) }
}

/// A stride within one aggregator's part, as it is sent: offset, length, step and count.
pub(crate) type Piece = [u32; 4];

pub(crate) fn encode(Stride { address, len, step, count }: Stride, origin: usize) -> Piece {
    [address - origin, len, if count > 1 { step as usize } else { 0 }, count].map(|number| number as u32)
}

/// Their addresses are offsets within the part.
pub(crate) fn decode(pieces: &[Piece]) -> impl Iterator<Item = Stride> + Clone {
    let numbers = pieces.iter().map(|piece| piece.map(|number| number as usize));
    numbers.map(|[address, len, step, count]| Stride { address, len, step: step as isize, count })
}

/// The range that some lists cover between them.
pub(crate) fn hull(lists: &[Vec<Piece>]) -> Range<usize> {
    let each = lists.iter().filter_map(|list| Some(decode(list).next()?.address..decode(list).last()?.end()));
    each.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Which bytes of a part have been given.
pub(crate) struct Coverage {
    /// A bit for each grain, which is the largest power of two at whose multiples all runs start and end.
    bits: Vec<u64>,
    grain: u32,
}

impl Coverage {
    pub fn of(lists: &[Vec<Piece>]) -> Self {
        let all =
            lists.iter().flatten().fold(1 << 31, |bits, [offset, len, step, _]| bits | offset | len | step);
        let grain = all.trailing_zeros();
        // The spare bit ends the last run.
        let mut coverage = Self { bits: vec![0; (hull(lists).end >> grain) / 64 + 1], grain };
        for stride in lists.iter().flat_map(|list| decode(list)) {
            let [first, len, step] = [stride.address, stride.len, stride.step as usize].map(|it| it >> grain);
            (0..stride.count).map(|index| first + index * step).for_each(|at| coverage.mark(at..at + len));
        }
        coverage
    }

    #[inline]
    fn mark(&mut self, run: Range<usize>) {
        let (first, last) = (run.start / 64, run.end / 64);
        let (head, tail) = (!0 << (run.start % 64), !(!0 << (run.end % 64)));
        if first == last {
            self.bits[first] |= head & tail;
        } else {
            self.bits[first] |= head;
            self.bits[first + 1..last].fill(!0);
            self.bits[last] |= tail;
        }
    }

    /// The first bit from `from` on that differs from those of `skipped`.
    fn next(&self, from: usize, skipped: u64) -> Option<usize> {
        let mut words = self.bits.iter().enumerate().skip(from / 64);
        words.find_map(|(index, word)| {
            let bits = (word ^ skipped) & if index == from / 64 { !0 << (from % 64) } else { !0 };
            (bits != 0).then(|| index * 64 + bits.trailing_zeros() as usize)
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let after = |from| self.next(from, 0).and_then(|start| Some(start..self.next(start, !0)?));
        let grains = std::iter::successors(after(0), move |run| after(run.end));
        grains.map(|run| run.start << self.grain..run.end << self.grain)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn ascending() -> impl Strategy<Value = Vec<Stride>> {
        (0..4u32, prop::collection::vec((0..9usize, 1..70usize, 0..70usize, 1..6usize), 0..5)).prop_map(
            |(shift, all)| {
                let mut end = 0;
                let place = |(skip, len, gap, count): (usize, usize, usize, usize)| {
                    let stride = Stride {
                        address: end + (skip << shift),
                        len: len << shift,
                        step: ((len + gap) << shift) as isize,
                        count,
                    };
                    end = stride.end();
                    stride
                };
                all.into_iter().map(place).collect()
            },
        )
    }

    fn bytes(strides: impl IntoIterator<Item = Stride>) -> Vec<usize> {
        strides
            .into_iter()
            .flat_map(Stride::runs)
            .flat_map(|run| run.address..run.address + run.len)
            .collect()
    }

    proptest! {
        #[test]
        fn cuts_give_each_byte_once_and_in_its_part(strides in ascending(), part in 1..300usize) {
            let (mut cutter, all) = (Cutter::new(strides.iter().copied()), bytes(strides.clone()));
            for origin in (0..=all.last().copied().unwrap_or(0)).step_by(part) {
                let pieces = std::iter::from_fn(|| cutter.next_before(origin + part)).map(|it| encode(it, origin));
                let inside = &all[all.partition_point(|&at| at < origin)..all.partition_point(|&at| at < origin + part)];
                prop_assert!(bytes(decode(&Vec::from_iter(pieces))).into_iter().eq(inside.iter().map(|at| at - origin)));
            }
            prop_assert!(cutter.peek().is_none());
        }

        #[test]
        fn coverage_has_the_given_bytes_and_no_other(lists in prop::collection::vec(ascending(), 0..4)) {
            let encoded: Vec<Vec<_>> = lists.iter().map(|list| list.iter().map(|&it| encode(it, 0)).collect()).collect();
            let given = BTreeSet::from_iter(bytes(lists.concat()));
            prop_assert!(Coverage::of(&encoded).runs().flatten().eq(given));
        }
    }
}
