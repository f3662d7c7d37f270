//! Bytes between ranks. A transport knows nothing of MPI: it carries ordered frames, and moves
//! large buffers without staging them.

pub mod contest;
pub mod network;
pub mod shm;

/// A process, in this job or another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessId {
    pub job: u64,
    pub rank: u32,
}
