//! A layout as an iterator of runs.

use std::ops::ControlFlow::{self, Continue};

use os::Span;

use super::batched::{Batch, Batched};
use super::walk::Visitor;

/// Runs that touch are merged.
pub type Runs = Batched<Span>;

impl Visitor for Batch<Span> {
    #[inline]
    fn run(&mut self, address: usize, len: usize) -> ControlFlow<()> {
        match self.last() {
            Some(last) if last.address.wrapping_add(last.len) == address => last.len += len,
            _ => self.push(Span { address, len })?,
        }
        self.bytes += len;
        Continue(())
    }
}
