//! Lists of small runs within one aggregator's part of the file.

use std::ops::Range;

/// `[offset, len, stride, count]`: evenly spaced runs. A regular view needs few of them.
type Pattern = [u32; 4];

/// Ascending runs.
#[derive(Default)]
pub(crate) struct Pieces {
    patterns: Vec<Pattern>,
    pub len: usize,
}

impl Pieces {
    pub fn push(&mut self, at: usize, bytes: usize) {
        self.len += bytes;
        let (at, bytes) = (at as u32, bytes as u32);
        match self.patterns.last_mut() {
            Some([offset, len, stride, count @ 1]) if *len == bytes => (*stride, *count) = (at - *offset, 2),
            Some([offset, len, stride, count]) if *len == bytes && *offset + *stride * *count == at => {
                *count += 1
            }
            _ => self.patterns.push([at, bytes, 0, 1]),
        }
    }

    pub fn encoded(&self) -> &[u8] {
        bytemuck::cast_slice(&self.patterns)
    }
}

fn patterns(encoded: &[u8]) -> impl DoubleEndedIterator<Item = [usize; 4]> {
    let patterns = encoded.chunks_exact(size_of::<Pattern>()).map(bytemuck::pod_read_unaligned::<Pattern>);
    patterns.map(|pattern| pattern.map(|number| number as usize))
}

/// The runs of an encoded list.
pub(crate) fn runs(encoded: &[u8]) -> impl DoubleEndedIterator<Item = Range<usize>> {
    patterns(encoded).flat_map(|[offset, len, stride, count]| {
        (0..count).map(move |index| offset + index * stride..offset + index * stride + len)
    })
}

/// The range that some encoded lists cover between them.
pub(crate) fn hull<'a>(lists: impl Iterator<Item = &'a [u8]>) -> Range<usize> {
    let each = lists.filter_map(|list| Some(runs(list).next()?.start..runs(list).next_back()?.end));
    each.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Which bytes of a range have been given, one bit for each.
pub(crate) struct Coverage(Vec<u64>);

impl Coverage {
    pub fn new(len: usize) -> Self {
        // The spare bit ends the last run.
        Self(vec![0; len / 64 + 1])
    }

    pub fn mark(&mut self, run: Range<usize>) {
        let (first, last) = (run.start / 64, run.end / 64);
        let (head, tail) = (!0 << (run.start % 64), !(!0 << (run.end % 64)));
        if first == last {
            self.0[first] |= head & tail;
        } else {
            self.0[first] |= head;
            self.0[first + 1..last].fill(!0);
            self.0[last] |= tail;
        }
    }

    /// The first bit from `from` on that differs from those of `skipped`.
    fn next(&self, from: usize, skipped: u64) -> Option<usize> {
        let mut words = self.0.iter().enumerate().skip(from / 64);
        words.find_map(|(index, word)| {
            let bits = (word ^ skipped) & if index == from / 64 { !0 << (from % 64) } else { !0 };
            (bits != 0).then(|| index * 64 + bits.trailing_zeros() as usize)
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        let after = |from| self.next(from, 0).and_then(|start| Some(start..self.next(start, !0)?));
        std::iter::successors(after(0), move |run| after(run.end))
    }
}
