//! Campion's launcher. [`Launch`] starts a job and stays with it to the end.
//!
//! The *root* decides everything and owns the terminal. An *agent* on each host starts and watches
//! that host's ranks; the local one shares the root's thread, and the others hang in a *tree*.

// Much is here only for the commands, and the default build finds what is truly unused.
#![cfg_attr(not(feature = "commands"), allow(unused))]

mod agent;
mod armour;
mod binding;
#[doc(hidden)]
#[cfg(feature = "commands")]
pub mod cli;
mod doctor;
#[cfg(fuzzing)]
pub mod fuzz;
mod node;
mod plan;
mod protocol;
mod reach;
mod remote;
mod root;
#[cfg(feature = "commands")]
mod runner;
mod slurm;
mod source;
mod system;
mod tree;
mod waits;

pub use bootstrap::{Error, Result};
pub use plan::{Launch, Program};
pub use root::Outcome;

/// Returns an [`Error`] with a formatted message.
macro_rules! refuse {
    ($($words:tt)*) => { return Err(crate::Error(format!($($words)*))) };
}
use refuse;
