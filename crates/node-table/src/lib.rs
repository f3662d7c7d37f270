//! The memory that a host's ranks share with their launcher: every rank's state, and a doorbell
//! for each rank on this host.

mod bell;
mod table;

use std::sync::atomic;

pub use bell::{Bell, Sleep};
pub use table::{Core, LocalRank, NodeTable, Release, State};
