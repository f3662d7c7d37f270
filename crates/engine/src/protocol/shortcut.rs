//! Sends and receives that need no request, because nothing is queued before them and they end at once.

use datatype::Buffer;
use os::cache::{claim_line, later_lines};
use transport::shm::{BEFORE_PAYLOAD, CELL_PAYLOAD, POLLED_PAYLOAD, Sender};

use super::links::{Haste, SHORT_LIMIT};
use super::receive::Partial;
use super::send::ROOMY_EAGER_LIMIT;
use super::slots::{NO_TOKEN, flag};
use super::wire::{Frame, HEADER, Header, Kind, Short};
use super::{Core, Intake, Message, PeerId, Posting, RequestId, Route, Sending};
use crate::matching::Matcher;
use crate::{ANY, Status};

/// How a receive stands once it is started.
pub enum Receipt {
    Done(Status),
    Pending(RequestId),
}

/// Whether a receive takes a message from its source, with nothing to report.
#[inline(always)]
fn takes_plainly(posting: &Posting, buffer: &Buffer, context: u32, tag: u32, len: usize) -> bool {
    // In a buffer with gaps, a short message may end inside an element.
    let fits = len == buffer.len() || (len < buffer.len() && buffer.contiguous().is_some());
    context == posting.context && (posting.key.tag() == tag || posting.key.tag() == ANY) && fits
}

/// Sends.
impl Core {
    /// The shortest way: a plain message straight into the peer's ring.
    #[inline(always)]
    pub fn try_shortcut(&mut self, peer: PeerId, short: Short, buffer: &Buffer) -> bool {
        let len = buffer.len();
        let Some(peer) = self.links.known(peer).filter(|peer| len < peer.shortcut) else { return false };
        let Some(sender) = &mut peer.sender else { return false };
        let sent = sender.try_small(short, len, |offset, part| buffer.pack(offset, part));
        if sent {
            self.count_sent(len);
        }
        sent
    }

    /// As `try_shortcut`, for a message of several frames, if the ring has room for them all.
    #[inline]
    pub fn send_frames(&mut self, sending: &Sending, buffer: &Buffer) -> Option<RequestId> {
        let (Sending { peer, envelope, .. }, len) = (sending, buffer.len());
        self.place_on_stage(*peer, buffer).is_none().then_some(())?;
        let link = self
            .links
            .known(*peer)
            .filter(|link| (1..=len).contains(&link.shortcut) && len <= ROOMY_EAGER_LIMIT)?;
        link.sender.as_ref().filter(|sender| envelope.derived == 0 && sender.has_room_for(len))?;
        let step = self.links.frame_payload(*peer, len);
        // A longer frame is cut when no chunk is free.
        self.links.shm.as_ref().filter(|shm| HEADER + step <= shm.inline_limit())?;
        for start in (0..len).step_by(step) {
            let header = Header::eager(envelope, start == 0, len, NO_TOKEN);
            let bytes = start..len.min(start + step);
            let sent = self.links.emit(*peer, header.bytes(), buffer, bytes.clone(), Haste::Now);
            assert_eq!(sent, Some(bytes.len()), "the ring had room");
        }
        self.count_sent(len);
        self.poll_now_and_then(*peer, len);
        Some(RequestId::SENT)
    }

    /// The short way to a network, for a blocking send of one frame. It needs a request only if the frame
    /// cannot leave at once.
    #[inline]
    pub fn send_to_network(
        &mut self,
        sending: &Sending,
        buffer: &Buffer,
        may_defer: bool,
    ) -> Option<RequestId> {
        let (Sending { peer, envelope, .. }, len) = (*sending, buffer.len());
        let link = self.links.known(peer).filter(|link| matches!(link.route, Route::Network(_)))?;
        let is_clear = !link.backlogged && link.holding.is_none() && self.departures == 0;
        if !is_clear || envelope.derived != 0 || len > self.links.short_limit(peer) {
            return None;
        }
        let haste = if may_defer && self.defer(sending, len) { Haste::Deferred } else { Haste::Now };
        let short: Short = [envelope.context, envelope.source, envelope.tag];
        self.links.emit(peer, bytemuck::bytes_of(&short), buffer, 0..len, haste)?;
        self.count_sent(len);
        let mut id = RequestId::SENT;
        if haste == Haste::Now {
            self.end_deferral();
            id = self.await_flush(sending, flag::BLOCKING);
        }
        self.poll_now_and_then(peer, len);
        Some(id)
    }

    /// A send that is done once the frames already given to a network are on their way.
    #[inline(always)]
    pub fn await_flush(&mut self, sending: &Sending, flags: u8) -> RequestId {
        if self.links.is_flushed(sending.peer) || !self.still_receives(sending.peer, sending.session) {
            return RequestId::SENT;
        }
        let id = self.new_send(sending, &Buffer::empty(), flags);
        self.hold_until_flushed(sending.peer, id);
        self.slots.finish(id);
        id
    }
}

/// Receives.
impl Core {
    /// Spins until the peer's ring has a frame, or it `must_stop`, and `patience` times at most. The
    /// receive has `room` for so many bytes.
    #[inline(always)]
    pub fn await_frame(
        &mut self,
        ring: usize,
        peer: PeerId,
        room: usize,
        patience: u32,
        must_stop: impl Fn() -> bool,
    ) {
        let reply = self.links.known(peer).and_then(|peer| peer.sender.as_ref()).map(Sender::next_line);
        let receiver = &mut self.inbound[ring].1;
        if receiver.has_frame() {
            return;
        }
        let spans_lines = (CELL_PAYLOAD + 1..=POLLED_PAYLOAD).contains(&room);
        for _ in (0..patience).take_while(|_| !must_stop()) {
            if receiver.has_frame() {
                // A rank that had to wait is likely to answer. The line for that starts to cross now,
                // while this frame is being handed over.
                let Some(reply) = reply else { return };
                claim_line(reply);
                if spans_lines {
                    later_lines(reply, BEFORE_PAYLOAD + room, claim_line);
                }
                return;
            }
            if spans_lines {
                receiver.expect(room);
            }
            std::hint::spin_loop();
        }
    }

    /// The short way: takes the next frame of the peer's ring, if it is the wanted message.
    #[inline(always)]
    pub fn try_next_frame(&mut self, ring: usize, posting: &Posting, buffer: &Buffer) -> Option<Status> {
        if let Some(status) = self.try_next_cell(ring, posting, buffer) {
            return Some(status);
        }
        let mut status = Status::EMPTY;
        let taken = self.inbound[ring].1.receive(|frame| {
            let Some(Frame::Short([context, source, tag], payload)) = Frame::parse(frame) else {
                return false;
            };
            if !takes_plainly(posting, buffer, context, tag, payload.len()) {
                return false;
            }
            buffer.unpack(0, payload);
            status = Status { source, tag, len: payload.len(), cancelled: false };
            true
        });
        taken.filter(|&taken| taken)?;
        self.count_received(status.len);
        Some(status)
    }

    /// Whether nothing queued could come before a ring's next frame, for this receive.
    #[inline(always)]
    pub fn may_skip_queues(&mut self, posting: &Posting) -> bool {
        self.skip_if(posting, |matcher| matcher.is_empty() || matcher.has_no_rival(posting.key))
    }

    /// Now and then it says no all the same, so that other work gets its turn.
    #[inline(always)]
    pub(super) fn skip_if(
        &mut self,
        posting: &Posting,
        is_clear: impl FnOnce(&mut Matcher<RequestId, Message>) -> bool,
    ) -> bool {
        let turn = self.polls.wrapping_add(1);
        let is_clear = self.contexts.find_matcher(posting.context).is_some_and(is_clear);
        (turn & self.links.ring_turns != 0 && is_clear).then(|| self.polls = turn).is_some()
    }

    /// Whether a receive's message is likely to be too long for one frame.
    #[inline(always)]
    pub fn expects_long(&self, buffer: &Buffer) -> bool {
        buffer.len() > SHORT_LIMIT && self.last_was_long
    }

    /// As `try_next_frame`, for a message of several frames. It needs a request only if one is not there after
    /// `wait`, or another frame comes between.
    #[inline]
    pub fn try_next_frames(
        &mut self,
        ring: usize,
        posting: &Posting,
        buffer: &Buffer,
        intake: Intake,
        wait: impl Fn(&mut Self),
    ) -> Option<Receipt> {
        let (mut status, mut offset) = (Status::EMPTY, 0);
        let take = |frame: &[u8], status: &mut Status, offset: &mut usize| {
            let Some(Frame::Long(kind, header, body)) = Frame::parse(frame) else { return false };
            let Header { context, source, tag, derived, send, len, .. } = *header;
            match (kind, *offset) {
                (Kind::Eager, 0)
                    if derived == 0
                        && send == NO_TOKEN
                        && takes_plainly(posting, buffer, context, tag, len as usize) =>
                {
                    *status = Status { source, tag, len: len as usize, cancelled: false };
                }
                (Kind::More, 1..) => {}
                _ => return false,
            }
            intake.feed(buffer, *offset, body);
            *offset += body.len();
            true
        };
        loop {
            wait(self);
            if self.inbound[ring].1.receive(|frame| take(frame, &mut status, &mut offset)) != Some(true) {
                break;
            }
            if offset == status.len {
                // A poll would find the answer to each send, before its receive, and have to copy it twice.
                (self.last_was_long, self.unpolled) = (true, self.unpolled.saturating_sub(2 * offset));
                self.count_received(offset);
                return Some(Receipt::Done(status));
            }
        }
        (offset > 0).then(|| {
            let id = self.new_receive(posting, buffer, flag::BLOCKING);
            self.accept(id, posting.peer, status);
            let partial =
                Partial::Matched { receive: self.slots.token(id), send: NO_TOKEN, offset, len: status.len };
            self.links.peer(posting.peer).partial = Some(partial);
            if self.departures != 0 {
                self.settle_receive(id);
            }
            Receipt::Pending(id)
        })
    }
}
