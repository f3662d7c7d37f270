//! A buffer that has a block for each peer.

use datatype::{Buffer, Elements};

#[derive(Clone)]
pub enum Blocks {
    /// Blocks of `each` elements, end to end. All ranks know that every block of the operation is as long.
    Regular { all: Elements, each: usize },
    /// The blocks of a `v` or `w` form.
    Listed(Vec<Buffer>),
}

impl Blocks {
    #[inline(always)]
    pub fn get(&self, peer: usize) -> Buffer {
        match self {
            Self::Regular { all, each } => all.buffer_of(peer * each..(peer + 1) * each),
            Self::Listed(blocks) => blocks[peer].clone(),
        }
    }

    /// The bytes in the longest block.
    #[inline]
    pub(crate) fn longest(&self) -> usize {
        match self {
            Self::Regular { all, each } => each * all.datatype().size(),
            Self::Listed(blocks) => blocks.iter().map(Buffer::len).max().unwrap_or(0),
        }
    }

    /// The bytes in one block, if all ranks know them to be the same for every block.
    #[inline]
    pub(crate) fn common_len(&self) -> Option<usize> {
        match self {
            Self::Regular { all, each } => Some(each * all.datatype().size()),
            Self::Listed(_) => None,
        }
    }
}
