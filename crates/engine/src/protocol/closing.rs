//! Finds out when a peer will send no more on a communicator.
//!
//! The query is a synchronous message that no receive matches. So it is refused once its receiver has closed
//! the communicator, but that answer is held back while messages that were sent before have yet to leave.

use datatype::Buffer;

use super::contexts::COLLECTIVE;
use super::slots::{NO_TOKEN, Phase, Token, Work, flag};
use super::wire::{Envelope, Header, Kind};
use super::{Core, PeerId, RequestId, Sending};
use crate::ANY;
use crate::session::INTERNAL;

/// The source in a query's envelope, which is no rank.
pub(super) const QUERY: u32 = ANY - 1;

impl Core {
    /// Starts a query to a rank. The request frees itself when the answer comes; `None` if it is known already.
    pub fn ask_if_closed(&mut self, context: u32, rank: u32) -> Option<RequestId> {
        let members = self.contexts.members(context)?;
        let (peer, theirs) = (members.addressed.peer(rank), members.context_of(rank) | COLLECTIVE);
        let envelope = Envelope { context: theirs, source: QUERY, tag: 0, derived: members.derived };
        let sending = Sending { peer, rank, envelope, context: context | COLLECTIVE, session: INTERNAL };
        let id = self.start_send(&sending, &Buffer::empty(), flag::SYNCHRONOUS | flag::DETACHED, None);
        (!self.slots.is_over(id)).then_some(id)
    }

    pub(super) fn answer_close_query(&mut self, peer: PeerId, query: Token) {
        let is_unsent = |id| {
            let slot = &self.slots[id];
            slot.work == Work::Send
                && slot.phase == Phase::Waiting
                && slot.peer == peer
                && slot.session != INTERNAL
        };
        if self.slots.ids().any(is_unsent) {
            self.links.close_queries.push((peer, query));
        } else {
            self.tell(peer, Header::about(Kind::Refused, query, NO_TOKEN, 0..0).bytes(), None);
        }
    }

    /// Gives the answers that were held back, as far as the messages before them have left.
    pub fn answer_close_queries(&mut self) {
        for (peer, query) in std::mem::take(&mut self.links.close_queries) {
            self.answer_close_query(peer, query);
        }
    }
}
