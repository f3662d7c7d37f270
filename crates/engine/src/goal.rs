//! What a thread waits for. This says what wakes it, and whether it can ever come.

use crate::request::{Posting, RequestId, RequestSet, ids_of};

/// The name of a wait that no report of a deadlock counts.
pub const UNREPORTED: &str = "the progress thread";

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// With `owned`, nothing else can cancel the request.
    One {
        id: RequestId,
        owned: bool,
    },
    All(&'a dyn RequestSet),
    Any(&'a dyn RequestSet),
    Probe(Posting),
    /// A future's waker.
    Woken,
    /// Something that nothing announces, such as the network taking the last frames of a session.
    Polled,
    /// A change in shared memory, by any source of this wildcard, after which the condition holds.
    Memory(Posting, &'a dyn Fn() -> bool),
}

pub struct Wait<'a> {
    /// The function that the program called, for reports.
    pub call: &'static str,
    /// A bit for each lane that the goal lies in.
    pub lanes: u8,
    pub goal: Goal<'a>,
}

impl Goal<'_> {
    pub fn requests(&self) -> Vec<RequestId> {
        match *self {
            Self::One { id, .. } => vec![id],
            Self::All(set) | Self::Any(set) => ids_of(set).collect(),
            _ => Vec::new(),
        }
    }
}
