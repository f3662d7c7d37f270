//! Large messages, whose bytes stay with the sender until a receive is matched.
//!
//! They then move in frames, packed by one core while the other unpacks; by single copy, in pieces that
//! either rank takes when it is there; straight from the sender's stage; or fetched by the network.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use os::remote_memory::Direction;
use os::{Spans, window};
use smallvec::SmallVec;
use transport::contest::{Run, Traffic, Way};
use transport::network::SPAN_LIMIT;
use transport::shm::{ADVERTS, BufferStores};

use super::links::Haste;
use super::receive::Body;
use super::single_copy::Copies;
use super::slots::{Slot, Token, Work, flag};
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
/// By the number in an offer's header.
const WAYS: [Option<Way>; 3] = [None, Some(Way::Direct), Some(Way::Staged)];
/// In place of one of those: the bytes are on the sender's stage.
const ON_STAGE: u8 = WAYS.len() as u8;
/// Or: the message could have been buffered, and its sender has found single copy faster.
const BRISK: u8 = ON_STAGE + 1;

pub struct Offer {
    cursor: u64,
    blocking: bool,
    way: Option<Way>,
    on_stage: Option<usize>,
    pub is_brisk: bool,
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
            is_brisk: header.way == BRISK,
            access,
            body: body.to_vec(),
        })
    }

    /// Where the bytes are in a sender on this host.
    pub fn spans(&self) -> Spans {
        decode_spans(&self.body[..self.access])
    }
}

#[derive(Default)]
pub struct Transfer {
    /// The peer's request.
    pub(super) other: Token,
    /// The serial number and index of the sender's cursor, or 0.
    pub(super) cursor: u64,
    /// The receiver copies all, with no regard to the cursor.
    pub(super) is_alone: bool,
    /// The bytes that have gone in tentative frames, and whether a rank has taken over from those.
    pub(super) streamed: usize,
    pub(super) has_switched: bool,
    pub(super) pieces_taken: usize,
    /// The way that a send asks for.
    way: Option<Way>,
    is_brisk: bool,
    /// For a receive that either way could serve.
    run: Option<Run>,
    /// The bytes that the receiver takes, and those that the sender has.
    pub(super) len: usize,
    offered: usize,
    pub(super) local: Spans,
    pub(super) remote: Spans,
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
    pub(super) copies: Copies,
    /// Unmatched offers that an advert could serve.
    pub offered: VecDeque<(Token, PeerId, Instant)>,
    pub advertised: [Option<RequestId>; ADVERTS],
    pub(super) stores: BufferStores,
    /// Calls on the network that wait for its poll to return.
    fetches: Vec<RequestId>,
    withdrawals: Vec<RequestId>,
}

impl Core {
    /// Whether a receive's first bytes will have left the caches before it is full.
    pub fn is_uncacheable(&self, len: usize) -> bool {
        len >= UNCACHEABLE && 2 * len >= os::cache::last_level_size() / self.links.locals.len()
    }

    pub(super) fn prepare_offer(&mut self, id: RequestId, is_brisk: bool) {
        let (peer, mut transfer) = (self.slots[id].peer, Box::<Transfer>::default());
        transfer.on_stage = self.place_on_stage(peer, &self.slots[id].buffer.clone());
        match (self.slots[id].buffer.spans(SPAN_LIMIT), self.links.peer(peer).route) {
            _ if transfer.on_stage.is_some() => {}
            (Some(spans), Route::Shm(other))
                if self.links.shm.as_ref().is_some_and(|shm| shm.allows_single_copy()) =>
            {
                (transfer.access, transfer.cursor) = (encode_spans(&spans).collect(), self.take_cursor());
                (transfer.local, transfer.is_brisk) = (spans, is_brisk);
                // The lower rank of a pair leads.
                if !is_brisk && self.links.shm.as_ref().is_some_and(|shm| shm.me() < other) {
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
        } else if slot.transfer.as_ref().is_some_and(|it| it.is_brisk) {
            header.way = BRISK;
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
            Body::Requeued(contents) => match &contents.lock().unwrap().bytes {
                Some(Ok(bytes)) => out[..len].copy_from_slice(&bytes[..len]),
                _ => return 0,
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
        let is_sending = self.bulk.copies.cursors_out() > 0;
        let both_stay = is_blocked && offer.blocking;
        // Frames need a core for each rank.
        let has_choice = has_cores && !offer.is_brisk;
        if (both_stay || offer.cursor != 0) && has_choice && local.is_some() && !sender_has_begun {
            let traffic = match (both_stay, is_sending) {
                (false, _) => Traffic::Unattended,
                (true, false) => Traffic::OneWay,
                (true, true) => Traffic::Crossing,
            };
            transfer.run = Some(self.links.peer(peer).contest.start(len, traffic, offer.way));
        }
        let in_frames = transfer.run.is_some_and(|run| run.way == Way::Staged);
        let Some(local) = local.filter(|_| !(in_frames && both_stay)) else {
            self.slots[id].transfer = transfer.run.is_some().then(|| Box::new(transfer));
            return self.ask_for_all(id, send, offered);
        };
        // What the sender copies would have to cross again to be merged.
        let is_merged =
            self.slots[id].transfer.as_ref().is_some_and(|it| matches!(it.intake, Intake::Through(_)));
        let is_better_alone = is_blocked
            && (is_sending || !has_cores || is_merged)
            && len <= SHORT_TRANSFER
            && !(len >= WORTH_SPREADING && self.is_unevenly_crowded());
        transfer.is_alone = offer.cursor == 0 || (is_better_alone && !in_frames);
        let token = self.slots.token(id);
        if !transfer.is_alone && !sender_has_begun {
            let header =
                Header::about(if in_frames { Kind::Invite } else { Kind::Share }, send, token, 0..len);
            let mut frame = SmallVec::<[u8; 256]>::from_slice(header.bytes());
            frame.extend(encode_spans(&local));
            self.tell(peer, &frame, Some(id));
        }
        (transfer.local, transfer.remote) = (local, offer.spans());
        self.slots[id].transfer = Some(Box::new(transfer));
        if in_frames {
            self.links.peer(peer).last_asked = token;
            self.watch(id);
        } else {
            self.queue_copy(id, Direction::Read);
        }
        self.decline_rest(id, send, offered);
    }

    fn ask_for_all(&mut self, id: RequestId, send: Token, offered: usize) {
        self.ask(id, send, 0..self.slots[id].remaining);
        self.decline_rest(id, send, offered);
        self.account(id, 0);
    }

    pub(super) fn ask(&mut self, id: RequestId, send: Token, bytes: Range<usize>) {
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
        if slot.work == Work::Receive && os::valgrind::is_running() {
            // The sender or an adapter may have written them.
            slot.buffer.runs(0, slot.status.len.min(slot.buffer.len())).for_each(os::valgrind::define);
        }
        if let (Work::Send, Some(transfer)) = (slot.work, &mut slot.transfer)
            && transfer.cursor != 0
        {
            self.bulk.copies.give_back(std::mem::take(&mut transfer.cursor));
        }
        if let Some(&Transfer { run: Some(run), has_switched, .. }) = slot.transfer.as_deref()
            && slot.remaining == 0
        {
            let contest = &mut self.links.peer(slot.peer).contest;
            if has_switched { contest.forfeit(run) } else { contest.finish(run) }
        }
        if slot.has(flag::EXPOSED) {
            slot.flags &= !flag::EXPOSED;
            slot.holds += 1;
            self.bulk.withdrawals.push(id);
            self.run_network_errands();
        }
    }
}
