//! What a reduction works on, and the steps that all its algorithms share.

use std::ops::Range;

use datatype::{Elements, Op};
use smallvec::{SmallVec, smallvec};

use crate::channel::TINY;
use crate::{Blocks, Channel};

/// The arguments of a reduction. In place, `input` and `output` are the same memory.
#[derive(Clone)]
pub struct Operands {
    pub input: Elements,
    pub output: Elements,
    pub op: Op,
}

/// How many elements of a reduce-scatter's result each rank gets.
#[derive(Debug, Clone)]
pub enum Shares {
    Equal(usize),
    /// Where each rank's share starts, and then the total.
    Bounded(SmallVec<[usize; 9]>),
}

impl Shares {
    /// A total that overflows counts as the largest number.
    #[inline]
    pub fn from_counts(counts: impl IntoIterator<Item = usize>) -> Self {
        let mut bounds: SmallVec<[usize; 9]> = smallvec![0];
        counts.into_iter().for_each(|count| bounds.push(bounds[bounds.len() - 1].saturating_add(count)));
        Self::Bounded(bounds)
    }

    #[inline]
    pub fn of(&self, rank: usize) -> Range<usize> {
        match self {
            Self::Equal(each) => rank * each..(rank + 1) * each,
            Self::Bounded(bounds) => bounds[rank]..bounds[rank + 1],
        }
    }

    pub(crate) fn blocks(&self, all: &Elements, size: usize) -> Blocks {
        match self {
            &Self::Equal(each) => Blocks::Regular { all: all.clone(), each },
            Self::Bounded(_) => Blocks::Listed((0..size).map(|rank| all.buffer_of(self.of(rank))).collect()),
        }
    }
}

/// `out = near ∘ far`, or the other way round.
#[inline]
pub(super) fn merge(op: &Op, near: &Elements, far: &Elements, far_is_left: bool, out: &Elements) {
    if far_is_left { op.combine(far, near, out) } else { op.combine(near, far, out) }
}

/// As `merge`, with the far operand from a rank. A long one goes to `far` only if it cannot be merged as it comes.
pub(super) async fn merge_from<C: Channel>(
    channel: &C,
    from: usize,
    (op, near, out): (&Op, &Elements, &Elements),
    far: &Elements,
    far_is_left: bool,
) {
    let Some(mut merger) = (far.size() > TINY).then(|| op.merger(near, far_is_left, out)).flatten() else {
        channel.recv(from, &far.buffer()).await;
        return merge(op, near, far, far_is_left, out);
    };
    channel.recv_through(from, &far.buffer(), &mut |offset, bytes| merger.take(offset, bytes)).await;
    let rest = merger.elements_done()..far.count();
    merge(op, &near.part(rest.clone()), &far.part(rest.clone()), far_is_left, &out.part(rest));
}

/// Makes `into` hold `value`, unless it is the same memory.
#[inline]
pub(super) fn settle<C: Channel>(channel: &C, value: &Elements, into: &Elements) {
    if !value.is_at(into) && value.count() > 0 {
        channel.copy(&value.buffer(), &into.buffer());
    }
}
