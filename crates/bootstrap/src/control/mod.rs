//! What a rank and its host's agent say to each other, over an abstract Unix socket.
//!
//! Both ends come from one release; the protocol is not a public interface.

mod channel;
pub mod desk;
pub mod frame;
mod question;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use channel::{Channel, socket_address};
pub use question::{Answer, Offspring, Question, Spawn};

use crate::Placement;
use crate::hardware::Layout;
pub use crate::hired::{Commission, SERVE_FLAG};

/// The variable that holds a rank's [`Ticket`].
pub const TICKET: &str = "_CAMPION_TICKET";

/// Ranks and agents must agree on this.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// A process of a launcher. World 0 is the job on the command line; each spawn adds one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Member {
    pub world: u32,
    pub rank: u32,
}

impl fmt::Display for Member {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.world {
            0 => write!(out, "rank {}", self.rank),
            world => write!(out, "rank {} of spawned job {world}", self.rank),
        }
    }
}

/// Tells a process where its agent listens and who it is. It travels in the environment, which
/// outlasts a wrapper that closes descriptors, and holds no secret.
#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    pub agent: u64,
    pub member: Member,
}

impl fmt::Display for Ticket {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.agent, self.member.world, self.member.rank)
    }
}

impl FromStr for Ticket {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut fields = text.splitn(3, ':');
        let mut next = || fields.next().unwrap_or_default();
        Ok(Self { agent: next().parse()?, member: Member { world: next().parse()?, rank: next().parse()? } })
    }
}

/// What all ranks of one world are told.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct World {
    pub id: u64,
    pub universe_size: u32,
    pub placement: Placement,
    pub survive: bool,
    pub parent_port: Option<String>,
}

/// From a rank to its agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    /// Stays first and keeps its shape, so that any two releases can tell that they differ.
    Join { release: String, member: Member },
    /// Answered by [`Reply::Address`].
    AddressOf(u32),
    /// For the root launcher, with no answer.
    Tell(News),
    /// For the root launcher, answered by [`Reply::Answer`].
    Ask(Question),
    /// From a process that has none, at the socket that is named by the agent's process id.
    Ticket,
    /// Answered by [`Answer::Yes`] if the ranks that joined before have the same.
    Agree(settings::Terms),
}

/// From a rank to the root launcher.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum News {
    Address(Vec<u8>),
    Finalizing,
    Finalized,
    /// Whether its `MPI_Finalize` has yet to hear from its partners in other jobs.
    AwaitsOtherJobs(bool),
    Abort {
        code: i32,
        message: String,
    },
    Report(Report),
}

/// What a rank has noticed, for the root launcher to gather and show.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Report {
    /// Shown once, however many ranks send it.
    Warning(String),
    /// A mistake that check mode has found. The job goes on, but its status will not be 0.
    Finding(String),
    /// A warning or a note of check mode's, which leaves the status alone.
    Remark(String),
    Waiting(Box<judge::Waiting>),
    /// Work has been left undone. The job goes on, but its status will not be 0.
    Failure(String),
}

impl Report {
    /// For a rank that has no launcher to show it.
    pub(crate) fn show(self) {
        match self {
            Self::Warning(text) => crate::process::say(&format!("warning: {text}")),
            Self::Finding(text) | Self::Remark(text) => crate::process::say(&format!("check: {text}")),
            Self::Failure(text) => crate::process::say(&text),
            Self::Waiting(_) => {}
        }
    }
}

/// From an agent to a rank.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reply {
    /// Stays first and keeps its shape, like [`Request::Join`].
    Refused(String),
    /// Comes with the descriptors of the node table and the segment.
    Welcome(Welcome),
    /// The rank has joined and still runs, so the asker is a process that it started.
    RankTaken,
    Address(Option<Vec<u8>>),
    Answer(Answer),
    Ticket(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Welcome {
    pub world: World,
    /// What the launcher calls this host.
    pub host_name: String,
    pub secret: [u8; 32],
    pub appnum: u32,
    pub layout: Layout,
    /// Whether a third descriptor comes, for a journal.
    pub traced: bool,
}
