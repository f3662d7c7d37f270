//! Posting a receive, and bringing it together with its message.

use super::*;

impl Requests {
    /// The receive is not posted. That is left out for a message in hand.
    #[inline(always)]
    pub fn start_receive(&mut self, posting: &Posting, buffer: &Buffer) -> &mut Slot {
        let slot = self.start(Work::Receive, posting);
        slot.buffer = buffer.clone();
        slot
    }
}

/// Receives.
impl Protocol {
    /// Matches a new receive with a message that waits, or else queues it. Unless it is done, says how many are pending.
    #[inline(always)]
    pub fn post(&mut self, posting: &Posting, buffer: &Buffer, intake: Option<Intake>) -> (RequestId, usize) {
        let slot = self.requests.start_receive(posting, buffer);
        if let Some(intake) = intake {
            slot.intake = Some(Box::new(intake));
        }
        let (id, queues) = (slot.id(), self.contexts.queues(posting.context));
        if !queues.unexpected.is_empty()
            && let Some(place) = queues.unexpected.find(posting.key)
        {
            self.deliver_unexpected(id, posting.context, place);
            return (id, self.requests[id].is_active().into());
        }
        slot.order = queues.posted.push(posting.key, id);
        let queued = queues.posted.len();
        if !self.needs_no_requests() || self.peers.state(posting.peer) != State::Running {
            self.post_with_care(id);
        }
        (id, queued)
    }

    #[cold]
    fn post_with_care(&mut self, id: RequestId) {
        let posting = self.requests[id].posting;
        self.observe(|| Event::Post(id));
        self.settle_receive(id);
        self.ask_paused(&posting);
    }

    #[inline(never)]
    fn deliver_unexpected(&mut self, id: RequestId, context: u32, place: Place) {
        if self.requests[id].has(flag::TENTATIVE) {
            let len = self.contexts.queues(context).unexpected.get(place).map_or(0, |message| message.len);
            if self.steps_aside(id, len) {
                return;
            }
        }
        self.remove_message(context, place).into_iter().for_each(|message| self.deliver(id, message));
    }

    /// Posts a receive so that no message matches it until [`Self::unpark`].
    #[cold]
    pub fn park(&mut self, posting: &Posting, buffer: &Buffer) -> RequestId {
        /// No rank, nor the source of a query.
        const NOBODY: u32 = ANY - 2;
        let slot = self.requests.start_receive(posting, buffer);
        let id = slot.id();
        slot.order = self.contexts.queues(posting.context).posted.push(Key::new(NOBODY, 0), id);
        self.post_with_care(id);
        id
    }

    /// Posts such a receive again, last in its queue, as one from `source`.
    #[cold]
    pub fn unpark(&mut self, id: RequestId, source: u32) {
        self.unpost(id);
        let (context, key) = (self.requests[id].context, Key::new(source, self.requests[id].key.tag()));
        let queues = self.contexts.queues(context);
        if let Some(place) = queues.unexpected.find(key) {
            return self.deliver_unexpected(id, context, place);
        }
        self.requests[id].order = queues.posted.push(key, id);
        let posting = self.requests[id].posting;
        self.ask_paused(&posting);
    }

    /// Takes a receive out of its queue, unless it is matched.
    pub fn unpost(&mut self, id: RequestId) -> bool {
        let slot = &self.requests[id];
        slot.is_posted() && self.contexts.queues(slot.context).posted.remove(slot.order).is_some()
    }

    /// Tries to cancel a send or a receive. Its outcome tells whether that worked.
    pub fn cancel(&mut self, id: RequestId) {
        match self.requests.pending(id).map(|slot| slot.work) {
            Some(Work::Send) => self.cancel_send(id),
            Some(Work::Receive) if self.unpost(id) => {
                self.end_cancelled(id);
                self.match_proposals();
            }
            _ => {}
        }
    }

    #[inline]
    pub fn deliver(&mut self, id: RequestId, message: Message) {
        if let Body::Requeued(contents) = &message.body {
            return self.deliver_requeued(id, &message, contents);
        }
        self.accept(id, message.peer, message.status(), message.arrival);
        self.count_match(id, self.requests[id].status.len, message.send);
        match message.body {
            Body::Bytes(bytes) => {
                self.requests[id].store(0, &bytes);
                self.spares.keep(bytes);
                self.end_eager(id, message.send);
            }
            Body::Rts(ref rts) => self.start_rendezvous(id, &message, rts),
            Body::Poison(error) => self.end(id, Some(error)),
            Body::Own | Body::Requeued(_) => {
                if let Some(send) = self.requests.active(message.send, Work::Send, message.peer) {
                    self.requests[id].buffer.copy_from(&self.requests[send].buffer);
                    self.counters.ways[Way::Direct as usize] += 1;
                    self.end(send, None);
                }
                self.requests.finish(id);
            }
        }
    }

    /// Cancels an unposted receive if it is tentative and `len` bytes do not fit. It is asked before the message
    /// is taken, which would cost that its turn among senders, or put a proposal ahead of older messages.
    #[inline(always)]
    pub(super) fn steps_aside(&mut self, id: RequestId, len: usize) -> bool {
        let slot = &self.requests[id];
        let is_outgrown = len > slot.buffer.len() && slot.has(flag::TENTATIVE);
        if is_outgrown {
            self.end_cancelled(id);
        }
        is_outgrown
    }

    /// Records a match.
    #[inline(always)]
    pub(super) fn accept(&mut self, id: RequestId, peer: PeerId, message: Status, arrival: u64) {
        let slot = &mut self.requests[id];
        slot.accept(peer, Status { len: message.len.min(slot.buffer.len()), ..message }, arrival);
        if !fits(&slot.buffer, message.len) {
            self.requests[id].error = self.misfit(id, message.len);
        }
    }

    pub(super) fn count_received(&mut self, len: usize) {
        self.counters.messages_received += 1;
        self.counters.bytes_received += len as u64;
    }

    #[inline(always)]
    fn count_match(&mut self, id: RequestId, len: usize, send: Token) {
        self.count_received(len);
        self.observe(|| Event::Match(id, send));
    }

    #[inline(always)]
    fn end_eager(&mut self, id: RequestId, send: Token) {
        if send != NO_TOKEN {
            self.tell_done(id, send, 0..0);
        }
        self.requests.finish(id);
    }
}

/// Messages that come.
impl Protocol {
    #[inline(always)]
    pub(super) fn take_receive(&mut self, envelope: &Envelope) -> Option<RequestId> {
        self.arrivals += 1;
        let context = self.contexts.resolve(envelope)?;
        self.contexts.queues(context).posted.take_for(envelope.key())
    }

    pub(super) fn is_expected(&mut self, envelope: &Envelope) -> bool {
        let context = self.contexts.resolve(envelope);
        context.is_some_and(|context| self.contexts.queues(context).posted.find(envelope.key()).is_some())
    }

    /// An eager message of `len` bytes, of which `bytes` are the first.
    #[inline(always)]
    pub fn on_eager(&mut self, peer: PeerId, envelope: &Envelope, len: usize, send: Token, bytes: &[u8]) {
        while let Some(id) = self.take_receive(envelope) {
            if !self.steps_aside(id, len) {
                return self.on_expected(id, peer, envelope.key(), len, send, bytes);
            }
        }
        self.on_unexpected(peer, *envelope, len, send, bytes);
    }

    #[inline(always)]
    pub(super) fn on_expected(
        &mut self,
        id: RequestId,
        peer: PeerId,
        key: Key,
        len: usize,
        send: Token,
        bytes: &[u8],
    ) {
        let (status, slot) = (key.status(len), &mut self.requests[id]);
        if bytes.len() == len && fits(&slot.buffer, len) {
            slot.accept(peer, status, self.arrivals);
            slot.store(0, bytes);
            self.count_match(id, len, send);
            self.end_eager(id, send);
        } else {
            self.begin_eager(id, peer, key, len, send, bytes);
        }
    }

    /// For a message that has more frames to come, or does not fit.
    #[inline(never)]
    fn begin_eager(&mut self, id: RequestId, peer: PeerId, key: Key, len: usize, send: Token, bytes: &[u8]) {
        self.accept(id, peer, key.status(len), self.arrivals);
        self.count_match(id, self.requests[id].status.len, send);
        let receive = self.requests[id].token;
        self.peers.entry(peer).partial = Some(Partial::Matched { receive, send, rest: 0..len });
        self.on_more(peer, bytes);
    }

    #[inline(never)]
    pub(super) fn on_unexpected(
        &mut self,
        peer: PeerId,
        envelope: Envelope,
        len: usize,
        send: Token,
        bytes: &[u8],
    ) {
        let message =
            Message::new(peer, envelope.key(), len, send, Body::Bytes(self.spares.filled(bytes, len)));
        if bytes.len() < len {
            self.peers.entry(peer).partial = Some(Partial::Unmatched(envelope, message));
        } else {
            self.store(&envelope, message);
        }
    }

    pub(super) fn on_more(&mut self, peer: PeerId, bytes: &[u8]) {
        let partial = &mut self.peers.entry(peer).partial;
        match partial {
            Some(Partial::Matched { receive, send, rest }) => {
                let Some(id) = self.requests.active(*receive, Work::Receive, peer) else {
                    return *partial = None;
                };
                self.requests[id].store(rest.start, bytes);
                rest.start += bytes.len();
                if let (send, true) = (*send, rest.start >= rest.end) {
                    *partial = None;
                    self.end_eager(id, send);
                }
            }
            Some(Partial::Unmatched(_, Message { len, body: Body::Bytes(stored), .. })) => {
                stored.extend_from_slice(bytes);
                if stored.len() >= *len
                    && let Some(Partial::Unmatched(envelope, message)) = partial.take()
                {
                    self.arrive(&envelope, message);
                }
            }
            _ => {}
        }
    }

    pub(super) fn arrive(&mut self, envelope: &Envelope, message: Message) {
        while let Some(id) = self.take_receive(envelope) {
            if !self.steps_aside(id, message.len) {
                return self.deliver(id, Message { arrival: self.arrivals, ..message });
            }
        }
        self.store(envelope, message);
    }

    #[inline]
    fn store(&mut self, envelope: &Envelope, message: Message) {
        let Some(context) = self.contexts.resolve(envelope) else { return self.refuse(&message, false) };
        let Some(known) = self.contexts.if_open(context) else { return self.refuse(&message, false) };
        let is_over = is_agreement(envelope.tag) && known.agreements.is_over(envelope.tag);
        if is_over || (self.is_revoked(context) && !is_agreement(envelope.tag)) {
            return self.refuse(&message, self.is_revoked(context));
        }
        self.observe(|| Event::Unexpected(message.peer, context, message.status(), message.send));
        self.enqueue(context, Message { arrival: self.arrivals, ..message });
    }
}

/// The unexpected queue.
impl Protocol {
    #[inline(always)]
    pub(super) fn enqueue(&mut self, context: u32, message: Message) {
        let Message { peer, key, send, arrival, .. } = message;
        self.charge(peer, message.memory());
        let place = self.contexts.queues(context).unexpected.insert(key, arrival, message);
        if send != NO_TOKEN {
            self.retractable.insert((peer, send), (context, place));
        }
        self.requests.wake_watchers();
    }

    #[inline(always)]
    pub(super) fn remove_message(&mut self, context: u32, place: Place) -> Option<Message> {
        let message = self.contexts.queues(context).unexpected.take(place)?;
        if message.send != NO_TOKEN {
            self.retractable.remove(&(message.peer, message.send));
        }
        self.refund(message.peer, message.memory());
        Some(message)
    }

    /// Drops a message, and frees its sender from waiting for a match. It must be told if a revocation is the
    /// cause, or it would blame a departure.
    pub fn refuse(&mut self, message: &Message, is_revoked: bool) {
        if message.send == NO_TOKEN || self.hold_close_query(message) {
        } else if message.peer != self.peers.me {
            self.tell_about(message.peer, Kind::Refused, message.send, NO_TOKEN, is_revoked.into());
        } else if let Some(send) = self.requests.active(message.send, Work::Send, message.peer) {
            self.on_refused(send);
        }
    }

    /// Whether a peer's send is unmatched here.
    pub fn could_retract(&self, peer: PeerId, send: Token) -> bool {
        self.retractable.contains_key(&(peer, send))
    }

    /// Refuses a send if it is still unmatched.
    pub(super) fn retract(&mut self, peer: PeerId, send: Token) {
        let message = match self.retractable.get(&(peer, send)) {
            Some(&(context, place)) => self.remove_message(context, place),
            None => self.retract_proposal(peer, send),
        };
        message.inspect(|message| self.refuse(message, false));
    }

    /// Refuses the waiting messages whose tags are `unwanted`.
    pub fn turn_away(&mut self, context: u32, unwanted: impl Fn(u32) -> bool) {
        let waiting = self.contexts.queues(context).unexpected.iter();
        let places = Vec::from_iter(waiting.filter(|(_, it)| unwanted(it.key.tag())).map(|(place, _)| place));
        for place in places {
            self.remove_message(context, place).inspect(|it| self.refuse(it, self.is_revoked(context)));
        }
    }

    /// Refuses the messages that wait on a context, and all later ones that find no receive.
    pub fn close_context(&mut self, id: u32) {
        self.observe(|| Event::Close(id));
        self.contexts.get(id).into_iter().for_each(|context| context.closed = true);
        self.damage.revoked.remove(&id);
        [id, id | COLLECTIVE].into_iter().for_each(|context| self.turn_away(context, |_| true));
    }
}
