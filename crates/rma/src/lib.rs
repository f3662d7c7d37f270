//! One-sided communication, on the engine's public interface.
//!
//! A window reaches its targets in one of two ways, the same on all its ranks. On one host, an
//! origin does everything itself, through shared memory or single copy. Otherwise it sends
//! requests, which a task at the target serves whenever that rank is in the engine; but what a fabric
//! can do goes by RDMA. Small operations that would each cost a system call or a message are gathered into batches.

mod access;
mod attached;
mod batch;
mod bookkeeping;
mod client;
mod control;
mod direct;
mod epochs;
mod gather;
mod inbox;
mod operation;
mod rdma;
mod regions;
mod request;
mod server;
mod setup;
mod visitors;
mod window;

pub use control::LockKind;
pub use operation::{Access, Target};
pub use setup::Memory;
pub use window::{Flavour, Window};
