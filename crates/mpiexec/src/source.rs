//! What the event loop of a launcher process waits on.

use bootstrap::control::Member;

use crate::protocol::{HostId, Stream};

/// What a turn of the event loop can find ready.
#[derive(Clone, Copy)]
pub enum Source {
    Signals,
    Status,
    Patron,
    /// The root's standard input, or another agent's link to its parent.
    Above,
    Hangup,
    Agent(AgentSource),
    Branch(BranchSource),
}

#[derive(Clone, Copy)]
pub enum AgentSource {
    Door,
    SideDoor,
    Decoy(u32),
    Caller(u64),
    Rank(Member, RankSource),
}

impl From<AgentSource> for Source {
    fn from(source: AgentSource) -> Self {
        Self::Agent(source)
    }
}

#[derive(Clone, Copy)]
pub enum RankSource {
    Output(Stream),
    Requests,
    Child,
    Wrapped,
}

#[derive(Clone, Copy)]
pub enum BranchSource {
    Link(HostId),
    Step(usize),
}

impl From<BranchSource> for Source {
    fn from(source: BranchSource) -> Self {
        Self::Branch(source)
    }
}
