//! A layout as an iterator of runs.

use std::ops::ControlFlow::{self, Break, Continue};

use os::Span;

use super::Layout;
use super::walk::Visitor;

/// How many runs one descent of the tree yields.
const BATCH: usize = 16;

/// Runs of addresses in packed order. None is empty, and those that touch are merged.
pub struct Runs {
    layout: Layout,
    base: usize,
    stride: isize,
    /// The packed bytes that have not been put in a batch.
    rest: std::ops::Range<usize>,
    batch: Batch,
    next: usize,
}

#[derive(Default)]
struct Batch {
    spans: [Span; BATCH],
    count: usize,
    bytes: usize,
}

impl Visitor for Batch {
    #[inline]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        match self.spans[..self.count].last_mut() {
            Some(last) if last.address.wrapping_add(last.len) == address => last.len += len,
            _ if self.count == BATCH => return Break(()),
            _ => {
                self.spans[self.count] = Span { address, len };
                self.count += 1;
            }
        }
        self.bytes += len;
        Continue(())
    }
}

impl Runs {
    pub(crate) fn new(layout: Layout, base: usize, stride: isize, offset: usize, len: usize) -> Self {
        let rest = if layout.size == 0 { 0..0 } else { offset..offset + len };
        Self { layout, base, stride, rest, batch: Batch::default(), next: 0 }
    }

    fn refill(&mut self) {
        (self.next, self.batch.count, self.batch.bytes) = (0, 0, 0);
        let _ =
            self.layout.walk_tiled(self.base, self.stride, self.rest.start, self.rest.len(), &mut self.batch);
        self.rest.start += self.batch.bytes;
    }
}

impl Iterator for Runs {
    type Item = Span;

    #[inline]
    fn next(&mut self) -> Option<Span> {
        if self.next == self.batch.count {
            if self.rest.is_empty() {
                return None;
            }
            self.refill();
        }
        self.next += 1;
        Some(self.batch.spans[self.next - 1])
    }
}
