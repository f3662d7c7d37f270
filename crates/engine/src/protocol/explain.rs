//! The errors that the protocol gives to requests, in words.

use std::sync::atomic::Ordering;

use node_table::State;

use super::state::Protocol;
use crate::error::{Class, Error};
use crate::ids::{COLLECTIVE, PeerId};
use crate::members::Members;
use crate::request::{RequestId, Work, flag};
use crate::status::{ANY, Status};

impl Protocol {
    /// For a receive whose buffer is too short for its message of `sent` bytes, or is longer and has gaps.
    #[cold]
    pub(super) fn misfit(&self, id: RequestId, sent: usize) -> Option<Error> {
        let slot = &self.requests[id];
        let (Status { source, tag, len, .. }, is_plain) = (slot.status, slot.context & COLLECTIVE == 0);
        let error = if len < sent {
            let tag = if is_plain { format!(" with tag {tag}") } else { String::new() };
            let text = format!(
                "message truncated: rank {source} sent {sent} bytes{tag}, but the receive's count and datatype hold only {len}"
            );
            Error::new(Class::Truncate, text)
        } else {
            (is_plain && slot.buffer.datatype()?.elements_in(len).is_none()).then_some(())?;
            let text = format!(
                "the {len} bytes that rank {source} sent with tag {tag} end inside an element of the receive's datatype; make the two types agree"
            );
            Error::new(Class::Type, text)
        };
        Some(error.about(source).on(self.comm_id(slot.context)))
    }

    /// The error of a request whose peer has departed.
    pub fn impossible(&self, id: RequestId) -> Error {
        let slot = &self.requests[id];
        let what = match slot.work {
            Work::Send if slot.has(flag::SYNCHRONOUS) => "synchronous send",
            Work::Send => "send",
            _ => "receive",
        };
        self.departure_error(what, slot.context, slot.peer, slot.rank, slot.envelope.tag)
    }

    pub fn departure_error(&self, what: &str, context: u32, peer: PeerId, rank: u32, tag: u32) -> Error {
        let members = self.contexts.members(context);
        let comm = self.contexts.name(context);
        let partitioned = members.and_then(|members| members.partitioned.get());
        let operation = match partitioned.map_or(tag, |&(_, tag)| tag) {
            _ if context & COLLECTIVE != 0 => "the collective operation".to_owned(),
            tag if partitioned.is_some() => format!("the partitioned {what} with tag {tag}"),
            ANY => format!("the {what} with any tag"),
            tag => format!("the {what} with tag {tag}"),
        };
        let comm_id = self.comm_id(context);
        if peer == ANY {
            let others = members.into_iter().flat_map(|members| members.addressed.peers());
            let died = others.map(|peer| self.peers.state(peer)).any(|state| state == State::Failed);
            let (class, fate) =
                if died { (Class::ProcFailed, " or died") } else { (Class::ProcFinalized, "") };
            let text =
                format!("every other rank of {comm} has finalized{fate}, so {operation} can never complete");
            return Error::new(class, text).on(comm_id);
        }
        let lost = self.peers.known(peer).and_then(|peer| peer.lost.as_ref());
        let (class, fate) = match (self.peers.state(peer), lost) {
            (State::Failed, Some(reason)) => {
                (Class::ProcFailed, format!("has died or cannot be reached ({reason})"))
            }
            (State::Failed, None) => (Class::ProcFailed, "has died".to_owned()),
            (State::Running, _) => {
                (Class::ProcFinalized, "has finalized or freed the communicator".to_owned())
            }
            _ => (Class::ProcFinalized, "has finalized".to_owned()),
        };
        let alias = if peer != rank && peer < self.peers.job_size {
            format!(" (world rank {peer})")
        } else {
            String::new()
        };
        let text = format!("rank {rank} of {comm}{alias} {fate}, so {operation} can never complete");
        Error::new(class, text).about(rank).on(comm_id)
    }

    /// The dead of a communicator, oldest death first.
    pub fn dead_of(&self, members: &Members) -> impl Iterator<Item = PeerId> {
        let is_member = |&peer: &PeerId| members.sides().any(|side| side.addressed.contains(peer));
        self.damage.dead.iter().copied().filter(is_member)
    }

    /// The error of a wildcard that a dead rank could have matched, until its death is acknowledged.
    pub fn unacknowledged(&self, class: Class, peer: PeerId, context: u32) -> Option<Error> {
        let members = self.contexts.members(context).filter(|_| peer == ANY)?;
        let mut news = self.dead_of(members).skip(members.acknowledged.load(Ordering::Relaxed) as usize);
        let rank = news.find_map(|peer| members.addressed.rank_of(peer))?;
        let text = format!(
            "rank {rank} of {} has died, and could have been the source; acknowledge that with \
             MPIX_Comm_ack_failed to wait for the others",
            members.name()
        );
        Some(Error::new(class, text).about(rank).on(members.id))
    }

    /// As `unacknowledged`, for a request that stays pending.
    pub fn interruption(&self, id: RequestId, class: Class) -> Option<Error> {
        let slot = self.damage.dead.first().and(self.requests.pending(id)).filter(|slot| slot.is_posted())?;
        self.unacknowledged(class, slot.peer, slot.context)
    }
}
