//! The collectives that move data without computing on it.

mod allgather;
mod alltoall;
mod barrier;
mod bcast;
mod neighbour;
mod rooted;

pub use allgather::allgather;
pub use alltoall::{alltoall, alltoall_in_place};
pub use barrier::barrier;
pub use bcast::bcast;
pub(crate) use bcast::bcast_in_node;
pub use neighbour::{Neighbours, neighbour_exchange};
pub(crate) use rooted::{collect, distribute};
pub use rooted::{gather, scatter};

use std::ops::Range;

use datatype::Buffer;

/// Blocks `range` of a buffer whose blocks have `len` bytes each.
fn blocks_of(buffer: &Buffer, range: Range<usize>, len: usize) -> Buffer {
    buffer.part(range.start * len..range.end * len)
}

fn block_of(buffer: &Buffer, index: usize, len: usize) -> Buffer {
    blocks_of(buffer, index..index + 1, len)
}
