//! What stewards say to each other, and what they ask of their owners.

use std::ops::Range;

use judge::{Question, Ranks, Reply};
use node_table::State;
use serde::{Deserialize, Serialize};

use super::news::News;

/// Why the job must end, and with which code.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plea {
    pub code: i32,
    pub cause: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Letter {
    /// Comes first. The ranks of the sender's host that are `resting` have no session open, and so may end.
    News {
        news: News,
        resting: Ranks,
    },
    /// Only has the network find out whether its receiver is still there.
    Probe,
    Question(Question),
    Reply(Reply),
    WantStatus,
    Status(String),
    /// Goes up to the root, which shows only the first.
    Plea(Plea),
    /// The root has shown why the job ends with this code.
    End(i32),
}

#[derive(Debug)]
pub enum Duty {
    Send(u32, Letter),
    /// This rank has gone, so nothing more is sent to it.
    Drop(u32),
    /// For the node table, as is `Inquire`.
    Mark(Range<u32>, State),
    Inquire(u32),
    Say(String),
    /// For those who have asked on this host.
    Status(String),
    /// This rank must plead for the end itself, so that it comes even if no root answers.
    Plead(Plea),
    /// Ends the job at once, and says why.
    Abort(Plea),
    /// The job is being ended with this code.
    Ending(i32),
    /// All ranks have finalized.
    Over,
}
