//! Finds out when a peer will send no more on a communicator.
//!
//! The query is a synchronous message that no receive matches. So it is refused once its receiver has closed
//! the communicator, but that answer is held back while messages that were sent before have yet to leave.

use super::*;

/// The source in a query's envelope, which is no rank.
const QUERY: u32 = ANY - 1;

impl Protocol {
    /// Starts a query to a rank. The request frees itself when the answer comes.
    pub fn ask_if_closed(&mut self, context: u32, rank: u32) -> Option<RequestId> {
        let members = self.contexts.members(context)?;
        let (peer, key) = (members.addressed.peer(rank), Key::new(rank, 0));
        let (theirs, flags) = (members.wire_id() | COLLECTIVE, flag::SYNCHRONOUS | flag::DETACHED);
        let envelope = Envelope { context: theirs, source: QUERY, tag: 0, derived: members.derived };
        let posting = Posting { peer, key, context: context | COLLECTIVE, session: INTERNAL, flags };
        Some(self.start_send(&Sending { posting, envelope }, &Buffer::empty(), None))
    }

    fn has_unsent(&self, peer: PeerId) -> bool {
        let mut sends = self.requests.iter().filter(|it| it.work == Work::Send && it.session != INTERNAL);
        sends.any(|send| send.peer == peer && send.phase == Phase::Waiting)
    }

    /// Says whether a message that is being refused is a query whose answer must wait.
    pub(super) fn hold_close_query(&mut self, message: &Message) -> bool {
        let must_wait = message.key.source() == QUERY && self.has_unsent(message.peer);
        self.damage.close_queries.extend(must_wait.then_some((message.peer, message.send)));
        must_wait
    }

    /// Gives the answers that were held back, as far as the messages before them have left.
    pub fn answer_close_queries(&mut self) {
        for (peer, query) in take(&mut self.damage.close_queries) {
            if self.has_unsent(peer) {
                self.damage.close_queries.push((peer, query));
            } else {
                self.tell_about(peer, Kind::Refused, query, NO_TOKEN, 0);
            }
        }
    }
}
