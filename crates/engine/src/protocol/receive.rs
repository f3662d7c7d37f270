//! Posting a receive, and bringing it together with its message.

use datatype::Buffer;
use transport::network::SPAN_LIMIT;

use super::bulk::{Offer, Transfer};
use super::closing::QUERY;
use super::contexts::COLLECTIVE;
use super::links::SHORT_LIMIT;
use super::requeue::Requeued;
use super::send::ROOMY_EAGER_LIMIT;
use super::slots::{NO_TOKEN, Phase, Token, Work, flag};
use super::spares::Bytes;
use super::wire::{Envelope, Header, Kind};
use super::{Core, Intake, PeerId, RequestId, Route};
use crate::matching::{Key, Matcher};
use crate::{Class, CommId, Error, Status};

/// What a receive takes, and on which communicator.
#[derive(Clone, Copy)]
pub struct Posting {
    /// `ANY` with a wildcard source.
    pub peer: PeerId,
    pub key: Key,
    pub context: u32,
    pub session: u32,
}

/// A message that has no receive yet.
pub struct Message {
    pub peer: PeerId,
    pub source: u32,
    pub tag: u32,
    pub len: usize,
    /// The send that waits to hear of the match, if any.
    pub send: Token,
    /// Its place in the order of arrival; 0 until it is stored.
    pub arrival: u64,
    pub body: Body,
}

pub enum Body {
    Bytes(Bytes),
    Offer(Box<Offer>),
    /// In the buffer of a send of this process.
    Own,
    Poison(Error),
    /// From a receive that was given up.
    Requeued(Requeued),
}

/// An eager message whose later frames are still to come.
pub enum Partial {
    Matched {
        receive: Token,
        send: Token,
        offset: usize,
        len: usize,
    },
    /// It joins the queue only once it is whole; no other envelope of its sender comes between.
    Unmatched(Envelope, Message),
}

impl Message {
    pub fn status(&self) -> Status {
        Status { source: self.source, tag: self.tag, len: self.len, cancelled: false }
    }

    pub(super) fn key(&self) -> Key {
        Key::new(self.source, self.tag)
    }

    /// Whether its first bytes are here. Asked under the engine's lock.
    pub fn has_head(&self) -> bool {
        !matches!(&self.body, Body::Requeued(contents) if contents.lock().unwrap().bytes.is_none())
    }

    fn is_brisk_offer(&self) -> bool {
        matches!(&self.body, Body::Offer(offer) if offer.is_brisk)
    }

    pub(super) fn memory(&self) -> u64 {
        let outside = match &self.body {
            Body::Bytes(bytes) if bytes.spilled() => bytes.capacity(),
            Body::Offer(offer) => size_of::<Offer>() + offer.body.len(),
            Body::Requeued(_) => self.len,
            _ => 0,
        };
        (size_of::<Self>() + 16 + outside) as u64
    }
}

impl Core {
    #[inline(always)]
    pub(super) fn count_received(&mut self, len: usize) {
        self.counters.messages_received += 1;
        self.counters.bytes_received += len as u64;
    }

    #[inline(always)]
    pub(super) fn new_receive(&mut self, posting: &Posting, buffer: &Buffer, flags: u8) -> RequestId {
        let (id, slot) = self.slots.start(Work::Receive, flags);
        slot.describe_receive(posting, buffer);
        slot.is_plain = buffer.contiguous().is_some();
        id
    }

    #[inline]
    pub fn start_receive(&mut self, posting: &Posting, buffer: &Buffer, flags: u8) -> RequestId {
        let id = self.new_receive(posting, buffer, flags);
        self.post(id, posting, buffer, flags)
    }

    /// As `start_receive`. `intake` applies to a message on its sender's stage.
    pub fn start_receive_through(
        &mut self,
        posting: &Posting,
        buffer: &Buffer,
        flags: u8,
        intake: Intake,
    ) -> RequestId {
        let id = self.new_receive(posting, buffer, flags);
        (self.slots[id].transfer, self.slots[id].is_plain) = (Some(Transfer::through(intake)), false);
        self.post(id, posting, buffer, flags)
    }

    #[inline(always)]
    fn post(&mut self, id: RequestId, posting: &Posting, buffer: &Buffer, flags: u8) -> RequestId {
        let matcher = self.contexts.matcher(posting.context);
        if matcher.unexpected.len() == 0 {
            self.slots[id].order = matcher.posted.push(posting.key.0, id);
        } else if let Some(message) = self.take_unexpected(posting) {
            self.deliver(id, message);
            return id;
        } else {
            self.slots[id].order = self.contexts.matcher(posting.context).posted.push(posting.key.0, id);
        }
        if self.departures != 0 {
            if self.audit.is_some() {
                self.audit_receive(id);
            }
            self.settle_receive(id);
        }
        if !self.flow.paused.is_empty() {
            self.ask_paused(posting);
        } else if buffer.len() > ROOMY_EAGER_LIMIT && flags & flag::BLOCKING == 0 {
            self.advertise(id);
        }
        id
    }

    pub fn start_matched_receive(
        &mut self,
        posting: &Posting,
        message: Message,
        buffer: &Buffer,
        flags: u8,
    ) -> RequestId {
        let id = self.new_receive(posting, buffer, flags);
        self.deliver(id, message);
        id
    }

    /// The message that a probe finds.
    pub fn peek_message(&mut self, posting: &Posting) -> Option<Status> {
        let matcher = self.contexts.matcher(posting.context);
        match matcher.find_message(posting.key) {
            Some(place) => matcher.unexpected.get(place).map(Message::status),
            None if self.flow.paused.is_empty() => None,
            None => self.peek_proposal(posting),
        }
    }

    /// The message that a matched probe takes.
    pub fn take_message(&mut self, posting: &Posting) -> Option<Message> {
        match self.take_unexpected(posting) {
            None if !self.flow.paused.is_empty() => self.take_proposal(posting),
            found => found,
        }
    }

    /// As `take_message`, for a user, who may wait for anything before receiving it.
    pub fn hand_out_message(&mut self, posting: &Posting) -> Option<Message> {
        let mut message = self.take_message(posting)?;
        self.fetch_if_brisk(&mut message, posting.session);
        Some(message)
    }

    fn take_unexpected(&mut self, posting: &Posting) -> Option<Message> {
        let place = self.contexts.matcher(posting.context).find_message(posting.key)?;
        self.remove_message(posting.context, place)
    }

    pub(super) fn remove_message(&mut self, context: u32, place: usize) -> Option<Message> {
        let message = self.contexts.matcher(context).unexpected.take(place)?;
        self.refund(message.peer, message.memory());
        Some(message)
    }

    /// Takes a receive out of its queue, unless it is matched or its sender has begun to fill it.
    pub fn unpost(&mut self, id: RequestId) -> bool {
        if self.slots[id].phase != Phase::Waiting || !self.withdraw_advert(id) {
            return false;
        }
        let posted = &mut self.contexts.matcher(self.slots[id].context).posted;
        posted.find_ticket(self.slots[id].order).and_then(|place| posted.take(place)).is_some()
    }

    #[inline]
    fn matcher_for(&mut self, envelope: &Envelope) -> Option<&mut Matcher<RequestId, Message>> {
        let context = self.contexts.resolve(envelope)?;
        Some(self.contexts.matcher(context))
    }

    pub(super) fn is_expected(&mut self, envelope: &Envelope) -> bool {
        let key = Key::new(envelope.source, envelope.tag);
        self.matcher_for(envelope).is_some_and(|matcher| matcher.find_receive(key).is_some())
    }

    #[inline]
    fn take_receive(&mut self, envelope: &Envelope) -> Option<RequestId> {
        self.matcher_for(envelope)?.take_receive(Key::new(envelope.source, envelope.tag))
    }

    /// An eager message of `len` bytes, of which `bytes` are the first.
    pub(super) fn on_eager(
        &mut self,
        peer: PeerId,
        envelope: &Envelope,
        len: usize,
        send: Token,
        bytes: &[u8],
    ) {
        let Some(id) = self.take_receive(envelope) else {
            return self.on_unexpected(peer, envelope, len, send, bytes);
        };
        let message = Status { source: envelope.source, tag: envelope.tag, len, cancelled: false };
        let accepted = self.accept(id, peer, message);
        self.slots[id].buffer.unpack(0, &bytes[..accepted.min(bytes.len())]);
        if bytes.len() < len {
            let receive = self.slots.token(id);
            self.links.peer(peer).partial =
                Some(Partial::Matched { receive, send, offset: bytes.len(), len });
        } else {
            self.end_eager(id, send);
        }
    }

    #[inline(never)]
    fn on_unexpected(&mut self, peer: PeerId, envelope: &Envelope, len: usize, send: Token, bytes: &[u8]) {
        let mut stored = self.spares.take(len);
        stored.extend_from_slice(bytes);
        let message = Message {
            peer,
            source: envelope.source,
            tag: envelope.tag,
            len,
            send,
            arrival: 0,
            body: Body::Bytes(stored),
        };
        if bytes.len() < len {
            self.links.peer(peer).partial = Some(Partial::Unmatched(*envelope, message));
        } else {
            self.store(envelope, message);
        }
    }

    pub(super) fn on_more(&mut self, peer: PeerId, bytes: &[u8]) {
        match self.links.peer(peer).partial.take() {
            Some(Partial::Matched { receive, send, offset, len }) => {
                let Some(id) = self.slots.active(receive, Work::Receive, peer) else { return };
                let buffer = &self.slots[id].buffer;
                if let Some(room) = buffer.len().checked_sub(offset) {
                    buffer.unpack(offset, &bytes[..room.min(bytes.len())]);
                }
                let offset = offset + bytes.len();
                if offset < len {
                    self.links.peer(peer).partial = Some(Partial::Matched { receive, send, offset, len });
                } else {
                    self.end_eager(id, send);
                }
            }
            Some(Partial::Unmatched(envelope, mut message)) => {
                let Body::Bytes(stored) = &mut message.body else { return };
                stored.extend_from_slice(bytes);
                if stored.len() < message.len {
                    self.links.peer(peer).partial = Some(Partial::Unmatched(envelope, message));
                } else {
                    self.arrive(&envelope, message);
                }
            }
            None => {}
        }
    }

    #[inline(always)]
    fn end_eager(&mut self, id: RequestId, send: Token) {
        if send == NO_TOKEN && self.slots[id].flags & flag::ADVERTISED == 0 {
            return self.slots.finish(id);
        }
        if self.audit.is_some() {
            self.audit_match(id, send);
        }
        self.tell_taken(id, send, 0);
        self.end(id, None);
    }

    /// Tells a waiting sender that its message is matched, and `len` more bytes are accounted for.
    pub(super) fn tell_taken(&mut self, id: RequestId, send: Token, len: usize) {
        if send != NO_TOKEN {
            self.tell(
                self.slots[id].peer,
                Header::about(Kind::Taken, send, NO_TOKEN, 0..len).bytes(),
                Some(id),
            );
        }
    }

    pub(super) fn arrive(&mut self, envelope: &Envelope, message: Message) {
        match self.take_receive(envelope) {
            Some(id) => self.deliver(id, message),
            None => self.store(envelope, message),
        }
    }

    fn store(&mut self, envelope: &Envelope, mut message: Message) {
        let open =
            self.contexts.resolve(envelope).filter(|&id| self.contexts.get(id).is_some_and(|it| !it.closed));
        let Some(context) = open else { return self.refuse(&message) };
        if self.is_overtaken(context, message.tag) {
            return self.refuse_on(context, &message);
        }
        self.charge(message.peer, message.memory());
        if let Some(tracer) = &mut self.tracer {
            tracer.unexpected = Some(message.peer);
        }
        let is_brisk = message.is_brisk_offer();
        message.arrival = self.slots.next_arrival();
        let ticket = self.contexts.matcher(context).unexpected.push(message.key().0, message);
        if is_brisk {
            self.brisk.0.push_back((context, ticket));
        }
        self.slots.wake_watchers();
    }

    /// Drops a message, and frees its sender from waiting for a match.
    pub fn refuse(&mut self, message: &Message) {
        if message.send == NO_TOKEN {
        } else if message.source == QUERY {
            self.answer_close_query(message.peer, message.send);
        } else if self.links.peer(message.peer).route != Route::Own {
            self.tell(message.peer, Header::about(Kind::Refused, message.send, NO_TOKEN, 0..0).bytes(), None);
        } else if let Some(send) = self.slots.active(message.send, Work::Send, message.peer) {
            self.on_refused(send);
        }
    }

    /// Refuses the messages that wait on a context, and all later ones that find no receive.
    pub fn close_context(&mut self, id: u32) {
        if self.audit.is_some() {
            self.audit_messages(id);
        }
        self.contexts.get(id).into_iter().for_each(|context| context.closed = true);
        self.forget_revocation(id);
        for context in [id, id | COLLECTIVE] {
            while let Some(message) = self.remove_message(context, 0) {
                self.refuse(&message);
            }
        }
    }

    /// Removes the message that a `Retract` names, if it is still unmatched.
    pub(super) fn retract(&mut self, peer: PeerId, header: &Header) -> bool {
        let Some(context) = self.contexts.resolve(&header.envelope()) else { return false };
        let named =
            |(_, _, message): &(_, _, &Message)| message.peer == peer && message.send == { header.send };
        let place = self.contexts.matcher(context).unexpected.iter().find(named).map(|(place, ..)| place);
        place.and_then(|place| self.remove_message(context, place)).is_some()
    }

    pub(super) fn deliver(&mut self, id: RequestId, mut message: Message) {
        if let Body::Requeued(contents) = &message.body {
            return self.deliver_requeued(id, &message, contents);
        }
        // Asking for frames would need the sender in MPI, which a buffered message does not.
        if message.is_brisk_offer() && self.slots[id].buffer.spans(SPAN_LIMIT).is_none() {
            self.fetch_if_brisk(&mut message, self.slots[id].session);
        }
        let accepted = self.accept(id, message.peer, message.status());
        if message.arrival != 0 {
            self.slots[id].arrival = message.arrival;
        }
        match message.body {
            Body::Requeued(_) => unreachable!("it is delivered above"),
            Body::Bytes(bytes) => {
                self.slots[id].buffer.unpack(0, &bytes[..accepted]);
                self.spares.keep(bytes);
                self.end_eager(id, message.send);
            }
            Body::Offer(offer) => self.start_bulk(id, message.send, message.len, &offer),
            Body::Poison(error) => self.end(id, Some(error)),
            Body::Own => {
                if let Some(send) = self.slots.active(message.send, Work::Send, message.peer) {
                    self.slots[id].buffer.copy_from(&self.slots[send].buffer);
                    if self.audit.is_some() {
                        self.audit_match(id, message.send);
                    }
                    self.end(send, None);
                }
                self.slots.finish(id);
            }
        }
    }

    /// Records a match, and returns how many of the message's bytes the buffer takes.
    #[inline(always)]
    pub(super) fn accept(&mut self, id: RequestId, peer: PeerId, message: Status) -> usize {
        let arrival = self.slots.next_arrival();
        let slot = &mut self.slots[id];
        let len = message.len.min(slot.buffer.len());
        slot.arrival = arrival;
        (slot.phase, slot.peer, slot.rank, slot.remaining) = (Phase::Moving, peer, message.source, len);
        slot.status = Status { len, ..message };
        if len < message.len {
            slot.error = Some(truncated(message, len, slot.context));
        } else if len < slot.buffer.len() && slot.buffer.contiguous().is_none() {
            slot.error = ends_inside_element(message, &slot.buffer, slot.context);
        }
        if slot.buffer.len() > SHORT_LIMIT {
            self.last_was_long = len > SHORT_LIMIT;
        }
        self.count_received(len);
        if self.tracer.is_some() {
            self.trace_match(id);
        }
        len
    }
}

#[cold]
fn truncated(message: Status, room: usize, context: u32) -> Error {
    let Status { source, tag, len, .. } = message;
    let tag = if context & COLLECTIVE == 0 { format!(" with tag {tag}") } else { String::new() };
    let text = format!(
        "message truncated: rank {source} sent {len} bytes{tag}, but the receive's count and datatype hold only {room}"
    );
    Error::new(Class::Truncate, text).about(source).on(CommId::of(context))
}

/// Only a buffer with gaps still knows its datatype here.
#[cold]
fn ends_inside_element(message: Status, buffer: &Buffer, context: u32) -> Option<Error> {
    let Status { source, tag, len, .. } = message;
    (context & COLLECTIVE == 0 && buffer.datatype()?.elements_in(len).is_none()).then(|| {
        let text = format!(
            "the {len} bytes that rank {source} sent with tag {tag} end inside an element of the receive's datatype; make the two types agree"
        );
        Error::new(Class::Type, text).about(source).on(CommId::of(context))
    })
}
