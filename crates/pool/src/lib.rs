//! A task pool. Agents take tasks and push new ones; the pool deals only in ids and holders, and
//! payloads move straight from holder to taker. `docs/pool.md` is its manual.
//!
//! `protocol` decides everything, with no I/O. One service thread runs it over a mailbox of the
//! engine's, and [`Pool`] is the program's side of that thread.
#![forbid(unsafe_code)]

mod cards;
mod error;
mod ids;
mod journal;
mod options;
mod pool;
mod protocol;
mod report;
mod service;
mod spill;
mod store;
mod task;
mod threads;
mod watcher;

pub use error::{Error, Result};
pub use options::Options;
pub use pool::{Next, Pool, Push};
pub use report::{Progress, Summary, Traffic};
pub use task::{Fate, NewTask, Outcome, Payload, Task};

/// Reads one file of a journal, with no regard for checksums.
#[cfg(fuzzing)]
pub fn fuzz_journal(bytes: &[u8]) {
    let (mut records, file) = (journal::Records::default(), task::FileId { run: 1, slot: 0 });
    if records.scan(file, bytes, bytes.len() as u64).is_ok() {
        let replay = records.replay();
        let bodies =
            replay.done.iter().map(|(_, body)| body).chain(replay.pending.iter().map(|it| &it.payload));
        assert!(bodies.map(task::Body::size).sum::<u64>() <= bytes.len() as u64, "a record counts twice");
    }
}
