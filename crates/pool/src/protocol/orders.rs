//! What agents ask of the ledger, and what it orders them to do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Summary;
use crate::ids::Ids;
use crate::task::{Body, Key, Name, Outcome, Task, Who};

/// How a process of another job reaches an agent.
pub type Card = Arc<[u8]>;

/// What an agent chooses for the tasks that it pushes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Policy {
    pub copies: u8,
    /// Whether agents can die. One other than its runner must then hold a task, so that it can run again.
    pub mortal: bool,
    pub attempts: u8,
    pub keep_result: bool,
    pub fifo: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spec {
    pub id: u64,
    pub priority: i32,
    pub body: Body,
    pub after: Box<[u64]>,
    pub name: Name,
    pub policy: Policy,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Greeting {
    pub host: u64,
    pub card: Option<Card>,
    /// From the first founder, if all share one host with too few cores: how many may start at once.
    pub first_starters: Option<usize>,
    pub wants_results: bool,
    pub tolerates_failures: bool,
    /// Whether it writes a journal. An agent that leaves at once does not say.
    pub journals: Option<bool>,
}

/// What every agent must know of the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resumption {
    pub run: u32,
    /// The tasks that earlier runs pushed outside any other.
    pub roots: Ids,
    pub done: u64,
}

/// An attempt that counts against a task.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blame {
    pub reason: String,
    pub may_retry: bool,
}

/// From an agent to the ledger. `seen` counts the orders that the agent had obeyed, and a `ticket`
/// comes back in an [`Order::Answer`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    /// The ledger may forget so many orders.
    Seen(u64),
    /// The first request of all, with the results of earlier runs.
    Resume(Arc<Resumption>, Vec<(u64, Body)>),
    Hello(Greeting),
    Watch,
    /// From the coordinator: tasks have waited for a while for agents that are held back.
    StartMore,
    /// Adds tasks, all or none. With a parent and its result, it also ends that task.
    Commit {
        tasks: Vec<(Key, Spec)>,
        parent: Option<(Key, Body)>,
        ticket: Option<u64>,
    },
    /// The program waits for one more task.
    Next,
    GiveBack(Key, Option<Blame>),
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
    /// The program waits for room to push, in this task or outside any.
    Blocked {
        parent: Option<Key>,
        seen: u64,
    },
    Unblocked(Option<Key>),
    /// The program wants outcomes as they come.
    Listen,
    /// It has read so many deliveries of them, and does nothing until the next.
    Collect(u64),
    Hold(bool),
    Cancel {
        id: u64,
        ticket: u64,
    },
    /// With the fault, if one is the cause.
    Stop(Option<String>),
    Admit {
        joiners: Vec<(Who, Card)>,
        ticket: u64,
    },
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
    /// With the agent's slot, which names its file.
    Journal(Arc<Resumption>, u32),
    /// Answered by `Holds`, `Missed` or `Refused`, unless the task is dropped first.
    Copy(Transfer),
    Drop(Key),
    Run(Box<Task<Body>>),
    Deliver(Outcome<Body>),
    /// Tasks that were done, with empty results, before the agent listened.
    DeliverEmpty(Ids),
    Answer {
        ticket: u64,
        yes: bool,
    },
    /// Tasks were added with too few copies, as nothing else could go on.
    ShortOfCopies,
    NoRoom(Option<Key>),
    Meet(Who, Card),
    Forget(Who),
    /// The agent may not leave, as it is the last.
    Stay,
    Stopped(Option<String>),
    /// The pool has ended with tasks undone, and this agent tells the launcher.
    Complain(Arc<Summary>),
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
