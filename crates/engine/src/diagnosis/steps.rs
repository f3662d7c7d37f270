//! Tells a tool of the steps of each message.

use crate::ids::COLLECTIVE;
use crate::protocol::{Event, Observer, Protocol};
use crate::{CommId, RequestId, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Sent,
    /// A receive has found no message, and waits.
    Posted,
    /// A message has found no receive, and waits.
    Unexpected,
    Matched,
}

pub struct Passage {
    pub step: Step,
    /// `None` for one that is still being made.
    pub comm: Option<CommId>,
    pub is_collective: bool,
    /// Its source is the other rank, in a send too.
    pub message: Status,
}

/// It is called under a lane's lock.
#[derive(Clone, Copy)]
pub struct Listener(pub fn(Passage));

impl Observer for Listener {
    fn see(&mut self, protocol: &mut Protocol, event: Event<'_>) {
        let slot = |id: RequestId| &protocol.requests[id];
        let terms = |id| slot(id).key.status(slot(id).buffer.len());
        let (step, context, message) = match event {
            Event::Send(id) => (Step::Sent, slot(id).context, terms(id)),
            Event::Post(id) => (Step::Posted, slot(id).context, terms(id)),
            Event::Unexpected(_, context, message, _) => (Step::Unexpected, context, message),
            Event::Match(id, _) => (Step::Matched, slot(id).context, slot(id).status),
            _ => return,
        };
        let comm = protocol.contexts.members(context).map(|members| members.owner().id);
        self.0(Passage { step, comm, is_collective: context & COLLECTIVE != 0, message });
    }
}
