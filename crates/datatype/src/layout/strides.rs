//! A layout as an iterator of evenly spaced runs, of which a regular one has few.

use std::ops::ControlFlow::{self, Continue};

use os::Span;

use super::batched::{Batch, Batched};
use super::walk::{Visitor, step};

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

pub type Strides = Batched<Stride>;

impl Visitor for Batch<Stride> {
    #[inline]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        self.strided(address, len, 0, 1)
    }

    #[inline]
    fn strided(&mut self, address: usize, len: usize, step: isize, count: usize) -> ControlFlow<()> {
        match self.last() {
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
            _ => self.push(Stride { address, len, step, count })?,
        }
        self.bytes += len * count;
        Continue(())
    }
}
