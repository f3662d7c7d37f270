//! Messages whose bytes stay with the sender until a receive is matched. They then come in frames that the
//! receiver asks for, or by direct access. Each side is done once all its bytes are accounted for.

use super::*;

impl Protocol {
    /// The header and body of a send's RTS.
    pub(super) fn rts(&self, id: RequestId, send: Token) -> (Header, Vec<u8>) {
        let (slot, len) = (&self.requests[id], self.requests[id].buffer.len());
        let mut header = Header::with_envelope(Kind::Rts, &slot.envelope, send);
        let ticket = slot.rendezvous.as_ref().map_or(&[][..], |it| &it.ticket);
        (header.len, header.ticket, header.flags) = (len as u64, ticket.len() as u16, slot.flags);
        if let Some(error) = slot.error.as_ref().filter(|_| slot.has(flag::POISON)) {
            return (header, error.encode());
        }
        let mut body = [ticket, &[0; HEAD_LIMIT][..len.min(HEAD_LIMIT)]].concat();
        slot.buffer.pack(0, &mut body[ticket.len()..]);
        (header, body)
    }

    /// Starts to move a message into the receive that has matched it.
    pub(super) fn start_rendezvous(&mut self, id: RequestId, message: &Message, rts: &Rts) {
        let (&Message { send, len: announced, .. }, &Rts(flags, head, ref body)) = (message, rts);
        let ticket = body.get(..head.into()).unwrap_or_default();
        let slot = &mut self.requests[id];
        let (peer, len, session) = (slot.peer, slot.remaining, slot.session);
        let way = self.peers.entry(peer).ways.rendezvous(len, slot.flags & flags & flag::BLOCKING != 0);
        let is_direct = !ticket.is_empty() && (way == Way::Direct || flags & flag::STAGED != 0);
        slot.rendezvous = Some(Box::new(Rendezvous { other: send, ticket: Ticket::from_slice(ticket) }));
        if self.departure(peer, session).is_some() {
            return self.settle_receive(id);
        }
        if len < announced || len == 0 {
            self.tell_done(id, send, len..announced);
        }
        match (len, is_direct) {
            (0, _) => self.end(id, None),
            (_, true) => self.actions.push_back(Action::Fetch(id)),
            (_, false) => self.on_copied(id, 0..len, false),
        }
    }

    /// Lets the sender of a receive's message copy pieces too.
    pub fn share(&mut self, id: RequestId, ticket: &[u8]) {
        let slot = &self.requests[id];
        let send = slot.rendezvous.as_ref().map_or(NO_TOKEN, |it| it.other);
        self.tell(
            slot.peer,
            Header::about(Kind::Share, send, slot.token, 0..slot.status.len),
            ticket,
            Some(id),
        );
    }

    pub(super) fn on_share(&mut self, id: RequestId, receive: Token, len: usize, ticket: &[u8]) {
        let slot = &mut self.requests[id];
        if let Some(rendezvous) = &mut slot.rendezvous {
            (slot.phase, rendezvous.other) = (Phase::Moving, receive);
            self.actions.push_back(Action::Help(id, len.min(slot.buffer.len()), Ticket::from_slice(ticket)));
        }
    }

    /// Some bytes of a send or a receive have been copied directly, or else must go in frames.
    pub fn on_copied(&mut self, id: RequestId, bytes: Range<usize>, has_worked: bool) {
        let slot = &self.requests[id];
        let Some(other) = slot.rendezvous.as_ref().filter(|_| slot.is_active()).map(|it| it.other) else {
            return;
        };
        if has_worked {
            self.tell_done(id, other, bytes.clone());
            self.account(id, bytes.len());
        } else if slot.work == Work::Receive {
            self.tell(slot.peer, Header::about(Kind::Cts, other, slot.token, bytes), &[], None);
        } else {
            self.on_cts(id, other, bytes);
        }
    }

    /// Tells the `other` end of a request that it is matched, and that some of its bytes need no more moving.
    pub(super) fn tell_done(&mut self, id: RequestId, other: Token, bytes: Range<usize>) {
        let slot = &self.requests[id];
        let (send, receive) = if slot.work == Work::Receive { (other, NO_TOKEN) } else { (NO_TOKEN, other) };
        self.tell(slot.peer, Header::about(Kind::Fin, send, receive, bytes), &[], Some(id));
    }

    pub(super) fn on_cts(&mut self, id: RequestId, receive: Token, bytes: Range<usize>) {
        let slot = &mut self.requests[id];
        (slot.phase, slot.flags) = (Phase::Moving, slot.flags | flag::PIPELINED);
        let (peer, send) = (slot.peer, slot.token);
        self.freshen(peer).streams.push_back(Stream { send, receive, bytes });
    }

    /// Counts bytes of a matched transfer as moved, and ends it with the last.
    pub(super) fn account(&mut self, id: RequestId, bytes: usize) {
        let slot = &mut self.requests[id];
        (slot.phase, slot.remaining) = (Phase::Moving, slot.remaining.saturating_sub(bytes));
        if slot.remaining > 0 {
            return;
        }
        if let (Work::Send, Some(it)) = (slot.work, &slot.rendezvous) {
            let way =
                if it.ticket.is_empty() || slot.has(flag::PIPELINED) { Way::Pipelined } else { Way::Direct };
            self.counters.ways[way as usize] += 1;
        } else if slot.work == Work::Receive && os::valgrind::is_running() {
            // The sender or an adapter may have written them.
            slot.buffer.runs(0, slot.status.len).for_each(os::valgrind::received);
        }
        self.end(id, None);
    }
}
