//! What a pool tells of itself.

use serde::{Deserialize, Serialize};

/// The state of the whole pool, in numbers of tasks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Waiting for an agent.
    pub queued: u64,
    /// Taken, and not yet counted as done.
    pub running: u64,
    /// Finished, each counted once.
    pub done: u64,
    /// Out of attempts.
    pub failed: u64,
    /// Gone with the last agent that held them.
    pub lost: u64,
    /// The agents that are in the pool.
    pub agents: u64,
}

/// How a pool ended. All agents that stayed get the same one, but for the results.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of tasks that were finished.
    pub done: u64,
    /// The ids of tasks that have failed, in order.
    pub failed: Vec<u64>,
    /// Why each of those has.
    pub reasons: Vec<String>,
    /// The ids of tasks whose every holder died.
    pub lost: Vec<u64>,
    /// The number of tasks that were cancelled, or dropped by a stop.
    pub cancelled: u64,
    /// Whether an agent has stopped the pool.
    pub stopped: bool,
    /// The id and result of each task that gave one, on agents that asked for results and have not read it.
    pub results: Vec<(u64, Vec<u8>)>,
}

/// What one agent has done with payloads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Bytes that it fetched, to run them or to keep a copy.
    pub fetched: u64,
    /// Bytes that it sent to other agents.
    pub served: u64,
    /// Bytes that it wrote to its spill folder.
    pub spilled: u64,
    /// The most bytes that it has held in memory at once.
    pub peak_memory: u64,
    /// Bytes of all other messages that it received. The coordinator's share is the largest.
    pub control: u64,
}

impl Progress {
    pub(crate) fn at_end(summary: &Summary, agents: u64) -> Self {
        let (failed, lost) = (summary.failed.len() as u64, summary.lost.len() as u64);
        Self { queued: 0, running: 0, done: summary.done, failed, lost, agents }
    }
}

impl Summary {
    pub(crate) fn complaint(&self) -> String {
        let (failed, lost) = (self.failed.len(), self.lost.len());
        let example =
            self.failed.first().zip(self.reasons.first()).map(|(id, reason)| {
                format!("; task {id}: {:?}", reason.chars().take(200).collect::<String>())
            });
        format!(
            "a task pool has ended with tasks undone: {failed} failed, and {lost} were lost{}",
            example.unwrap_or_default()
        )
    }
}
