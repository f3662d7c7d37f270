//! One operation on a peer's memory.

use std::sync::Arc;

use os::{Span, Spans};

use super::abi::*;
use super::object::Region;
use crate::network::rdma::{Atomic, Integer, Remote};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Read,
    Write,
    Atomic(Integer, Atomic),
}

pub enum Local {
    /// The user's memory, which the provider may touch until the transfer has ended.
    Direct(Span, Option<Arc<Region>>),
    /// The provider has only a packet of ours. That starts with room for the results, and the operands follow.
    Staged { operands: Vec<u8>, results: Spans },
}

pub struct Transfer {
    /// Names the fetch or the action that it is a part of.
    pub token: u32,
    pub verb: Verb,
    pub remote: Remote,
    pub local: Local,
}

impl Transfer {
    pub fn is_atomic(&self) -> bool {
        matches!(self.verb, Verb::Atomic(..))
    }
}

/// libfabric's datatype and operation.
pub(super) fn codes(integer: Integer, operation: Atomic) -> [std::ffi::c_int; 2] {
    #[rustfmt::skip]
    let operations = [
        FI_MIN, FI_MAX, FI_SUM, FI_PROD, FI_LOR, FI_LAND, FI_BOR, FI_BAND, FI_LXOR, FI_BXOR,
        FI_ATOMIC_READ, FI_ATOMIC_WRITE, FI_CSWAP,
    ];
    [[FI_INT32, FI_UINT32, FI_INT64, FI_UINT64][integer as usize], operations[operation as usize]]
}
