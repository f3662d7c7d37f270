//! A walk of a layout as an iterator, which descends the tree once for several items.

use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use super::Layout;
use super::walk::Visitor;

const BATCH: usize = 16;

/// Items in packed order. None is empty.
pub struct Batched<T> {
    layout: Layout,
    base: usize,
    extent: isize,
    /// The packed bytes that have not been put in a batch.
    rest: Range<usize>,
    batch: Batch<T>,
    next: usize,
}

#[derive(Default)]
pub(super) struct Batch<T> {
    items: [T; BATCH],
    count: usize,
    pub bytes: usize,
}

impl<T> Batch<T> {
    pub fn last(&mut self) -> Option<&mut T> {
        self.items[..self.count].last_mut()
    }

    /// Ends the descent if the batch is full.
    pub fn push(&mut self, item: T) -> ControlFlow<()> {
        let Some(place) = self.items.get_mut(self.count) else { return Break(()) };
        (*place, self.count) = (item, self.count + 1);
        Continue(())
    }
}

impl<T: Default> Batched<T> {
    pub(crate) fn new(layout: Layout, base: usize, extent: isize, packed: Range<usize>) -> Self {
        let rest = if layout.size == 0 { 0..0 } else { packed };
        Self { layout, base, extent, rest, batch: Batch::default(), next: 0 }
    }
}

impl<T: Copy> Iterator for Batched<T>
where
    Batch<T>: Visitor,
{
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let Self { layout, rest, batch, next, .. } = self;
        if *next == batch.count {
            if rest.start >= rest.end {
                return None;
            }
            (*next, batch.count, batch.bytes) = (0, 0, 0);
            let _ = layout.walk_tiled(self.base, self.extent, rest.start, rest.len(), batch);
            rest.start += batch.bytes;
        }
        *next += 1;
        Some(batch.items[*next - 1])
    }
}
