//! Whether memory that a window has been given is still the program's.

use std::ops::Range;

use super::heap::{self, Block};
use super::stack::{Holder, holder_of};
use crate::memory::is_mapped;

pub struct Tenure {
    bytes: Range<usize>,
    block: Option<Block>,
    holder: Option<Holder>,
}

impl Tenure {
    /// For bytes that are not empty.
    pub fn new(bytes: Range<usize>) -> Self {
        let block = heap::block_at(&bytes).filter(|block| !block.is_free);
        Self { block, holder: holder_of(bytes.start), bytes }
    }

    /// Words for how it has ended, if it surely has.
    pub fn end(&self) -> Option<&'static str> {
        if self.block.as_ref().is_some_and(|block| block.has_lost(&self.bytes)) || !is_mapped(&self.bytes) {
            return Some("has been freed");
        }
        let then = self.holder.as_ref()?;
        let now = holder_of(self.bytes.start)?;
        (now != *then || now == Holder::Nobody).then_some("is a variable of a function that has returned")
    }
}
