//! What a rank records of its calls and messages, for `mpiexec --trace`, `--profile` and `--report`.
//!
//! The host's agent makes a [`Journal`] of a fixed size for each rank. Only the rank writes to it,
//! and the agent reads it only once the rank has ended, in whatever way. So nothing is sent while
//! the rank runs, and nothing is lost when it is killed.

mod book;
mod layout;
mod memory;
mod recorder;

pub use book::{Communicator, Message};
pub use layout::{Comm, Head, Kind, Limit, NONE, Name, OpenCall, Peer, Process, Record, Sums, Total};
pub use memory::{Contents, Journal, now};
pub use recorder::{Call, Delay, Wait, enter, is_on, mark_helper_thread, note, note_access, start};
