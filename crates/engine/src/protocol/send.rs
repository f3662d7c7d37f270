//! Starting a send, choosing its protocol, and cancelling it.

use datatype::Buffer;
use transport::shm::Sender;

use super::links::Haste;
use super::receive::Body;
use super::slots::{NO_TOKEN, Phase, Work, flag};
use super::wire::{Envelope, Header, Kind, Short};
use super::{Core, Message, PeerId, RequestId, Route};
use crate::Error;

/// Up to here a message always goes without waiting for its receive.
pub(super) const EAGER_LIMIT: usize = 16 << 10;
/// And up to here while shared memory has room for it all, unless it goes as a brisk offer.
pub(crate) const ROOMY_EAGER_LIMIT: usize = 64 << 10;
/// The same on a crowded host, where a handshake costs context switches.
pub(crate) const CROWDED_EAGER_LIMIT: usize = 128 << 10;

const UNPOLLED_LIMIT: usize = 1 << 20;

/// Where a send goes, and from which communicator.
#[derive(Clone, Copy)]
pub struct Sending {
    pub peer: PeerId,
    pub rank: u32,
    pub envelope: Envelope,
    pub context: u32,
    pub session: u32,
}

impl Core {
    #[inline(always)]
    pub(super) fn count_sent(&mut self, len: usize) {
        self.counters.messages_sent += 1;
        self.counters.bytes_sent += len as u64;
    }

    #[inline(always)]
    pub(super) fn new_send(&mut self, sending: &Sending, buffer: &Buffer, flags: u8) -> RequestId {
        let Sending { peer, rank, envelope, context, session } = *sending;
        let (id, slot) = self.slots.start(Work::Send, flags);
        (slot.peer, slot.rank, slot.envelope, slot.context, slot.session) =
            (peer, rank, envelope, context, session);
        (slot.buffer, slot.remaining) = (buffer.clone(), buffer.len());
        id
    }

    /// Starts any send. With `poison`, the receiver gets that error in place of data.
    pub fn start_send(
        &mut self,
        sending: &Sending,
        buffer: &Buffer,
        flags: u8,
        poison: Option<Error>,
    ) -> RequestId {
        let Sending { peer, session, .. } = *sending;
        self.count_sent(buffer.len());
        let id = self.new_send(sending, buffer, flags | if poison.is_some() { flag::POISON } else { 0 });
        self.slots[id].error = poison;
        if self.audit.is_some() {
            self.audit_send(id);
        }
        let is_eventful = self.departures != 0;
        if is_eventful {
            self.trace_send(id);
        }
        if is_eventful && self.settle_revoked(id) {
        } else if !self.still_receives(peer, session) {
            self.settle_send(id);
        } else if self.links.peer(peer).route == Route::Own {
            self.send_to_self(id);
        } else {
            if !self.goes_eagerly(peer, buffer) {
                self.prepare_offer(id, false);
            }
            self.dispatch(id);
        }
        id
    }

    /// Emits a send's envelope to another process, or queues it.
    #[inline]
    pub(super) fn dispatch(&mut self, id: RequestId) {
        let (peer, len) = (self.slots[id].peer, self.slots[id].buffer.len());
        if self.links.peer(peer).holding.is_some() {
            self.hold(id);
        } else if !self.links.peer(peer).envelopes.is_empty() || !self.emit_envelope(id) {
            self.links.peer(peer).envelopes.push_back(self.slots.token(id));
            self.mark_backlogged(peer);
        }
        self.links.review_shortcut(peer);
        self.poll_now_and_then(peer, len);
    }

    /// A rank that only sends must still hear when it is paused. The shortcut has no time for that,
    /// but it runs out of known room at every lap of the ring, and then a send comes here and counts the lap.
    /// That counts for more than its bytes, since small messages take more room in a queue than in a ring.
    pub(super) fn poll_now_and_then(&mut self, peer: PeerId, len: usize) {
        let is_lap = len < self.links.peer(peer).shortcut;
        self.unpolled +=
            self.links.shm.as_ref().filter(|_| is_lap).map_or(len + 64, |shm| 4 * shm.ring_capacity());
        if self.unpolled > UNPOLLED_LIMIT {
            self.poll();
        }
    }

    fn goes_eagerly(&mut self, peer: PeerId, buffer: &Buffer) -> bool {
        let len = buffer.len();
        if len <= self.links.short_limit(peer) {
            return true;
        }
        if self.place_on_stage(peer, buffer).is_some() {
            return false;
        }
        if len <= EAGER_LIMIT {
            return true;
        }
        let (frames, limit) = (len.div_ceil(self.links.frame_payload(peer, len)), self.eager_limit());
        let peer = self.links.peer(peer);
        let has_room = |sender: &Sender| {
            (len <= ROOMY_EAGER_LIMIT && sender.has_room_for(len)) || sender.has_chunks_for(frames)
        };
        len <= limit && peer.envelopes.is_empty() && peer.sender.as_ref().is_some_and(has_room)
    }

    /// No longer message is ever buffered on its way to another rank.
    pub fn eager_limit(&self) -> usize {
        if self.job.crowded { CROWDED_EAGER_LIMIT } else { ROOMY_EAGER_LIMIT }
    }

    /// Emits a send's envelope and what goes with it. Says whether all of that is out.
    pub(super) fn emit_envelope(&mut self, id: RequestId) -> bool {
        let slot = &self.slots[id];
        let (peer, awaits_match) = (slot.peer, slot.transfer.is_some() || slot.has(flag::SYNCHRONOUS));
        let out = if slot.has(flag::POISON) {
            self.emit_poison(id)
        } else if slot.transfer.is_some() {
            self.emit_offer(id)
        } else {
            self.emit_eager(id)
        };
        if out {
            self.hold_until_flushed(peer, id);
            if awaits_match { self.slots[id].phase = Phase::Offered } else { self.slots.finish(id) }
        }
        out
    }

    fn emit_poison(&mut self, id: RequestId) -> bool {
        let slot = &self.slots[id];
        let error = slot.error.as_ref().map(Error::encode).unwrap_or_default();
        let frame = [Header::with_envelope(Kind::Poison, &slot.envelope).bytes(), &error].concat();
        self.emit_note(slot.peer, &frame)
    }

    fn emit_eager(&mut self, id: RequestId) -> bool {
        let token = self.slots.token(id);
        let slot = &mut self.slots[id];
        let (peer, envelope, len) = (slot.peer, slot.envelope, slot.buffer.len());
        let synchronous = slot.has(flag::SYNCHRONOUS);
        let haste = if slot.has(flag::BLOCKING) { Haste::Now } else { Haste::Batched };
        if !synchronous && envelope.derived == 0 && len <= self.links.short_limit(peer) {
            let short: Short = [envelope.context, envelope.source, envelope.tag];
            return self.links.emit(peer, bytemuck::bytes_of(&short), &slot.buffer, 0..len, haste).is_some();
        }
        let step = self.links.frame_payload(peer, len);
        while slot.remaining > 0 || slot.phase == Phase::Waiting {
            let header = Header::eager(
                &envelope,
                slot.phase == Phase::Waiting,
                len,
                if synchronous { token } else { NO_TOKEN },
            );
            let start = len - slot.remaining;
            let bytes = start..len.min(start + step);
            let Some(sent) = self.links.emit(peer, header.bytes(), &slot.buffer, bytes, haste) else {
                return false;
            };
            slot.remaining -= sent;
            slot.phase = Phase::Moving;
        }

        true
    }

    fn send_to_self(&mut self, id: RequestId) {
        let token = self.slots.token(id);
        let slot = &mut self.slots[id];
        slot.phase = Phase::Offered;
        let (envelope, len, peer, error) = (slot.envelope, slot.buffer.len(), slot.peer, slot.error.take());
        // A blocking send to oneself can only return if it is buffered, whatever its size.
        let buffered = !slot.has(flag::SYNCHRONOUS) && (len <= ROOMY_EAGER_LIMIT || slot.has(flag::BLOCKING));
        let message = |send, body| Message {
            peer,
            source: envelope.source,
            tag: envelope.tag,
            len,
            send,
            arrival: 0,
            body,
        };
        let body = match error {
            Some(error) => Body::Poison(error),
            None if buffered && !self.is_expected(&envelope) => {
                Body::Bytes(self.slots[id].buffer.to_vec().into())
            }
            None => return self.arrive(&envelope, message(token, Body::Own)),
        };
        self.arrive(&envelope, message(NO_TOKEN, body));
        self.slots.finish(id);
    }

    /// Counts bytes of a matched transfer as moved, and ends it with the last.
    pub(super) fn account(&mut self, id: RequestId, bytes: usize) {
        let slot = &mut self.slots[id];
        slot.phase = Phase::Moving;
        slot.remaining = slot.remaining.saturating_sub(bytes);
        if slot.remaining == 0 {
            self.end(id, None);
        }
    }

    /// The receiver will never match this send. Only a synchronous one needs to know.
    pub(super) fn on_refused(&mut self, id: RequestId) {
        if self.audit.is_some() {
            self.audit_refusal(id);
        }
        let revocation = self.revocation(self.slots[id].context, self.slots[id].envelope.tag);
        let slot = &mut self.slots[id];
        if revocation.is_some() {
            self.end(id, revocation);
        } else if slot.has(flag::RETRACTING) {
            self.end_cancelled(id);
        } else if slot.has(flag::SYNCHRONOUS) && !slot.has(flag::DETACHED) {
            slot.flags |= flag::REFUSED;
            self.slots.wake(id);
            self.departures += 1;
        } else {
            self.end(id, None);
        }
    }

    pub(super) fn cancel_send(&mut self, id: RequestId) {
        let token = self.slots.token(id);
        let slot = &mut self.slots[id];
        if slot.phase == Phase::Waiting || (slot.is_active() && slot.has(flag::REFUSED)) {
            self.end_cancelled(id);
        } else if slot.phase == Phase::Offered && !slot.has(flag::RETRACTING) {
            slot.flags |= flag::RETRACTING;
            let (peer, mut header) = (slot.peer, Header::with_envelope(Kind::Retract, &slot.envelope));
            header.send = token;
            if self.links.peer(peer).route != Route::Own {
                self.tell(peer, header.bytes(), None);
            } else if self.retract(peer, &header) {
                self.end_cancelled(id);
            }
        }
    }
}
