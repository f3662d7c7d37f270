//! Finds deadlocks, and says what the ranks of a live job wait for. Messages and the time go in, and messages
//! and words come out.
//!
//! Each host has a [`Clerk`], who keeps what its ranks have reported. The clerks form a tree, at whose root is
//! the [`Judge`]. A question goes down the tree and the answers are merged on their way up, so no process
//! learns what each rank waits for.

mod census;
mod clerk;
mod cycle;
mod judge;
mod lines;
mod message;
mod ranks;
mod sieve;
mod waiting;
mod words;

pub use clerk::{Clerk, Errand};
pub use judge::{Act, Judge};
pub use message::{Question, Reply};
pub use ranks::{Process, Ranks};
pub use waiting::{LOCATE, Operation, Partner, Patience, Prospect, Traffic, Waiting};
pub use words::Roll;
