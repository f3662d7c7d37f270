//! A lane joins one protocol machine to its transport endpoints, under a lock of its own. Each communicator
//! belongs to one, so threads on different lanes share no cache line.

mod actions;
mod doorbell;
mod handle;
mod links;
mod lock;
#[cfg(test)]
mod lock_tests;
mod news;
mod poll;
mod seals;
mod set;
mod state;
mod summons;
mod tasks;

pub(crate) use doorbell::Doorbell;
pub(crate) use handle::Lane;
pub(crate) use lock::become_guest;
pub(crate) use poll::Readiness;
pub(crate) use set::Lanes;
pub(crate) use state::LaneState;
pub(crate) use tasks::{Origin, Runner, running_task};
