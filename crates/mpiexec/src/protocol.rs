//! What the root and the agents say to each other.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use bootstrap::control::{Answer, Member, News, Question, World};
use serde::{Deserialize, Serialize};

use crate::plan::Program;
use crate::slurm::GpuBinding;
use crate::system::Exit;

/// A host's place in the root's table of hosts.
pub type HostId = u32;

/// Output that a host may have on its way to the root. Past it, ranks wait as on any full pipe.
pub const OUTPUT_WINDOW: usize = 256 << 10;

/// An order and whom it is for: one host, or all.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Down {
    pub host: Option<HostId>,
    pub order: Order,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Order {
    Start(Box<Start>),
    /// Lets a world's ranks run their next program, as a job with this id.
    Renew {
        world: u32,
        id: u64,
    },
    /// The new state of some of a world's ranks, for the node table.
    Mark {
        world: u32,
        ranks: Vec<std::ops::Range<u32>>,
        fate: Fate,
    },
    Address(Member, Vec<u8>),
    /// For the ranks that read standard input. Empty at its end.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    /// So many bytes of the host's output have been dealt with.
    Credit(usize),
    Answer(Member, Answer),
    /// Lets a world's ranks that sleep in `MPI_Finalize` go on: to their end, or only to hear from the jobs
    /// of other launchers.
    Release {
        world: u32,
        from_all: bool,
    },
    SignalWorld(u32, i32),
    Signal(i32),
    /// Passes Ctrl-C to the debugger that is this rank's first process.
    Interrupt(Member),
    /// For a host's clerk, from the one above or from the judge.
    Question(judge::Question),
    /// Asks for the next piece of a journal.
    NextPiece,
    /// Asks for the host's time, at this time of the root's.
    TellTime(u64),
    /// For the host's parent: where its agent waits, or why it never will.
    Dial(Result<Door, String>),
    /// Ends the agents.
    Finish,
}

/// Where an agent waits for its parent to call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Door {
    pub address: SocketAddr,
    pub password: [u8; 32],
}

/// One world, as every host is told of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Start {
    pub number: u32,
    pub world: World,
    /// The names and the ids of the hosts that `world.placement` numbers.
    pub host_names: Vec<String>,
    pub hosts: Vec<HostId>,
    /// In rank order, each with its count and its folder filled in.
    pub programs: Vec<Program>,
    /// What the root passes on of its own environment.
    pub environment: Vec<(OsString, OsString)>,
    pub gpus: Option<GpuBinding>,
    pub libraries: Option<PathBuf>,
    /// Whether programs are made to load those libraries, wherever they point.
    pub redirect: bool,
    pub input: Input,
    pub reports_bindings: bool,
    /// Whether each rank keeps a journal, and with how many bytes for events.
    pub journal: Option<u64>,
    pub debugger: Option<Debugger>,
}

/// What `--debug-rank` asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Debugger {
    pub rank: u32,
    pub command: Vec<String>,
    /// Whether it gets the root's terminal itself, and not pipes.
    pub has_terminal: bool,
}

/// Who reads the launcher's standard input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// This rank, through the very descriptor.
    Direct(u32),
    /// These ranks, through [`Order::Input`].
    Forwarded(Vec<RangeInclusive<u32>>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fate {
    Finalizing,
    Finalized,
    Exited,
    Failed,
}

/// From an agent to the root.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Up {
    Output(Member, Stream, #[serde(with = "serde_bytes")] Vec<u8>),
    InputTaken {
        host: HostId,
        wants_more: bool,
    },
    /// A line for the user.
    Say(String),
    News(Member, News),
    Ask(Member, Question),
    /// From a host's clerk, for the one above or for the judge.
    Reply(HostId, judge::Reply),
    WantAddress(HostId, Member),
    /// A rank has ended with no session open, though its wrapper may go on.
    Left(Member),
    /// A rank's next program waits for the end of the job with this id.
    NextProgram {
        world: u32,
        after: u64,
    },
    /// Some ranks' process ids: when they start, and each again when it joins, perhaps from behind a wrapper.
    Processes {
        world: u32,
        executable: OsString,
        pids: Vec<(u32, i32)>,
    },
    Terms(Member, settings::Terms),
    Ended(Member, Ending),
    Observed(Observation),
    /// A world has no process and no output left on a host.
    Done {
        world: u32,
        host: HostId,
    },
    /// A host could not do as ordered.
    Trouble {
        world: u32,
        status: u8,
        message: String,
    },
    /// A host's agent has had a signal that asks for the end.
    Signalled(HostId, i32),
    /// A host has fallen silent, or answers after all.
    Contact {
        host: HostId,
        is_missed: bool,
        news: String,
    },
    /// The first of these hosts cannot be reached, and the rest were reached through it.
    Lost {
        hosts: Vec<HostId>,
        how: String,
        ever_reached: bool,
    },
}

/// For the trace and the profile.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Observation {
    /// A rank has left a journal. This comes before its world is done.
    Coming(Member),
    Piece {
        member: Member,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        is_last: bool,
    },
    Time {
        host: HostId,
        asked: u64,
        there: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Stream {
    Out,
    Err,
}

/// How a rank's process ended.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Ending {
    pub pid: i32,
    pub exit: Exit,
    pub stage: Stage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    NeverJoined,
    InSession,
    Finalized,
}

/// Messages on their way to the root.
pub type Outbox = VecDeque<Up>;
