//! Reading frames from the transports, and handing each to its protocol step.

use transport::network::Event;
use transport::shm::Stores;

use super::bulk::Offer;
use super::contexts::COLLECTIVE;
use super::outbox::Stream;
use super::receive::Body;
use super::slots::{NO_TOKEN, Work};
use super::wire::{Envelope, Frame, Header, Kind};
use super::{Core, Message, PeerId};
use crate::Error;

/// One ring's share of a poll, so that a flooding sender starves nobody.
const FRAMES_PER_TURN: usize = 64;
/// So many frames of one cell count as one.
const CELLS_PER_FRAME: usize = 4;

impl Core {
    #[inline]
    pub(super) fn poll_rings(&mut self) -> bool {
        let Some(shm) = &self.links.shm else { return false };
        if shm.sender_count() != self.senders_seen {
            self.admit_senders();
        }
        let (mut moved, rings) = (false, self.inbound.len());
        for ring in (self.next_inbound..rings).chain(0..self.next_inbound) {
            if self.inbound[ring].1.has_frame() {
                self.read_ring(ring, FRAMES_PER_TURN, true);
                if !moved {
                    self.next_inbound = ring + 1;
                }
                moved = true;
            }
        }
        moved
    }

    #[inline]
    pub fn has_frame(&mut self, ring: usize) -> bool {
        self.inbound[ring].1.has_frame()
    }

    /// The next ring in turn that has a frame. `None` also while there is a ring that no poll has seen.
    #[inline]
    pub fn busy_ring(&mut self) -> Option<usize> {
        self.links.shm.as_ref().filter(|shm| shm.sender_count() == self.senders_seen)?;
        let mut rings = (self.next_inbound..self.inbound.len()).chain(0..self.next_inbound);
        let ring = rings.find(|&ring| self.inbound[ring].1.has_frame())?;
        self.next_inbound = ring + 1;
        Some(ring)
    }

    /// The peer whose ring had its turn last.
    pub fn last_heard(&self) -> Option<PeerId> {
        Some(self.inbound.get(self.next_inbound.checked_sub(1)?)?.0)
    }

    #[cold]
    pub(super) fn admit_senders(&mut self) {
        let Some(shm) = self.links.shm.clone() else { return };
        self.senders_seen = shm.sender_count();
        for local in shm.senders() {
            let peer = self.links.locals[local];
            self.links.peer(peer).inbound.get_or_insert_with(|| {
                self.inbound.push((peer, shm.receiver(local)));
                self.inbound.len() - 1
            });
        }
    }

    /// With `lazily`, stops once a blocked caller's receive is done: what follows is better left in
    /// the ring, where it needs no copy and holds its sender back.
    pub(super) fn read_ring(&mut self, ring: usize, most: usize, lazily: bool) {
        let mut inbound = std::mem::take(&mut self.inbound);
        let (peer, receiver) = &mut inbound[ring];
        self.slots.unblocked = false;
        let mut left = most;
        while left > 0 {
            if self.tracer.is_none() {
                let most_cells = (left - 1).min(FRAMES_PER_TURN) * CELLS_PER_FRAME;
                left -= self.read_cells(*peer, receiver, most_cells) / CELLS_PER_FRAME;
            }
            left -= 1;
            let read = receiver.receive(|frame| {
                self.on_frame(*peer, frame);
                true
            });
            if read.is_none() || (lazily && self.slots.unblocked) {
                break;
            }
        }
        self.inbound = inbound;
    }

    pub(super) fn poll_network(&mut self) -> bool {
        let Some(mut network) = self.links.network.take() else { return false };
        let moved = network.poll(&mut |event| match event {
            Event::Frame(process, frame) => {
                let peer = self.links.identify(process);
                let count = &mut self.links.peer(peer).frames_received;
                *count = count.wrapping_add(1);
                self.on_frame(peer, frame);
            }
            Event::Fetched(process, request) => {
                let peer = self.links.identify(process);
                self.on_fetched(peer, super::RequestId(request));
            }
            Event::Lost(process, reason) => {
                let peer = self.links.identify(process);
                self.on_lost(peer, reason);
            }
        });
        self.links.network = Some(network);
        self.run_network_errands();
        moved
    }

    #[inline(never)]
    fn on_frame(&mut self, peer: PeerId, frame: &[u8]) {
        match Frame::parse(frame) {
            Some(Frame::Short([context, source, tag], bytes)) => {
                self.on_eager(
                    peer,
                    &Envelope { context, source, tag, derived: 0 },
                    bytes.len(),
                    NO_TOKEN,
                    bytes,
                );
            }
            Some(Frame::Long(Kind::More, _, body)) => self.on_more(peer, body),
            Some(Frame::Long(kind, header, body)) => self.on_long(peer, kind, *header, body),
            None => self.on_lost(peer, "it sent a frame that this release does not know".to_owned()),
        }
    }

    #[inline(never)]
    fn on_long(&mut self, peer: PeerId, kind: Kind, header: Header, body: &[u8]) {
        let (envelope, offset, len) = (header.envelope(), header.offset as usize, header.len as usize);
        let message = |body| Message {
            peer,
            source: envelope.source,
            tag: envelope.tag,
            len,
            send: header.send,
            arrival: 0,
            body,
        };
        let send = self.slots.active(header.send, Work::Send, peer);
        let receive = self.slots.active(header.receive, Work::Receive, peer);
        match (kind, send, receive) {
            (Kind::Eager, ..) => self.on_eager(peer, &envelope, len, header.send, body),
            (Kind::Offer, ..) => {
                let offer = Offer::new(&header, body);
                if offer.is_brisk {
                    self.note_brisk_offer(peer);
                }
                self.arrive(&envelope, message(Body::Offer(offer)));
            }
            (Kind::Poison, ..) => self.arrive(&envelope, message(Body::Poison(Error::decode(body)))),
            (Kind::Ask, Some(id), _) => {
                self.slots[id].phase = super::slots::Phase::Moving;
                self.queue_stream(
                    peer,
                    Stream {
                        send: header.send,
                        receive: header.receive,
                        bytes: offset..offset + len,
                        is_tentative: false,
                    },
                );
            }
            (Kind::Invite, Some(id), _) => {
                self.on_invitation(id, header.receive, len, super::wire::decode_spans(body))
            }
            (Kind::Switch, Some(id), _) | (Kind::Switch, _, Some(id)) => self.switch_to_copies(id, len),
            (Kind::Tentative, _, Some(id)) if !self.accepts_frame(id, body.len()) => {}
            (Kind::Data | Kind::Tentative, _, Some(id)) => {
                let buffer = &self.slots[id].buffer;
                if self.is_uncacheable(buffer.len()) && buffer.contiguous().is_some() {
                    self.bulk.stores.write(body.len(), |stores| match stores {
                        Stores::Plain => buffer.unpack_cold(offset, body),
                        Stores::Streaming => buffer.unpack_streaming(offset, body),
                    })
                } else {
                    buffer.unpack(offset, body)
                }
                self.account(id, body.len());
            }
            (Kind::Share, Some(id), _) => {
                self.join_copy(id, header.receive, len, super::wire::decode_spans(body))
            }
            (Kind::Placed, _, Some(id)) | (Kind::Taken, Some(id), _) => self.account(id, len),
            (Kind::Refused, Some(id), _) => {
                let context = self.slots[id].context & !COLLECTIVE;
                if len == 1 && self.contexts.get(context).is_some() {
                    self.on_revoke(&self.contexts.wire_name(context));
                }
                if let Some(id) = self.slots.active(header.send, Work::Send, peer) {
                    self.on_refused(id);
                }
            }
            (Kind::Retract, ..)
                if self.retract(peer, &header) || self.retract_proposal(peer, header.send) =>
            {
                self.tell(peer, Header::about(Kind::Retracted, header.send, NO_TOKEN, 0..0).bytes(), None);
            }

            (Kind::Revoke, ..) => self.on_revoke(&envelope),
            (Kind::Retracted, Some(id), _) => {
                let like = self.slots[id].envelope;
                self.end_cancelled(id);
                self.serve_wants(peer, &like);
            }
            (Kind::Pause, ..) => self.on_pause(peer, header.receive),
            (Kind::Resume, ..) => self.on_resume(peer),
            (Kind::Want, ..) => self.on_want(peer, &envelope),
            (Kind::Proposal, ..) => self.on_proposal(peer, &header, body),
            (Kind::Oldest, ..) => self.on_oldest(peer, header.send),
            (Kind::Accept, ..) => self.on_accept(peer, &envelope, send),
            (Kind::Label, ..) => self.on_label(peer, header.send, header.receive, body),
            (Kind::Excuse, ..) => self.on_excuse(peer, &header),
            (Kind::Hello, ..) => self.on_hello(peer),
            (Kind::Welcome, ..) => self.links.peer(peer).welcomed = true,
            (Kind::Goodbye, ..) => self.on_goodbye(peer, len),
            // News of a request that has ended in another way.
            _ => {}
        }
    }
}
