//! A task, how it ends, and what names it among all agents.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Bytes that take about as much room as the ledger's record of them travel with that record.
pub const INLINE_LIMIT: usize = 512;

pub type Payload = Arc<Vec<u8>>;

/// A task to be pushed.
#[derive(Debug, Clone, Default)]
pub struct NewTask {
    pub id: u64,
    pub priority: i32,
    pub payload: Payload,
    /// The ids of the tasks whose results it needs.
    pub after: Vec<u64>,
}

/// A task in hand.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task<B = Payload> {
    pub id: u64,
    pub priority: i32,
    /// It is 1 the first time.
    pub attempt: u8,
    pub payload: B,
    /// The id and result of each task that it has waited for.
    pub inputs: Vec<(u64, B)>,
    pub(crate) key: Key,
    pub(crate) name: Name,
}

impl<B> Task<B> {
    pub(crate) fn try_map<T, E>(self, mut open: impl FnMut(B) -> Result<T, E>) -> Result<Task<T>, E> {
        let Self { id, priority, attempt, payload, inputs, key, name } = self;
        let payload = open(payload)?;
        let inputs = inputs.into_iter().map(|(id, body)| Ok((id, open(body)?))).collect::<Result<_, E>>()?;
        Ok(Task { id, priority, attempt, payload, inputs, key, name })
    }
}

/// How a task has ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate<B = Payload> {
    /// With its result.
    Done(B),
    /// With the reason of its last attempt.
    Failed(String),
    /// Every agent that held its payload, or its result, has died.
    Lost,
    /// It, or a task that it waited for, was cancelled.
    Cancelled,
}

/// The end of one task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome<B = Payload> {
    /// The id that it was pushed with.
    pub id: u64,
    /// How it has ended.
    pub fate: Fate<B>,
    /// Whether it was done in an earlier run, and comes from the journal.
    pub resumed: bool,
}

/// An agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Who {
    pub job: u64,
    pub rank: u32,
}

/// A task or a result. Users' ids need not be unique, and a rerun pushes the same ones again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    /// Odd for a result.
    serial: u64,
    pusher: Who,
}

impl Key {
    pub fn new(pusher: Who, number: u64, is_result: bool) -> Self {
        Self { serial: 2 * number + u64::from(is_result), pusher }
    }

    pub fn is_result(self) -> bool {
        self.serial % 2 == 1
    }
}

/// Where the bytes of a payload or a result are.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Body {
    Inline(Payload),
    /// With agents.
    Held {
        key: Key,
        len: u64,
    },
    /// In the journal of an earlier run, which every agent can read.
    Filed(Extent),
}

impl Body {
    pub fn key(&self) -> Option<Key> {
        if let Self::Held { key, .. } = self { Some(*key) } else { None }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Inline(bytes) => bytes.len() as u64,
            Self::Held { len, .. } | Self::Filed(Extent { len, .. }) => *len,
        }
    }
}

/// One agent's file in a journal. Runs count from 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileId {
    pub run: u32,
    pub slot: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub file: FileId,
    pub offset: u64,
    pub len: u64,
}

/// With its id, this names a task in a journal: for a child, it is where its record is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Name {
    pub file: FileId,
    pub offset: u64,
}

impl Name {
    /// For a task that was pushed outside any other, or with no journal.
    pub const ROOT: Self = Self { file: FileId { run: 0, slot: 0 }, offset: 0 };
}
