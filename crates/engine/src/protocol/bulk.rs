//! Large messages, whose bytes stay with the sender until a receive is matched.
//!
//! They then move in one of three ways: in frames, packed by one core while the other unpacks; by
//! single copy, in pieces that either rank takes when it is there; or fetched by the network.

use std::collections::VecDeque;
use std::ops::Range;

use os::remote_memory::{self, Direction};
use os::{Spans, window};
use smallvec::SmallVec;
use transport::contest::{Run, Way};
use transport::network::SPAN_LIMIT;
use transport::shm::{ADVERTS, CURSORS, End, PIECE_LIMIT};

use super::links::Haste;
use super::outbox::Stream;
use super::receive::Body;
use super::slots::{NO_TOKEN, Phase, Slot, Token, Work, flag};
use super::wire::{Header, Kind, decode_spans, encode_spans};
use super::{Core, Intake, Message, PeerId, RequestId, Route};

/// So many of a message's first bytes can be read before it is received.
pub const HEAD_LIMIT: usize = 256;
/// Up to here, two ranks that are both busy do better to copy their own messages than to share them.
const SHORT_TRANSFER: usize = 2 << 20;
/// From here on they share all the same, if one of them may have a core to itself and the other not.
const WORTH_SPREADING: usize = 256 << 10;
/// A shorter buffer, with its source, fits the last-level cache of most cores.
const UNCACHEABLE: usize = 4 << 20;
const PIECE_SIZES: Range<usize> = 16 << 10..512 << 10;
/// By the number in an offer's header.
const WAYS: [Option<Way>; 3] = [None, Some(Way::Direct), Some(Way::Staged)];
/// In place of one of those: the bytes are on the sender's stage.
const ON_STAGE: u8 = WAYS.len() as u8;

pub struct Offer {
    cursor: u64,
    blocking: bool,
    way: Option<Way>,
    on_stage: Option<usize>,
    access: usize,
    /// Where the bytes are, then the head.
    pub body: Vec<u8>,
}

impl Offer {
    pub fn new(header: &Header, body: &[u8]) -> Box<Self> {
        let access = usize::from(header.access).min(body.len());
        let way = WAYS.get(usize::from(header.way)).copied().flatten();
        Box::new(Self {
            cursor: header.offset,
            blocking: header.blocking != 0,
            way,
            on_stage: (header.way == ON_STAGE).then_some(header.offset as usize),
            access,
            body: body.to_vec(),
        })
    }
}

#[derive(Default)]
pub struct Transfer {
    /// The peer's request.
    other: Token,
    /// The serial number and index of the sender's cursor; 0 if the receiver copies alone.
    pub cursor: u64,
    pieces_taken: usize,
    /// The way that a send asks for.
    way: Option<Way>,
    /// For a receive that either way could serve.
    run: Option<Run>,
    /// The bytes that the receiver takes, and those that the sender has.
    len: usize,
    offered: usize,
    local: Spans,
    remote: Spans,
    /// What the offer says of where the bytes are.
    access: Vec<u8>,
    on_stage: Option<usize>,
    pub intake: Intake,
}

impl Transfer {
    pub fn through(intake: Intake) -> Box<Self> {
        Box::new(Self { intake, ..Self::default() })
    }
}

#[derive(Default)]
pub struct Bulk {
    /// Transfers with pieces left. A rank's own receives come first.
    pulls: VecDeque<(Token, PeerId)>,
    pushes: VecDeque<(Token, PeerId)>,
    free_cursors: Vec<u32>,
    cursors_made: u32,
    cursor_serial: u32,
    /// Unmatched offers that an advert could serve.
    pub offered: VecDeque<(Token, PeerId)>,
    pub advertised: [Option<RequestId>; ADVERTS],
    /// Calls on the network that wait for its poll to return.
    fetches: Vec<RequestId>,
    withdrawals: Vec<RequestId>,
}

/// One piece of a single copy, to be made outside the lock.
pub struct Copy {
    id: RequestId,
    direction: Direction,
    pid: u32,
    bytes: Range<usize>,
    local: Spans,
    remote: Spans,
}

impl Copy {
    pub fn run(&self) -> bool {
        // SAFETY: the request is held, and the peer's is not done until it hears of these bytes.
        unsafe { remote_memory::copy(self.direction, self.pid, &self.local, &self.remote) }.is_ok()
    }
}

impl Core {
    /// Whether a receive's first bytes will have left the caches before it is full.
    pub fn is_uncacheable(&self, len: usize) -> bool {
        len >= UNCACHEABLE && 2 * len >= os::cache::last_level_size() / self.links.locals.len()
    }

    pub(super) fn prepare_offer(&mut self, id: RequestId) {
        let (peer, mut transfer) = (self.slots[id].peer, Box::<Transfer>::default());
        transfer.on_stage = self.place_on_stage(peer, &self.slots[id].buffer.clone());
        match (self.slots[id].buffer.spans(SPAN_LIMIT), self.links.peer(peer).route) {
            _ if transfer.on_stage.is_some() => {}
            (Some(spans), Route::Shm(other))
                if self.links.shm.as_ref().is_some_and(|shm| shm.allows_single_copy()) =>
            {
                (transfer.access, transfer.cursor) = (encode_spans(&spans).collect(), self.take_cursor());
                transfer.local = spans;
                // The lower rank of a pair leads.
                if self.links.shm.as_ref().is_some_and(|shm| shm.me() < other) {
                    transfer.way = self.links.peer(peer).contest.way_back(self.slots[id].buffer.len());
                }
                if transfer.cursor != 0 {
                    self.note_offer(id);
                }
            }
            (Some(spans), Route::Network(process)) => {
                // SAFETY: `release_bulk` withdraws the spans before the request is done.
                let ticket =
                    self.links.network.as_mut().and_then(|it| unsafe { it.expose(process, id.0, &spans) });
                if let Some(ticket) = ticket {
                    self.slots[id].flags |= flag::EXPOSED;
                    transfer.access = ticket.to_vec();
                }
            }
            _ => {}
        }
        self.slots[id].transfer = Some(transfer);
    }

    fn take_cursor(&mut self) -> u64 {
        let bulk = &mut self.bulk;
        if bulk.free_cursors.is_empty() && (bulk.cursors_made as usize) < CURSORS {
            bulk.free_cursors.push(bulk.cursors_made);
            bulk.cursors_made += 1;
        }
        let (Some(index), Some(shm)) = (bulk.free_cursors.pop(), &self.links.shm) else { return 0 };
        bulk.cursor_serial = bulk.cursor_serial.checked_add(1).unwrap_or(1);
        shm.cursor(shm.me(), index as usize, bulk.cursor_serial).reset();
        u64::from(bulk.cursor_serial) << 32 | u64::from(index)
    }

    /// The front of an offer: its header, and where the bytes are.
    pub(super) fn offer_header(&self, id: RequestId, kind: Kind) -> (Header, &[u8]) {
        let slot = &self.slots[id];
        let (cursor, access) = slot.transfer.as_ref().map_or((0, &[][..]), |it| (it.cursor, &it.access));
        let mut header = Header::with_envelope(kind, &slot.envelope);
        (header.send, header.offset, header.len) = (self.slots.token(id), cursor, slot.buffer.len() as u64);
        (header.access, header.blocking) = (access.len() as u16, slot.has(flag::BLOCKING).into());
        header.way = slot.transfer.as_ref().and_then(|it| it.way).map_or(0, |way| way as u8 + 1);
        if let Some(place) = slot.transfer.as_ref().and_then(|it| it.on_stage) {
            (header.way, header.offset) = (ON_STAGE, place as u64);
        }
        (header, access)
    }

    pub(super) fn emit_offer(&mut self, id: RequestId) -> bool {
        let (header, access) = self.offer_header(id, Kind::Offer);
        let mut front = SmallVec::<[u8; 256]>::from_slice(header.bytes());
        front.extend_from_slice(access);
        let Slot { peer, buffer, .. } = &self.slots[id];
        self.links.emit(*peer, &front, buffer, 0..buffer.len().min(HEAD_LIMIT), Haste::Now).is_some()
    }

    /// Copies a message's first bytes, up to [`HEAD_LIMIT`], and says how many there were.
    pub fn read_head(&self, message: &Message, out: &mut [u8]) -> usize {
        let len = out.len().min(message.len).min(HEAD_LIMIT);
        match &message.body {
            Body::Bytes(bytes) => out[..len].copy_from_slice(&bytes[..len]),
            Body::Offer(offer) => out[..len].copy_from_slice(&offer.body[offer.access..][..len]),
            Body::Own => match self.slots.active(message.send, Work::Send, message.peer) {
                Some(send) => self.slots[send].buffer.pack(0, &mut out[..len]),
                None => return 0,
            },
            Body::Poison(_) => return 0,
        }
        len
    }

    /// Starts to move an offered message of `offered` bytes into the receive that matched it.
    pub(super) fn start_bulk(&mut self, id: RequestId, send: Token, offered: usize, offer: &Offer) {
        if self.audit.is_some() {
            self.audit_match(id, send);
        }
        let sender_has_begun = !self.withdraw_advert(id);
        let slot = &self.slots[id];
        let (peer, len, is_blocked) = (slot.peer, slot.remaining, slot.has(flag::BLOCKING));
        if self.departure(peer, slot.session).is_some() {
            return self.settle_receive(id);
        }
        if offer.on_stage.is_some_and(|place| self.read_stage(id, send, offered, place)) {
            return;
        }
        let access = &offer.body[..offer.access];
        let local = self.slots[id].buffer.spans(SPAN_LIMIT).filter(|_| !access.is_empty() && len > 0);
        let mut transfer =
            Transfer { other: send, cursor: offer.cursor, len, offered, ..Transfer::default() };
        if let (Some(local), Route::Network(_)) = (&local, self.links.peer(peer).route) {
            (transfer.local, transfer.access) = (window(local, 0, len), access.to_vec());
            self.slots[id].transfer = Some(Box::new(transfer));
            self.bulk.fetches.push(id);
            return self.run_network_errands();
        }

        let local = local.filter(|_| sender_has_begun || self.links.single_copy_pid(peer).is_some());
        let has_cores = !self.job.crowded || self.has_core_for_each_awake();
        // A rank that has offers of its own out has a busy peer.
        let is_sending = self.bulk.cursors_made as usize > self.bulk.free_cursors.len();
        if is_blocked
            && (is_sending || !has_cores)
            && len <= SHORT_TRANSFER
            && !(len >= WORTH_SPREADING && self.is_unevenly_crowded())
        {
            transfer.cursor = 0;
        }
        // Frames need both ranks to stay, each on a core.
        if is_blocked && offer.blocking && has_cores && local.is_some() && !sender_has_begun {
            transfer.run = Some(self.links.peer(peer).contest.start(len, is_sending, offer.way));
        }
        match local.filter(|_| transfer.run.is_none_or(|run| run.way == Way::Direct)) {
            Some(local) => {
                let token = self.slots.token(id);
                if transfer.cursor != 0 && !sender_has_begun {
                    let mut frame = SmallVec::<[u8; 256]>::from_slice(
                        Header::about(Kind::Share, send, token, 0..len).bytes(),
                    );
                    frame.extend(encode_spans(&local));
                    self.tell(peer, &frame, Some(id));
                }
                (transfer.local, transfer.remote) = (local, decode_spans(access));
                self.slots[id].transfer = Some(Box::new(transfer));
                self.bulk.pulls.push_back((token, peer));
                self.rouse_watcher();
                self.decline_rest(id, send, offered);
            }
            None => {
                self.slots[id].transfer = transfer.run.is_some().then(|| Box::new(transfer));
                self.ask_for_all(id, send, offered);
            }
        }
    }

    fn ask_for_all(&mut self, id: RequestId, send: Token, offered: usize) {
        self.ask(id, send, 0..self.slots[id].remaining);
        self.decline_rest(id, send, offered);
        self.account(id, 0);
    }

    fn ask(&mut self, id: RequestId, send: Token, bytes: Range<usize>) {
        if !bytes.is_empty() {
            let (peer, token) = (self.slots[id].peer, self.slots.token(id));
            self.links.peer(peer).last_asked = token;
            self.tell(peer, Header::about(Kind::Ask, send, token, bytes).bytes(), None);
        }
    }

    /// Tells the sender of the bytes that a truncated receive has no room for.
    fn decline_rest(&mut self, id: RequestId, send: Token, offered: usize) {
        let rest = offered - self.slots[id].status.len;
        if rest > 0 || offered == 0 {
            self.tell_taken(id, send, rest);
        }
    }

    /// Lets a send take pieces too, now that the receiver's buffer is known.
    pub(super) fn join_copy(&mut self, id: RequestId, receive: Token, len: usize, remote: Spans) {
        let (token, peer) = (self.slots.token(id), self.slots[id].peer);
        let slot = &mut self.slots[id];
        slot.phase = Phase::Moving;
        if let Some(transfer) = &mut slot.transfer
            && self.links.single_copy_pid(peer).is_some()
        {
            (transfer.other, transfer.len, transfer.remote) = (receive, len.min(slot.buffer.len()), remote);
            self.bulk.pushes.push_back((token, peer));
            self.rouse_watcher();
        }
    }

    #[inline]
    pub fn has_copies(&self) -> bool {
        !(self.bulk.pulls.is_empty() && self.bulk.pushes.is_empty())
    }

    /// Claims a piece. The request is held until [`Self::finish_copy`].
    pub fn next_copy(&mut self) -> Option<Copy> {
        while let Some(&(token, peer)) = self.bulk.pulls.front() {
            if let Some(copy) = self.claim(token, peer, Direction::Read) {
                return Some(copy);
            }
            self.bulk.pulls.pop_front();
        }
        while let Some(&(token, peer)) = self.bulk.pushes.front() {
            if let Some(copy) = self.claim(token, peer, Direction::Write) {
                return Some(copy);
            }
            self.bulk.pushes.pop_front();
        }
        None
    }

    fn claim(&mut self, token: Token, peer: PeerId, direction: Direction) -> Option<Copy> {
        let id = self.slots.active(
            token,
            if direction == Direction::Read { Work::Receive } else { Work::Send },
            peer,
        )?;
        // With no pid the copy fails, and its piece goes in frames.
        let (pid, route) = (self.links.single_copy_pid(peer).unwrap_or(0), self.links.peer(peer).route);
        let (Route::Shm(other), Some(shm)) = (route, &self.links.shm) else { return None };
        let slot = &mut self.slots[id];
        let transfer = slot.transfer.as_mut()?;
        let copiers = if transfer.cursor == 0 { 1 } else { 2 };
        let share =
            transfer.len.div_ceil(copiers).next_multiple_of(4096).clamp(PIECE_SIZES.start, PIECE_SIZES.end);
        let size = share.max(transfer.len.div_ceil(PIECE_LIMIT));
        let pieces = transfer.len.div_ceil(size);
        let piece = if transfer.cursor == 0 {
            Some(transfer.pieces_taken).filter(|&piece| piece < pieces)?
        } else {
            let owner = if direction == Direction::Read { other } else { shm.me() };
            let end = if shm.me() < other { End::Front } else { End::Back };
            shm.cursor(owner, transfer.cursor as u32 as usize, (transfer.cursor >> 32) as u32)
                .claim(end, pieces)?
        };
        transfer.pieces_taken += 1;
        slot.holds += 1;
        let bytes = piece * size..transfer.len.min((piece + 1) * size);
        let [local, remote] =
            [&transfer.local, &transfer.remote].map(|spans| window(spans, bytes.start, bytes.len()));
        Some(Copy { id, direction, pid, bytes, local, remote })
    }

    pub fn finish_copy(&mut self, copy: Copy, copied: bool) {
        let Copy { id, direction, bytes, .. } = copy;
        let (slot, token) = (&self.slots[id], self.slots.token(id));
        if let (true, Some(transfer)) = (slot.is_active(), &slot.transfer) {
            let (peer, other) = (slot.peer, transfer.other);
            match (direction, copied) {
                (Direction::Read, true) => self.tell_taken(id, other, bytes.len()),
                (Direction::Write, true) => {
                    self.tell(
                        peer,
                        Header::about(Kind::Placed, NO_TOKEN, other, bytes.clone()).bytes(),
                        Some(id),
                    );
                }
                // The kernel refuses some memory, such as a device's, that a plain copy can reach.
                (Direction::Read, false) => self.ask(id, other, bytes.clone()),
                (Direction::Write, false) => {
                    self.queue_stream(peer, Stream { send: token, receive: other, bytes: bytes.clone() })
                }
            }
            if copied { self.account(id, bytes.len()) } else { self.links.forbid_single_copy(peer) }
        }
        self.slots.release(id);
    }

    pub(super) fn run_network_errands(&mut self) {
        while let Some(network) = &mut self.links.network {
            if let Some(id) = self.bulk.withdrawals.pop() {
                network.withdraw(id.0);
                self.slots.release(id);
                continue;
            }
            let Some(id) = self.bulk.fetches.pop() else { return };
            let slot = &self.slots[id];
            let route = self.links.peers[slot.peer as usize].as_ref().map(|peer| peer.route);
            let (true, Some(transfer), Some(Route::Network(process))) =
                (slot.is_active(), &slot.transfer, route)
            else {
                continue;
            };
            // SAFETY: the request ends only on `Fetched`, or once the network has given the peer up.
            if !unsafe { network.fetch(process, &transfer.access, id.0, &transfer.local) } {
                self.ask_for_all(id, transfer.other, transfer.offered);
            }
        }
    }

    pub(super) fn on_fetched(&mut self, peer: PeerId, id: RequestId) {
        let slot = self.slots.get(id).filter(|slot| slot.is_active() && slot.peer == peer);
        if let Some((send, offered)) =
            slot.and_then(|slot| slot.transfer.as_ref()).map(|it| (it.other, it.offered))
        {
            self.tell_taken(id, send, offered);
            self.end(id, None);
        }
    }

    /// Gives back what an ending request has borrowed.
    pub(super) fn release_bulk(&mut self, id: RequestId) {
        self.withdraw_advert(id);
        let slot = &mut self.slots[id];
        if let (Work::Send, Some(transfer)) = (slot.work, &mut slot.transfer)
            && transfer.cursor != 0
        {
            self.bulk.free_cursors.push(std::mem::take(&mut transfer.cursor) as u32);
        }
        if let Some(run) = slot.transfer.as_ref().and_then(|it| it.run).filter(|_| slot.remaining == 0) {
            self.links.peer(slot.peer).contest.finish(run);
        }
        if slot.has(flag::EXPOSED) {
            slot.flags &= !flag::EXPOSED;
            slot.holds += 1;
            self.bulk.withdrawals.push(id);
            self.run_network_errands();
        }
    }
}
