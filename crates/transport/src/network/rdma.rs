//! What a fabric offers windows: access to a peer's memory in which the peer takes no part.

use os::Span;
use serde::{Deserialize, Serialize};

use crate::ProcessId;

/// Registered memory, as a peer names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub base: u64,
    pub key: u64,
    /// It stands in for `key`.
    pub raw_key: Option<RawKey>,
    pub len: usize,
}

/// As in `ucx`.
pub(super) const RAW_KEY_LIMIT: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawKey {
    pub(super) base: u64,
    pub(super) len: usize,
    /// Serde knows no longer arrays.
    pub(super) bytes: [[u8; RAW_KEY_LIMIT / 2]; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    I32,
    U32,
    I64,
    U64,
}

impl Integer {
    pub const ALL: [Self; 4] = [Self::I32, Self::U32, Self::I64, Self::U64];

    pub fn size(self) -> usize {
        if matches!(self, Self::I32 | Self::U32) { 4 } else { 8 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Atomic { Min, Max, Sum, Prod, Lor, Land, Bor, Band, Lxor, Bxor, Read, Write, CompareAndSwap }

/// What is done to remote memory, with local memory that is as long.
#[derive(Clone, Copy)]
pub enum Action<'a> {
    Get(&'a [Span]),
    Put(&'a [Span]),
    /// On each of some aligned integers. Those of one origin on one location keep their order.
    Atomic {
        integer: Integer,
        operation: Atomic,
        /// None for a read. For a swap, one integer and then the one to compare with.
        operands: &'a [u8],
        /// Takes the old values, unless it is empty.
        results: &'a [Span],
    },
}

pub trait Rdma {
    /// Two processes of a job are on one fabric if this is the same for both.
    fn dialect(&self) -> &str;

    /// Whether every [`Integer`] can be read, written, added to and swapped.
    fn has_atomics(&self) -> bool;

    /// Lets the peers that learn its name read and write memory.
    ///
    /// # Safety
    /// The memory stays valid until [`Self::deregister`], before which all living peers have done with it.
    unsafe fn register(&mut self, memory: Span) -> Option<Remote>;

    fn deregister(&mut self, memory: Remote);

    /// Starts an action on the memory of any process on the fabric, this one included. Says no if it cannot be done
    /// this way. [`super::Event::Fetched`] says that it is complete at both ends. If the peer is lost,
    /// [`super::Event::Aborted`] comes instead.
    ///
    /// # Safety
    /// The action's spans stay valid until then.
    unsafe fn start(&mut self, peer: ProcessId, token: u32, remote: Remote, action: Action<'_>) -> bool;
}
