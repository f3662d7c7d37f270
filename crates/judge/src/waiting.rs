//! What a rank that waits tells its host's clerk.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ranks::{Process, Ranks};

/// Set in the number of an inquiry that also asks where in its source each rank is.
pub const LOCATE: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Waiting {
    pub process: Process,
    pub call: String,
    /// The first few of what it waits for, and how many others there are.
    pub operations: Vec<Operation>,
    pub more: usize,
    /// The processes that could end the wait.
    pub wakers: Ranks,
    /// Those that could end it with an error that the program would outlive, by revoking a communicator.
    pub revokers: Ranks,
    pub prospect: Prospect,
    pub traffic: Vec<Traffic>,
    /// Near misses, and whatever else may explain the wait.
    pub notes: Vec<String>,
    /// The program's own line or function, if an inquiry asked for it. Further lines have other frames.
    pub place: Option<String>,
    /// Changes whenever the rank does anything.
    pub spell: u32,
    pub patience: Patience,
    /// The last inquiry that the rank saw before it looked for work again.
    pub inquiry: u32,
    /// The ranks of its job that have not departed.
    pub remaining: u32,
}

/// How long a rank has waited with nothing happening.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Patience {
    #[default]
    Briefly,
    /// Enough to make a search for a deadlock worth its cost.
    Awhile,
    /// Enough for a warning.
    Long,
}

/// What, apart from its wakers, could end a wait.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Prospect {
    Nothing,
    /// Nothing, but the user wants only a warning.
    Tolerated,
    OtherThreads,
    /// The program tests in a loop, and may give up.
    Testing,
    /// Bytes on the move, or an event outside the job.
    #[default]
    Open,
}

/// The frames that have crossed a network to and from one process.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Traffic {
    pub with: Process,
    pub sent: u32,
    pub received: u32,
}

/// Reads as, for example, "a message from", "rank 1", " with tag 7 on MPI_COMM_WORLD".
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub before: String,
    pub peer: Option<Partner>,
    pub after: String,
}

impl Operation {
    /// One that names no single rank.
    pub fn plain(words: impl Into<String>) -> Self {
        Self { before: words.into(), peer: None, after: String::new() }
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Partner {
    /// In the communicator.
    pub rank: u32,
    /// Its rank in the waiter's world, where that is another number.
    pub world_rank: Option<u32>,
    /// How many ranks after the waiter it comes, the shorter way round the communicator.
    pub offset: Option<i64>,
}

/// How a state names the ranks that are waited for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Naming {
    Absolute,
    /// Counted from the waiter's.
    Relative,
    None,
}

impl Waiting {
    /// Such as "MPI_Recv at ring.c:12 waits for …", and then a line for each note.
    pub(crate) fn state(&self, naming: Naming) -> String {
        let word = |Operation { before, peer, after }: &Operation| match peer {
            None => format!("{before}{after}"),
            Some(_) if naming == Naming::None => format!("{before}another rank{after}"),
            Some(Partner { offset: Some(offset), .. }) if naming == Naming::Relative => {
                format!("{before}its own rank {offset:+}{after}")
            }
            Some(Partner { rank, world_rank: Some(world), .. }) => {
                format!("{before}rank {rank} (world rank {world}){after}")
            }
            Some(Partner { rank, .. }) => format!("{before}rank {rank}{after}"),
        };
        let mut all = self.operations.iter().map(word).collect_vec();
        match naming {
            Naming::None => all.dedup(),
            _ => all.extend((self.more > 0).then(|| format!("{} more", self.more))),
        }
        let mut frames = self.place.iter().flat_map(|place| place.lines());
        let place = frames.next().unwrap_or_default();
        let waits = if all.is_empty() { "" } else { " waits for " };
        let notes =
            self.notes.iter().map(String::as_str).chain(frames).map(|note| format!("\n    {note}")).join("");
        format!("{}{place}{waits}{}{notes}", self.call, all.join(", and "))
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.state(Naming::Absolute))
    }
}
