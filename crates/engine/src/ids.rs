//! How a process numbers other processes, and its own sessions, contexts and lanes.

/// A process, as this one numbers it. This job's ranks come first, in world order.
pub type PeerId = u32;

/// The most lanes that a process has.
pub(crate) const LANES: usize = 8;

/// The bit of a context id that tells collective traffic from point-to-point.
pub(crate) const COLLECTIVE: u32 = 1;

/// The session that `MPI_Init` opens.
pub(crate) const WORLD_MODEL: u32 = 0;
/// Stands for a session in the messages by which sessions end. It is never closed.
pub(crate) const INTERNAL: u32 = u32::MAX;

/// Names a communicator within this process while it lives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommId {
    pub(crate) lane: u8,
    pub(crate) context: u32,
}
