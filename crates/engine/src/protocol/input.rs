//! Hands each frame that comes to its step.

use super::*;

impl Protocol {
    /// Says no, and does nothing, unless the frame is a plain message that has a receive or `may_queue`.
    #[inline(always)]
    pub fn on_short_frame(&mut self, peer: PeerId, frame: &[u8], may_queue: bool) -> bool {
        let Some((envelope, bytes)) = parse_short(frame) else { return false };
        match self.take_receive(&envelope) {
            Some(id) => self.on_expected(id, peer, envelope.key(), bytes.len(), NO_TOKEN, bytes),
            None if may_queue => self.on_unexpected(peer, envelope, bytes.len(), NO_TOKEN, bytes),
            None => return false,
        }
        true
    }

    #[inline(never)]
    pub fn on_frame(&mut self, peer: PeerId, frame: &[u8]) {
        if self.on_short_frame(peer, frame, true) {
            return;
        }
        let Some((kind, header, body)) = Header::parse(frame) else {
            return self.on_lost(peer, "it sent a frame that this release does not know".to_owned());
        };
        let (envelope, offset, len) = (header.envelope(), header.offset as usize, header.len as usize);
        let send = self.requests.active(header.send, Work::Send, peer);
        let receive = self.requests.active(header.receive, Work::Receive, peer);
        let announced = || Message::of_rts(peer, header, body);
        match (kind, send, receive) {
            (Kind::Eager, ..) => self.on_eager(peer, &envelope, len, header.send, body),
            (Kind::More, ..) => self.on_more(peer, body),
            (Kind::Rts, ..) if header.receive == 0 => self.arrive(&envelope, announced()),
            (Kind::Rts, ..) => self.on_proposal(header.receive, &envelope, announced()),
            (Kind::Cts, Some(id), _) => self.on_cts(id, header.receive, offset..offset + len),
            (Kind::Data, _, Some(id)) => {
                self.requests[id].store(offset, body);
                self.account(id, body.len());
            }
            (Kind::Share, Some(id), _) => self.on_share(id, header.receive, len, body),
            (Kind::Fin, Some(id), _) | (Kind::Fin, _, Some(id)) => self.account(id, len),
            (Kind::Refused, Some(id), _) => self.on_refusal(id, len == 1),
            (Kind::Retract, ..) => self.retract(peer, header.send),
            (Kind::Revoke, ..) => self.on_revoke(&envelope),
            (Kind::Pause, ..) => self.on_pause(peer, header.receive),
            (Kind::Want, ..) => self.on_want(peer, &envelope),
            (Kind::Oldest, ..) => self.on_oldest(peer, header.send),
            (Kind::Accept, ..) => self.on_accept(peer, &envelope, header.send, header.len == 1),
            (Kind::Hello, ..) => self.on_hello(peer),
            (Kind::Welcome, ..) => self.peers.entry(peer).welcomed = true,
            (Kind::Goodbye, ..) => self.on_goodbye(peer, len),
            (Kind::Label | Kind::Excuse | Kind::Clock, ..) => {
                self.show(Event::Note(peer, kind, header, body))
            }
            // News of a request that has ended in another way.
            _ => {}
        }
    }

    /// The refuser could not tell of a revocation in the usual way if it had yet to make the communicator.
    fn on_refusal(&mut self, id: RequestId, is_revoked: bool) {
        let Slot { posting: Posting { peer, context, .. }, token, envelope, .. } = self.requests[id];
        if is_revoked && self.contexts.get(context).is_some() {
            self.learn_of_revocation(context & !COLLECTIVE);
        }
        self.requests.active(token, Work::Send, peer).inspect(|&id| self.on_refused(id));
        self.serve_wants(peer, &envelope);
    }
}
