//! What one rank does in each step of a reduction by doubling or by halving.

use std::ops::Range;

#[derive(Debug)]
pub(crate) struct Round {
    /// The ranks that need this side's value.
    pub to: Vec<usize>,
    /// The rank that brings the other side's value, and the ranks to pass that on to.
    pub from: usize,
    pub relay: Vec<usize>,
    pub far_is_left: bool,
}

/// One of `of` equal parts of a vector.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Part {
    pub index: usize,
    pub of: usize,
}

impl Part {
    pub fn within(self, count: usize) -> Range<usize> {
        let boundary = |index: usize| count / self.of * index + count % self.of * index / self.of;
        boundary(self.index)..boundary(self.index + 1)
    }
}

#[derive(Debug)]
pub(crate) struct Step {
    /// The parts that this rank gives up, and to whom.
    pub gives: Vec<(usize, Part)>,
    /// The part that it keeps, and who has the other operand for it.
    pub keeps: Option<(usize, Part)>,
    pub far_is_left: bool,
}

#[derive(Debug)]
pub(crate) struct Halving {
    pub steps: Vec<Step>,
    /// The rank that ends up with each part of the result.
    pub owners: Vec<usize>,
}
