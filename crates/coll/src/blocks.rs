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
    #[inline]
    pub fn get(&self, peer: usize) -> Buffer {
        match self {
            Self::Regular { all, each } => all.part(peer * each..(peer + 1) * each).buffer(),
            Self::Listed(blocks) => blocks[peer].clone(),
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
