//! The journal, from which a pool resumes. `docs/reference/pool-journal.md` gives its format.
//!
//! It is a folder in which each agent of each run appends to a file of its own, so that no payload passes
//! through the coordinator and no file has two writers. A task counts as done only if its ancestors do. So
//! whatever tails the files lose, no task counts twice.

mod claim;
mod folder;
mod format;
mod replay;
#[cfg(test)]
mod tests;

pub use folder::{Journal, claim, read, replay};
pub use format::Log;
#[cfg(any(test, fuzzing))]
pub use replay::Records;
pub use replay::Replay;
