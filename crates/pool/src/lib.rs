//! A task pool. Agents take tasks and push new ones; the pool deals only in ids and holders, and
//! payloads move straight from holder to taker. `docs/pool.md` is its manual.
//!
//! `protocol` decides everything, with no I/O. One service thread runs it over a mailbox of the
//! engine's, and [`Pool`] is the program's side of that thread.
#![forbid(unsafe_code)]

mod cards;
mod error;
mod joining;
mod options;
mod pool;
mod protocol;
mod report;
mod service;
mod spill;
mod store;
mod task;

pub use error::{Error, Result};
pub use options::Options;
pub use pool::{Pool, RESULT_LIMIT};
pub use report::{Progress, Summary, Traffic};
pub use task::Task;
