//! Probes, and the messages that they have matched and that are yet to be received.

use std::collections::hash_map::Entry;

use super::*;

impl Protocol {
    /// Whether a probe would find nothing, and have nobody to ask.
    #[inline(always)]
    pub fn has_none_for(&mut self, context: u32, key: Key) -> bool {
        let unexpected = &mut self.contexts.queues(context).unexpected;
        (unexpected.is_empty() || unexpected.find(key).is_none()) && !self.has_paused_senders()
    }

    /// The message that a probe finds.
    pub fn peek_message(&mut self, posting: &Posting) -> Option<Status> {
        let unexpected = &mut self.contexts.queues(posting.context).unexpected;
        match unexpected.probe(posting.key) {
            Some(place) => unexpected.get(place).map(|message| message.status()),
            None => self.probe_proposals(posting).map(|(.., status)| status),
        }
    }

    /// Takes the message that a new receive would out of its queue.
    pub fn take_message(&mut self, posting: &Posting) -> Option<Message> {
        match self.contexts.queues(posting.context).unexpected.find(posting.key) {
            Some(place) => self.remove_message(posting.context, place),
            None => {
                self.probe_proposals(posting).and_then(|(peer, place, _)| self.accept_proposal(peer, place))
            }
        }
    }

    /// Does a matched probe.
    pub fn match_message(&mut self, posting: &Posting) -> Option<Probed> {
        self.take_message(posting).map(|message| self.set_aside(posting, message))
    }

    /// As `match_message`, for a plain one that has just come.
    #[inline]
    pub fn match_bytes(&mut self, posting: &Posting, peer: PeerId, key: Key, bytes: &[u8]) -> Probed {
        self.arrivals += 1;
        let (len, body) = (bytes.len(), Body::Bytes(self.spares.filled(bytes, bytes.len())));
        self.set_aside(posting, Message { peer, key, len, send: NO_TOKEN, arrival: self.arrivals, body })
    }

    #[inline(always)]
    fn set_aside(&mut self, posting: &Posting, message: Message) -> Probed {
        let (status, limit) = (message.status(), MessageId::LIMIT / LANES as u32);
        let has_room = self.matched.len() < limit as usize;
        assert!(has_room, "{limit} messages are matched, which is the limit; receive some");
        loop {
            self.last_matched = (self.last_matched + 1) % limit;
            let id = MessageId(self.last_matched * LANES as u32 + u32::from(self.lane));
            if let Entry::Vacant(entry) = self.matched.entry(id) {
                entry.insert((Posting { peer: message.peer, key: message.key, ..*posting }, message));
                return Probed { id, status };
            }
        }
    }

    /// Receives a matched message, if it is plain and fits.
    #[inline]
    pub fn receive_matched(&mut self, id: MessageId, buffer: &Buffer) -> Option<Status> {
        self.needs_no_requests().then_some(())?;
        let Entry::Occupied(entry) = self.matched.entry(id) else { return None };
        let (_, message) = entry.get().1.is_plain_for(buffer).then(|| entry.remove())?;
        Some(self.receive_plain(message, buffer))
    }

    /// As `receive_matched`, for just what follows the first `skipped` bytes. The buffer has that length.
    pub fn receive_rest(&mut self, id: MessageId, skipped: usize, buffer: &Buffer) -> bool {
        if !self.needs_no_requests() || !self.matched.get(&id).is_some_and(|(_, it)| it.is_plain()) {
            return false;
        }
        if let Some((_, Message { body: Body::Bytes(bytes), len, .. })) = self.matched.remove(&id) {
            buffer.unpack(0, &bytes[skipped..len]);
            self.count_received(len);
            self.spares.keep(bytes);
        }
        true
    }

    /// Copies a message's first bytes, up to [`HEAD_LIMIT`], and says how many; `None` if they are still to come.
    pub fn read_head(&self, message: &Message, out: &mut [u8]) -> Option<usize> {
        let len = out.len().min(message.len).min(HEAD_LIMIT);
        match &message.body {
            Body::Bytes(bytes) => out[..len].copy_from_slice(&bytes[..len]),
            Body::Rts(Rts(_, head, body)) => out[..len].copy_from_slice(&body[usize::from(*head)..][..len]),
            Body::Own => match self.requests.active(message.send, Work::Send, message.peer) {
                Some(send) => self.requests[send].buffer.pack(0, &mut out[..len]),
                None => return Some(0),
            },
            Body::Requeued(contents) => match contents.lock().unwrap().bytes.as_ref()? {
                Ok(bytes) => out[..len].copy_from_slice(&bytes[..len]),
                Err(_) => return Some(0),
            },
            Body::Poison(_) => return Some(0),
        }
        Some(len)
    }
}
