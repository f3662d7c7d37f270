//! A layout as an iterator of evenly spaced runs, of which a regular one has few.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use os::Span;

use super::Layout;
use super::walk::{Visitor, step};

/// How many strides one descent of the tree yields.
const BATCH: usize = 16;

/// `count` runs of `len` bytes, each of which starts `step` after the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stride {
    pub address: usize,
    pub len: usize,
    pub step: isize,
    pub count: usize,
}

impl Stride {
    pub fn one(Span { address, len }: Span) -> Self {
        Self { address, len, step: 0, count: 1 }
    }

    pub fn bytes(&self) -> usize {
        self.len * self.count
    }

    /// Where the last run ends.
    pub fn end(&self) -> usize {
        self.run(self.count - 1).address.wrapping_add(self.len)
    }

    #[inline]
    pub fn run(&self, index: usize) -> Span {
        Span { address: step(self.address, index, self.step), len: self.len }
    }

    pub fn runs(self) -> impl Iterator<Item = Span> {
        (0..self.count).map(move |index| self.run(index))
    }

    /// Takes off the first `count` runs.
    pub fn split_off(&mut self, count: usize) -> Self {
        let first = Self { count, ..*self };
        (self.address, self.count) = (self.run(count).address, self.count - count);
        first
    }
}

/// In packed order. None is empty.
pub struct Strides {
    layout: Layout,
    base: usize,
    extent: isize,
    /// The packed bytes that have not been put in a batch.
    rest: Range<usize>,
    batch: Batch,
    next: usize,
}

#[derive(Default)]
struct Batch {
    strides: [Stride; BATCH],
    count: usize,
    bytes: usize,
}

impl Visitor for Batch {
    #[inline]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        self.strided(address, len, 0, 1)
    }

    #[inline]
    fn strided(&mut self, address: usize, len: usize, step: isize, count: usize) -> ControlFlow<()> {
        match self.strides[..self.count].last_mut() {
            _ if count == 0 => {}
            Some(last) if count == 1 && last.count == 1 && last.end() == address => last.len += len,
            Some(last) if count == 1 && last.count == 1 && last.len == len => {
                (last.step, last.count) = (address.wrapping_sub(last.address) as isize, 2)
            }
            Some(last)
                if (count == 1 || step == last.step) && last.run(last.count) == (Span { address, len }) =>
            {
                last.count += count
            }
            _ if self.count == BATCH => return Break(()),
            _ => {
                self.strides[self.count] = Stride { address, len, step, count };
                self.count += 1;
            }
        }
        self.bytes += len * count;
        Continue(())
    }
}

impl Strides {
    pub(crate) fn new(layout: Layout, base: usize, extent: isize, packed: Range<usize>) -> Self {
        let rest = if layout.size == 0 { 0..0 } else { packed };
        Self { layout, base, extent, rest, batch: Batch::default(), next: 0 }
    }
}

impl Iterator for Strides {
    type Item = Stride;

    fn next(&mut self) -> Option<Stride> {
        if self.next == self.batch.count {
            if self.rest.is_empty() {
                return None;
            }
            (self.next, self.batch.count, self.batch.bytes) = (0, 0, 0);
            let _ = self.layout.walk_tiled(
                self.base,
                self.extent,
                self.rest.start,
                self.rest.len(),
                &mut self.batch,
            );
            self.rest.start += self.batch.bytes;
        }
        self.next += 1;
        Some(self.batch.strides[self.next - 1])
    }
}
