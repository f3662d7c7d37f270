//! Bytes between ranks. A transport knows nothing of MPI: it carries ordered frames, and moves
//! large buffers without staging them.

pub mod network;
mod process;
pub mod shm;
pub mod ways;

pub use process::{ProcessId, SPAN_LIMIT, TICKET_LIMIT, Ticket};
