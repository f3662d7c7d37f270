//! A generated program. Its steps are in an order in which they could run, so it cannot deadlock.

use super::memory::Layout;
use crate::collectives::Kind;

pub struct Script {
    pub seed: u64,
    pub steps: Vec<Step>,
}

/// A request is named by the number of the step that starts it.
#[derive(Debug)]
pub struct Step {
    /// In the first communicator, which is number 0. The ranks within `op` are those of `comm`.
    pub rank: u32,
    pub comm: usize,
    pub op: Op,
}

#[derive(Debug, Clone, Copy)]
pub struct Message {
    pub from: u32,
    pub to: u32,
    pub tag: u32,
    pub len: usize,
    /// Chooses the bytes.
    pub salt: usize,
    pub is_synchronous: bool,
    pub sent_from: Layout,
    pub received_into: Layout,
    /// How much longer the receive's buffer is.
    pub slack: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sending {
    Blocking,
    Started,
    Buffered,
    /// Started, and its request freed.
    Freed,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Receiving {
    Started,
    /// Started, and its request freed.
    Freed,
    Blocking,
    Probed,
    PolledProbe,
    Matched,
    PolledMatch,
    /// Matched, put back, and received again.
    PutBack,
    /// Started, cancelled, and received again if that has worked.
    Cancelled,
    /// Started, given up even if it has matched, and received again.
    GivenBack,
}

#[derive(Debug, Clone, Copy)]
pub enum Waiting {
    Each,
    All,
    InOrder,
    Any,
    TestEach,
    TestAll,
    TestAny,
    Future,
}

#[derive(Debug)]
pub enum Op {
    Send(Message, Sending),
    /// A source and a tag, either of which may be a wildcard, and the one message that they can get.
    Receive((u32, u32), Option<Message>, Receiving),
    /// Receives from any source with a tag, or any. Only each sender's own order is certain.
    Serve(u32, Vec<Message>, Receiving),
    SendReceive(Message, Message),
    /// Starts a send, tests it so many times, cancels it, and tells the receiver how that went.
    Recall {
        message: Message,
        tests: u32,
        is_posted: bool,
    },
    AwaitRecall {
        message: Message,
        is_posted: bool,
    },
    /// Until these requests are done. The kinds that wait for any are given all that are pending.
    Wait(Vec<usize>, Waiting),
    Collective {
        kind: Kind,
        count: usize,
        root: usize,
        is_blocking: bool,
    },
    Dup {
        new: usize,
        is_blocking: bool,
    },
    Split {
        new: usize,
        colour: u64,
        key: i32,
    },
    Free,
    /// Makes no call for a while.
    Compute,
}
