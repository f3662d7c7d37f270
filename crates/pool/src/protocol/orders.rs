//! What agents ask of the ledger, and what it orders them to do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Summary;
use crate::task::{Key, Who};

/// How a process of another job reaches an agent.
pub type Card = Arc<[u8]>;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Protection {
    pub copies: u8,
    /// Whether an agent other than its runner must hold a task, so that it can run again.
    pub rerun: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Spec {
    pub id: u64,
    pub priority: i32,
    pub len: u64,
    pub protection: Protection,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Greeting {
    pub host: u64,
    pub card: Option<Card>,
    pub wants_results: bool,
}

/// From an agent to the ledger. `seen` counts the orders that the agent had obeyed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    /// The ledger may forget so many orders.
    Seen(u64),
    Hello(Greeting),
    Watch,
    /// Adds tasks that the sender holds, all or none. With a result, it also ends the running task.
    Commit {
        tasks: Vec<(Key, Spec)>,
        result: Option<Vec<u8>>,
    },
    /// The program waits for a task.
    Next,
    GiveBack {
        blame: bool,
    },
    Holds(Key),
    /// A holder has failed to give its payload.
    Missed {
        key: Key,
        from: Who,
    },
    Refused {
        key: Key,
        seen: u64,
    },
    /// The program waits for room to push.
    Blocked {
        seen: u64,
    },
    Unblocked,
    Admit(Vec<(Who, Card)>),
    Leave,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Transfer {
    pub key: Key,
    pub from: Who,
    pub len: u64,
    /// The program waits for it, so it comes first and past the budget.
    pub urgent: bool,
}

/// From the ledger to an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Order {
    /// Answered by `Holds`, `Missed` or `Refused`, unless the task is dropped first.
    Copy(Transfer),
    Drop(Key),
    Run {
        key: Key,
        id: u64,
        priority: i32,
    },
    /// Whether a task that was pushed outside any other is in the pool.
    Stored(bool),
    /// Tasks were added with too few copies, as nothing else could go on.
    ShortOfCopies,
    NoRoom,
    Meet(Who, Card),
    Forget(Who),
    Admitted(bool),
    /// The agent may not leave, as it is the last.
    Stay,
    End(Arc<Summary>),
    /// The pool needs nothing more from the agent than its `Farewell`.
    Release,
}

/// What changes a ledger.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Entry {
    /// `first` counts the sender's earlier requests.
    Requests {
        from: Who,
        first: u64,
        requests: Vec<Request>,
    },
    Gone(Who),
}

/// What the ledger has to tell one agent.
pub enum Notice {
    Orders { first: u64, orders: Vec<Order>, taken: u64 },
    Dismissed,
}
