//! Visits the memory behind any range of packed bytes.

use std::ops::ControlFlow::{self, Continue};

use super::{Layout, Node, Part};

/// Receives memory in packed order.
pub(crate) trait Visitor {
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()>;

    /// `count` runs of `len` bytes each.
    fn strided(&mut self, address: usize, len: usize, stride: isize, count: usize) -> ControlFlow<()> {
        (0..count).try_for_each(|index| self.run(step(address, index, stride), len))
    }

    /// A run of `len` bytes at each of `places`.
    fn scattered(&mut self, base: usize, len: usize, places: &[isize]) -> ControlFlow<()> {
        places.iter().try_for_each(|&place| self.run(base.wrapping_add_signed(place), len))
    }
}

#[inline(always)]
pub(super) fn step(address: usize, index: usize, stride: isize) -> usize {
    address.wrapping_add(index.wrapping_mul(stride as usize))
}

impl Layout {
    /// Visits `len` bytes from `offset` on, of copies that lie `stride` apart from `base` on.
    pub fn walk_tiled(
        &self,
        base: usize,
        stride: isize,
        offset: usize,
        mut len: usize,
        visitor: &mut impl Visitor,
    ) -> ControlFlow<()> {
        if len == 0 {
            return Continue(());
        }
        if self.node.is_none() && stride == self.size as isize {
            return visitor.run(base.wrapping_add_signed(self.displacement).wrapping_add(offset), len);
        }
        if offset == 0 && len == self.size {
            return self.walk_whole(base, stride, 1, visitor);
        }
        let mut base = step(base, offset / self.size, stride);
        let within = offset % self.size;
        if within != 0 {
            let head = len.min(self.size - within);
            self.walk(base, within, head, visitor)?;
            len -= head;
            base = base.wrapping_add_signed(stride);
        }
        let (whole, tail) = (len / self.size, len % self.size);
        self.walk_whole(base, stride, whole, visitor)?;
        if tail != 0 {
            self.walk(step(base, whole, stride), 0, tail, visitor)?;
        }
        Continue(())
    }

    /// Visits some of one copy.
    fn walk(
        &self,
        base: usize,
        offset: usize,
        mut len: usize,
        visitor: &mut impl Visitor,
    ) -> ControlFlow<()> {
        let base = base.wrapping_add_signed(self.displacement);
        match self.node.as_deref() {
            None => visitor.run(base.wrapping_add(offset), len),
            Some(Node::Repeat { stride, item, .. }) => item.walk_tiled(base, *stride, offset, len, visitor),
            Some(Node::Scatter { places, item, .. }) => {
                let (mut places, within) = (&places[offset / item.size..], offset % item.size);
                if within != 0 {
                    let head = len.min(item.size - within);
                    item.walk(base.wrapping_add_signed(places[0]), within, head, visitor)?;
                    (places, len) = (&places[1..], len - head);
                }
                let (whole, tail) = (len / item.size, len % item.size);
                item.walk_places(base, &places[..whole], visitor)?;
                match tail {
                    0 => Continue(()),
                    _ => item.walk(base.wrapping_add_signed(places[whole]), 0, tail, visitor),
                }
            }
            Some(Node::List { parts, .. }) => {
                let first = parts.partition_point(|part| part.start <= offset) - 1;
                let mut within = offset - parts[first].start;
                for Part { layout, .. } in &parts[first..] {
                    let taken = len.min(layout.size - within);
                    match layout.node {
                        None => {
                            let address = base.wrapping_add_signed(layout.displacement);
                            visitor.run(address.wrapping_add(within), taken)?
                        }
                        Some(_) => layout.walk(base, within, taken, visitor)?,
                    }
                    (within, len) = (0, len - taken);
                    if len == 0 {
                        break;
                    }
                }
                Continue(())
            }
        }
    }

    /// Visits a whole copy at each of `places`.
    fn walk_places(&self, base: usize, places: &[isize], visitor: &mut impl Visitor) -> ControlFlow<()> {
        match self.node {
            None => visitor.scattered(base.wrapping_add_signed(self.displacement), self.size, places),
            Some(_) => {
                places.iter().try_for_each(|&at| self.walk_whole(base.wrapping_add_signed(at), 0, 1, visitor))
            }
        }
    }

    /// Visits `count` whole copies, which needs no search and no division.
    fn walk_whole(
        &self,
        base: usize,
        stride: isize,
        count: usize,
        visitor: &mut impl Visitor,
    ) -> ControlFlow<()> {
        let base = base.wrapping_add_signed(self.displacement);
        let mut copies = (0..count).map(|index| step(base, index, stride));
        match self.node.as_deref() {
            None => visitor.strided(base, self.size, stride, count),
            Some(Node::Repeat { count, stride, item, .. }) => {
                copies.try_for_each(|base| item.walk_whole(base, *stride, *count, visitor))
            }
            Some(Node::Scatter { places, item, .. }) => {
                copies.try_for_each(|base| item.walk_places(base, places, visitor))
            }
            Some(Node::List { parts, .. }) => copies.try_for_each(|base| {
                parts.iter().try_for_each(|Part { layout, .. }| match layout.node {
                    None => visitor.run(base.wrapping_add_signed(layout.displacement), layout.size),
                    Some(_) => layout.walk_whole(base, 0, 1, visitor),
                })
            }),
        }
    }
}
