//! Point-to-point communication.

pub mod buffered;
mod checked;
pub mod express;
pub mod interrupt;
pub mod partitioned;
pub mod probe;
pub mod receive;
pub mod send;
pub mod status;
pub mod with_id;

use crate::prelude::*;
use engine::ANY;

/// A destination and a tag as the engine takes them, which checks their range. `None` for `MPI_PROC_NULL`.
#[inline(always)]
fn destination(dest: c_int, tag: c_int) -> Result<Option<(u32, u32)>> {
    if dest != ABI.MPI_PROC_NULL {
        return Ok(Some((dest as u32, tag as u32)));
    }
    if tag < 0 && tag != ABI.MPI_ANY_TAG { Err(negative_tag(tag)) } else { Ok(None) }
}

/// As `destination`, with wildcards.
#[inline(always)]
fn origin(source: c_int, tag: c_int) -> Result<Option<(u32, u32)>> {
    let tag = match tag {
        0.. => tag as u32,
        _ if tag == ABI.MPI_ANY_TAG => ANY,
        _ => return Err(negative_tag(tag)),
    };
    Ok((source != ABI.MPI_PROC_NULL)
        .then_some((if source == ABI.MPI_ANY_SOURCE { ANY } else { source as u32 }, tag)))
}

#[cold]
fn negative_tag(tag: c_int) -> Error {
    Error::argument(Class::Tag, "tag", tag.into(), "it cannot be negative")
}
