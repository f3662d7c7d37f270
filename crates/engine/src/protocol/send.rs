//! Starting a send, choosing its way, and cancelling it.

use super::*;

impl Protocol {
    /// The route of a plain message that may leave now with no request, and whether it is past the inline way.
    pub fn clear_route(&self, peer: PeerId, len: usize) -> Option<(Route, bool)> {
        let peer = self.peers.known(peer)?;
        (len < peer.clear).then_some((peer.route, len >= peer.ways.inline))
    }

    pub fn count_sent(&mut self, len: usize) {
        self.counters.messages_sent += 1;
        self.counters.bytes_sent += len as u64;
    }

    /// With `poison`, the receiver gets that error in place of data.
    pub fn start_send(&mut self, sending: &Sending, buffer: &Buffer, poison: Option<Error>) -> RequestId {
        self.count_sent(buffer.len());
        let slot = self.requests.start(Work::Send, sending);
        slot.flags |= if poison.is_some() { flag::POISON } else { 0 };
        (slot.envelope, slot.buffer, slot.remaining, slot.error) =
            (sending.envelope, buffer.clone(), buffer.len(), poison);
        let id = slot.id();
        self.observe(|| Event::Send(id));
        match sending.peer {
            _ if self.settle_revoked(id) => {}
            peer if !self.still_receives(peer, sending.session) => self.settle_send(id),
            peer if peer == self.peers.me => self.send_to_self(id),
            peer => self.send_to(peer, id),
        }
        id
    }

    fn send_to(&mut self, peer: PeerId, id: RequestId) {
        self.freshen(peer).clear = 0;
        let (link, slot) = (self.peers.entry(peer), &mut self.requests[id]);
        let is_staged = slot.has(flag::STAGED);
        if is_staged || (!link.ways.is_eager(slot.remaining) && !slot.has(flag::POISON)) {
            slot.rendezvous = Some(Box::default());
            self.actions.extend((is_staged || link.ways.has_direct).then_some(Action::Expose(id)));
        }
        if link.holding.is_some() { self.hold(id) } else { link.envelopes.push_back(slot.token) }
    }

    fn send_to_self(&mut self, id: RequestId) {
        let me = self.peers.me;
        self.review_clear(me);
        let slot = &mut self.requests[id];
        slot.phase = Phase::Unmatched;
        let (envelope, len, token, error) = (slot.envelope, slot.buffer.len(), slot.token, slot.error.take());
        // A blocking send to oneself can only return if it is buffered, whatever its size.
        let is_eager = self.peers.entry(me).ways.is_eager(len) || slot.has(flag::BLOCKING);
        let is_buffered = is_eager && !slot.has(flag::SYNCHRONOUS) && !self.is_expected(&envelope);
        let body = match error {
            Some(error) => Body::Poison(error),
            None if is_buffered => Body::Bytes(self.requests[id].buffer.to_vec().into()),
            None => return self.arrive(&envelope, Message::new(me, envelope.key(), len, token, Body::Own)),
        };
        self.counters.ways[Way::Buffered as usize] += 1;
        self.arrive(&envelope, Message::new(me, envelope.key(), len, NO_TOKEN, body));
        self.requests.finish(id);
    }

    /// The receiver will never match this send. Only a synchronous one needs to know.
    pub(super) fn on_refused(&mut self, id: RequestId) {
        self.observe(|| Event::Refusal(id));
        let revocation = self.revocation(&self.requests[id]);
        let slot = &mut self.requests[id];
        if revocation.is_some() {
            self.end(id, revocation);
        } else if slot.has(flag::RETRACTING) {
            self.end_cancelled(id);
        } else if slot.has(flag::SYNCHRONOUS) && !slot.has(flag::DETACHED) {
            slot.flags |= flag::REFUSED;
            self.requests.wake(id);
            self.damage.changes += 1;
        } else {
            self.end(id, None);
        }
    }

    pub(super) fn cancel_send(&mut self, id: RequestId) {
        let slot = &mut self.requests[id];
        if slot.phase == Phase::Waiting || (slot.is_active() && slot.has(flag::REFUSED)) {
            self.end_cancelled(id);
        } else if slot.phase == Phase::Unmatched && !slot.has(flag::RETRACTING) {
            slot.flags |= flag::RETRACTING;
            let (peer, token) = (slot.peer, slot.token);
            if peer == self.peers.me {
                self.retract(peer, token);
            } else {
                self.tell_about(peer, Kind::Retract, token, NO_TOKEN, 0);
            }
        } else if slot.phase == Phase::Moving && slot.rendezvous.is_none() && slot.has(flag::SYNCHRONOUS) {
            // The question follows the last of its eager frames.
            slot.flags |= flag::RETRACTING;
        }
    }
}
