//! Mid-sized messages that could be buffered, but go as offers while a quick run of them is faster so.
//!
//! A program may rely on the buffering. So a receiver that has no receive for such an offer, and nothing else to
//! do, takes the bytes all the same.

use std::collections::VecDeque;
use std::time::Instant;

use datatype::Buffer;
use os::Span;
use os::remote_memory::{self, Direction};
use transport::contest::{Beat, Way};
use transport::network::SPAN_LIMIT;

use super::receive::Body;
use super::send::{CROWDED_EAGER_LIMIT, EAGER_LIMIT};
use super::slots::{NO_TOKEN, STALE_TOKEN, flag};
use super::spares::Bytes;
use super::wire::{Header, Kind};
use super::{Core, Message, PeerId, RequestId, Route, Sending};
use crate::session::WORLD_MODEL;

/// A receiver buffers these even from a sender that it has paused, so their number is what bounds its memory.
const OFFERS_OUT: usize = 64;

/// The contexts and tickets of such offers among the unexpected messages. Many have been received since.
#[derive(Default)]
pub struct Unmatched(pub(super) VecDeque<(u32, u64)>);

/// The sender's side.
impl Core {
    /// Starts a send as an offer, if it is such a message.
    #[inline]
    pub fn offer_briskly(&mut self, sending: &Sending, buffer: &Buffer, flags: u8) -> Option<RequestId> {
        let is_mid_sized = buffer.len() > EAGER_LIMIT && buffer.len() <= self.eager_limit();
        (is_mid_sized && self.prefers_offer(sending.peer, buffer, flags)).then(|| {
            self.count_sent(buffer.len());
            let id = self.new_send(sending, buffer, flags);
            self.prepare_offer(id, true);
            self.dispatch(id);
            id
        })
    }

    #[inline(never)]
    fn prefers_offer(&mut self, id: PeerId, buffer: &Buffer, flags: u8) -> bool {
        let is_clear = self.departures == 0 && self.links.known(id).is_some_and(|peer| peer.shortcut != 0);
        // Where ranks share cores, one rank's choice is lost in the noise of the others.
        let has_cores = !self.job.crowded || self.has_core_for_each_awake();
        if !(is_clear && has_cores)
            || self.bulk.copies.cursors_out() >= OFFERS_OUT
            || self.place_on_stage(id, buffer).is_some()
            || self.links.single_copy_pid(id).is_none()
        {
            return false;
        }
        // Non-blocking sends with no receive between them are of one round.
        let (received, peer) = (self.counters.messages_received, self.links.peer(id));
        let has_received = std::mem::replace(&mut peer.received_at_last_send, received) != received;
        let now = Beat { time: Instant::now(), bytes_sent: self.counters.bytes_sent };
        let way = peer.tempo.next(buffer.len(), now, has_received || flags & flag::BLOCKING != 0);
        way == Way::Direct && buffer.spans(SPAN_LIMIT).is_some()
    }
}

/// The receiver's side.
impl Core {
    /// The lower rank of a pair leads.
    pub(super) fn note_brisk_offer(&mut self, id: PeerId) {
        let (me, peer) = (self.links.shm.as_ref().map_or(0, |shm| shm.me()), self.links.peer(id));
        if matches!(peer.route, Route::Shm(other) if other < me) {
            peer.tempo.follow(Instant::now());
        }
    }

    /// Buffers the oldest such offer that has no receive, and says whether there was one.
    #[inline(never)]
    pub(super) fn buffer_brisk_offer(&mut self) -> bool {
        while let Some((context, ticket)) = self.brisk.0.pop_front() {
            if self.buffer_offer(context, ticket).is_some() {
                return true;
            }
        }
        false
    }

    fn buffer_offer(&mut self, context: u32, ticket: u64) -> Option<()> {
        let session = self.contexts.get(context)?.members.as_ref().map_or(WORLD_MODEL, |it| it.session);
        let unexpected = &mut self.contexts.matcher(context).unexpected;
        let place = unexpected.find_ticket(ticket)?;
        let queued = unexpected.get_mut(place)?;
        let mut message = Message { body: std::mem::replace(&mut queued.body, Body::Own), ..*queued };
        self.refund(message.peer, message.memory());
        self.fetch_if_brisk(&mut message, session);
        self.charge(message.peer, message.memory());
        *self.contexts.matcher(context).unexpected.get_mut(place)? = message;
        Some(())
    }

    /// Turns such an offer into the bytes, and so ends its send. If the kernel refuses, it stays an offer.
    pub(super) fn fetch_if_brisk(&mut self, message: &mut Message, session: u32) {
        let (peer, send, len) = (message.peer, message.send, message.len);
        let Body::Offer(offer) = &message.body else { return };
        // A sender that has left may have let go of the memory.
        if !offer.is_brisk || len > CROWDED_EAGER_LIMIT || self.departure(peer, session).is_some() {
            return;
        }
        let Some(pid) = self.links.single_copy_pid(peer) else { return };
        let mut bytes: Bytes = self.spares.take(len);
        let local = Span { address: bytes.as_mut_ptr().expose_provenance(), len };
        // SAFETY: there is room for `len` bytes, and a copy that succeeds has written them all.
        unsafe {
            if remote_memory::copy(Direction::Read, pid, &[local], &offer.spans()).is_err() {
                return self.spares.keep(bytes);
            }
            bytes.set_len(len);
        }
        self.tell(peer, Header::about(Kind::Taken, send, NO_TOKEN, 0..len).bytes(), None);
        // While that note is queued, one more must hold the receive: its caller may leave MPI.
        let is_told = self.links.peer(peer).control.is_empty();
        (message.body, message.send) = (Body::Bytes(bytes), if is_told { NO_TOKEN } else { STALE_TOKEN });
    }
}
