//! How all transports name a process, and its memory.

/// A process, in this job or another.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessId {
    pub job: u64,
    pub rank: u32,
}

/// Names exposed memory to the peer that may reach it. At most [`TICKET_LIMIT`] bytes.
pub type Ticket = smallvec::SmallVec<[u8; 48]>;
pub const TICKET_LIMIT: usize = 1024;
/// The most spans that a buffer to expose, or to fetch into, has.
pub const SPAN_LIMIT: usize = 8;
