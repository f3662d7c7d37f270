//! Flow control: a receiver whose unexpected messages pass its budget pauses the senders.
//!
//! Merely refusing to read would deadlock correct programs, since the message that a receive wants
//! may be behind any number of others. So a paused sender holds its envelopes, and the receiver
//! tells it the patterns that it *wants*. For each, the sender *proposes* the oldest held envelope
//! that fits, out of its turn. That is always the oldest with its tag, so a receive that names the
//! tag may take it; one with any tag may only if it is also the oldest of its context.

use rustc_hash::{FxHashMap, FxHashSet};

use super::bulk::Offer;
use super::receive::Body;
use super::slots::{NO_TOKEN, Phase, Token, Work, flag};
use super::wire::{Envelope, Header, Kind};
use super::{Core, HEAD_LIMIT, Message, PeerId, Posting, RequestId, Route};
use crate::matching::{Key, Matcher};
use crate::{ANY, Error, Status};

/// The length in a proposal that carries an error.
const POISONED: u64 = u64::MAX;
/// Wants are never taken back, so a long pause starts afresh when it has this many stale ones.
const STALE_WANTS: usize = 4096;

/// What the receiver has been told of a held send.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Told {
    Nothing,
    OldestOfTag,
    OldestOfContext,
}

/// The side of a sender that is paused.
#[derive(Default)]
pub struct Holding {
    pause: u64,
    /// Held sends are its messages. A key's source is a number for the context.
    sends: Matcher<(), (Token, Told)>,
    contexts: FxHashMap<(u32, u64), u32>,
    wants: FxHashSet<u64>,
}

/// The side of a receiver that has paused a sender.
#[derive(Default)]
pub struct Paused {
    pause: u64,
    wants: FxHashSet<(u32, u32)>,
    want_limit: usize,
    proposals: Vec<Proposal>,
}

struct Proposal {
    context: u32,
    oldest_of_context: bool,
    message: Message,
}

pub struct Flow {
    budget: u64,
    /// A sender whose messages take less than this is never paused.
    share: u64,
    pauses: u64,
    pub paused: Vec<PeerId>,
}

impl Flow {
    pub fn new(ranks: u32) -> Self {
        let budget = settings::UNEXPECTED_BUDGET.number();
        Self { budget, share: budget / 4 / u64::from(ranks), pauses: 0, paused: Vec::new() }
    }
}

impl Holding {
    fn key(&mut self, envelope: &Envelope) -> Key {
        let next = self.contexts.len() as u32;
        Key::new(*self.contexts.entry((envelope.context, envelope.derived)).or_insert(next), envelope.tag)
    }
}

impl Proposal {
    fn suits(&self, receive: Key) -> bool {
        receive.accepts(self.message.key()) && (self.oldest_of_context || receive.tag() != ANY)
    }
}

/// The receiver's side.
impl Core {
    /// Counts a message that has joined the unexpected ones.
    pub(super) fn charge(&mut self, id: PeerId, bytes: u64) {
        self.counters.unexpected_messages += 1;
        self.counters.unexpected_bytes += bytes;
        let peer = self.links.peer(id);
        peer.unexpected_bytes += bytes;
        let heavy =
            self.counters.unexpected_bytes > self.flow.budget && peer.unexpected_bytes > self.flow.share;
        if heavy && peer.paused.is_none() && peer.route != Route::Own {
            self.flow.paused.push(id);
            self.pause(id);
        }
    }

    pub(super) fn refund(&mut self, id: PeerId, bytes: u64) {
        self.counters.unexpected_messages -= 1;
        let (before, half) = (self.counters.unexpected_bytes, self.flow.budget / 2);
        self.counters.unexpected_bytes -= bytes;
        let peer = self.links.peer(id);
        peer.unexpected_bytes -= bytes;
        if before > half && before - bytes <= half {
            self.flow.paused.clone().into_iter().for_each(|paused| self.resume(paused));
        } else if peer.paused.is_some() && peer.unexpected_bytes <= self.flow.share / 2 {
            self.resume(id);
        }
    }

    #[cold]
    fn pause(&mut self, peer: PeerId) {
        self.flow.pauses += 1;
        let pause = self.flow.pauses;
        self.links.peer(peer).paused =
            Some(Box::new(Paused { pause, want_limit: usize::MAX, ..Paused::default() }));
        self.tell(peer, Header::about(Kind::Pause, NO_TOKEN, pause, 0..0).bytes(), None);
        for id in self.slots.ids() {
            let slot = &self.slots[id];
            if slot.work == Work::Receive && slot.phase == Phase::Waiting && [peer, ANY].contains(&slot.peer)
            {
                self.want(peer, slot.context, slot.envelope.tag);
            }
        }
        self.links
            .peer(peer)
            .paused
            .iter_mut()
            .for_each(|it| it.want_limit = 2 * it.wants.len() + STALE_WANTS);
        self.slots.wake_watchers();
    }

    #[cold]
    fn resume(&mut self, peer: PeerId) {
        self.links.peer(peer).paused = None;
        self.flow.paused.retain(|&paused| paused != peer);
        self.tell(peer, Header::new(Kind::Resume).bytes(), None);
    }

    fn want(&mut self, peer: PeerId, context: u32, tag: u32) {
        let Some(paused) = &mut self.links.peer(peer).paused else { return };
        if paused.wants.len() >= paused.want_limit {
            self.pause(peer);
            self.want(peer, context, tag);
        } else if paused.wants.insert((context, tag)) {
            let envelope = Envelope { tag, ..self.contexts.wire_name(context) };
            self.tell(peer, Header::with_envelope(Kind::Want, &envelope).bytes(), None);
        }
    }

    /// Asks the paused senders for what a receive or a probe has not found here.
    #[cold]
    pub(super) fn ask_paused(&mut self, posting: &Posting) {
        for peer in self.flow.paused.clone().into_iter().filter(|&peer| [peer, ANY].contains(&posting.peer)) {
            self.want(peer, posting.context, posting.key.tag());
        }
        self.match_proposals();
    }

    pub(super) fn on_proposal(&mut self, peer: PeerId, header: &Header, body: &[u8]) {
        let (len, body) = match header.len {
            POISONED => (0, Body::Poison(Error::decode(body))),
            len => (len as usize, Body::Offer(Offer::new(header, body))),
        };
        let message = Message {
            peer,
            source: header.source,
            tag: header.tag,
            len,
            send: header.send,
            arrival: 0,
            body,
        };
        let paused =
            self.links.peer(peer).paused.as_mut().filter(|paused| paused.pause == { header.receive });
        if let (Some(paused), Some(context)) = (paused, self.contexts.resolve(&header.envelope())) {
            paused.proposals.push(Proposal { context, oldest_of_context: false, message });
            self.match_proposals();
        }
    }

    /// The sender says that a proposal, which may be accepted by now, is the oldest of its context.
    pub(super) fn on_oldest(&mut self, peer: PeerId, send: Token) {
        let proposals = self.links.peer(peer).paused.iter_mut().flat_map(|paused| &mut paused.proposals);
        proposals.filter(|it| it.message.send == send).for_each(|it| it.oldest_of_context = true);
        self.match_proposals();
    }

    /// The first proposal for which `pick` gives something. None counts while an older message of
    /// the same sender is only partly here.
    fn find_proposal<T>(
        &mut self,
        mut pick: impl FnMut(&Proposal, &mut Matcher<RequestId, Message>) -> Option<T>,
    ) -> Option<(PeerId, usize, T)> {
        self.flow.paused.iter().find_map(|&id| {
            let peer = self.links.peer(id);
            let proposals = &peer.paused.as_ref().filter(|_| peer.partial.is_none())?.proposals;
            proposals.iter().enumerate().find_map(|(place, proposal)| {
                self.contexts.get(proposal.context)?;
                Some((id, place, pick(proposal, self.contexts.matcher(proposal.context))?))
            })
        })
    }

    fn accept_proposal(&mut self, peer: PeerId, place: usize) -> Option<Message> {
        let Proposal { context, message, .. } =
            self.links.peer(peer).paused.as_mut()?.proposals.remove(place);
        let envelope = Envelope { tag: message.tag, ..self.contexts.wire_name(context) };
        let mut header = Header::with_envelope(Kind::Accept, &envelope);
        header.send = message.send;
        self.tell(peer, header.bytes(), None);
        Some(message)
    }

    /// Gives proposals to the posted receives that may have them.
    pub(super) fn match_proposals(&mut self) {
        let receive_for = |proposal: &Proposal, matcher: &mut Matcher<RequestId, Message>| {
            let place = matcher.find_receive(proposal.message.key())?;
            proposal.suits(Key(matcher.posted.key(place))).then(|| matcher.posted.take(place))?
        };
        while let Some((peer, place, receive)) = self.find_proposal(receive_for) {
            self.accept_proposal(peer, place).into_iter().for_each(|message| self.deliver(receive, message));
        }
        self.slots.wake_watchers();
    }

    fn probe_proposals(&mut self, posting: &Posting) -> Option<(PeerId, usize)> {
        self.ask_paused(posting);
        let unclaimed = |proposal: &Proposal, matcher: &mut Matcher<RequestId, Message>| {
            let suits = proposal.context == posting.context && proposal.suits(posting.key);
            (suits && matcher.find_receive(proposal.message.key()).is_none()).then_some(())
        };
        self.find_proposal(unclaimed).map(|(peer, place, ())| (peer, place))
    }

    #[cold]
    pub(super) fn peek_proposal(&mut self, posting: &Posting) -> Option<Status> {
        let (peer, place) = self.probe_proposals(posting)?;
        Some(self.links.peer(peer).paused.as_ref()?.proposals[place].message.status())
    }

    #[cold]
    pub(super) fn take_proposal(&mut self, posting: &Posting) -> Option<Message> {
        let (peer, place) = self.probe_proposals(posting)?;
        self.accept_proposal(peer, place)
    }

    pub(super) fn retract_proposal(&mut self, peer: PeerId, send: Token) -> bool {
        let Some(paused) = &mut self.links.peer(peer).paused else { return false };
        paused.proposals.extract_if(.., |proposal| proposal.message.send == send).count() > 0
    }
}

/// The sender's side.
impl Core {
    pub(super) fn on_pause(&mut self, peer: PeerId, pause: u64) {
        self.on_resume(peer);
        let link = self.links.peer(peer);
        link.holding = Some(Box::new(Holding { pause, ..Holding::default() }));
        for token in std::mem::take(&mut link.envelopes) {
            match self.slots.active(token, Work::Send, peer) {
                Some(id) if self.slots[id].phase == Phase::Waiting => self.hold(id),
                Some(_) => self.links.peer(peer).envelopes.push_back(token),
                None => {}
            }
        }
        self.links.review_shortcut(peer);
    }

    /// Puts the held sends back in line. Proposals that were not accepted before are void.
    pub(super) fn on_resume(&mut self, peer: PeerId) {
        let Some(holding) = self.links.peer(peer).holding.take() else { return };
        for (_, _, &(token, _)) in holding.sends.unexpected.iter() {
            match self.slots.active(token, Work::Send, peer) {
                Some(id) if self.slots[id].has(flag::RETRACTING) => self.end_cancelled(id),
                Some(id) => {
                    self.slots[id].phase = Phase::Waiting;
                    self.links.peer(peer).envelopes.push_back(token);
                }
                None => {}
            }
        }
        self.mark_backlogged(peer);
        self.links.review_shortcut(peer);
    }

    #[cold]
    pub(super) fn hold(&mut self, id: RequestId) {
        let (peer, envelope) = (self.slots[id].peer, self.slots[id].envelope);
        let Some(holding) = &mut self.links.peer(peer).holding else { return };
        let key = holding.key(&envelope);
        holding.sends.unexpected.push(key.0, (self.slots.token(id), Told::Nothing));
        self.serve_wants(peer, &envelope);
    }

    pub(super) fn on_want(&mut self, peer: PeerId, envelope: &Envelope) {
        let Some(holding) = &mut self.links.peer(peer).holding else { return };
        let key = holding.key(envelope);
        holding.wants.insert(key.0);
        self.serve_wants(peer, envelope);
    }

    pub(super) fn on_accept(&mut self, peer: PeerId, envelope: &Envelope, send: Option<RequestId>) {
        if let Some(holding) = &mut self.links.peer(peer).holding {
            let (key, token) = (holding.key(envelope), send.map(|id| self.slots.token(id)));
            let oldest = holding.sends.find_message(key);
            let accepted =
                oldest.filter(|&place| holding.sends.unexpected.get(place).map(|held| held.0) == token);
            accepted.and_then(|place| holding.sends.unexpected.take(place));
        }
        send.filter(|&id| self.slots[id].has(flag::POISON)).into_iter().for_each(|id| self.end(id, None));
        self.serve_wants(peer, envelope);
    }

    /// Sees that the oldest send is proposed for each want that sends like this one could serve.
    pub(super) fn serve_wants(&mut self, peer: PeerId, like: &Envelope) {
        for (tag, told) in [(like.tag, Told::OldestOfTag), (ANY, Told::OldestOfContext)] {
            let Some(holding) = &mut self.links.peer(peer).holding else { return };
            let (want, pause) = (holding.key(&Envelope { tag, ..*like }), holding.pause);
            let mut news = None;
            while holding.wants.contains(&want.0)
                && let Some(place) = holding.sends.find_message(want)
                && let Some((token, before)) = holding.sends.unexpected.get_mut(place)
            {
                if let Some(id) = self.slots.active(*token, Work::Send, peer) {
                    news = Some((id, std::mem::replace(before, told.max(*before))));
                    break;
                }
                holding.sends.unexpected.take(place);
            }
            let Some((id, before)) = news else { continue };
            if before == Told::Nothing {
                self.propose(id, pause);
            }
            if before < told && told == Told::OldestOfContext {
                self.tell(
                    peer,
                    Header::about(Kind::Oldest, self.slots.token(id), NO_TOKEN, 0..0).bytes(),
                    None,
                );
            }
        }
    }

    fn propose(&mut self, id: RequestId, pause: u64) {
        if self.slots[id].transfer.is_none() {
            self.slots[id].transfer = Some(Box::default());
        }
        self.slots[id].phase = Phase::Offered;
        let (mut header, access) = self.offer_header(id, Kind::Proposal);
        let slot = &self.slots[id];
        let mut head = vec![0; slot.buffer.len().min(HEAD_LIMIT)];
        slot.buffer.pack(0, &mut head);
        header.receive = pause;
        if let Some(error) = slot.error.as_ref().filter(|_| slot.has(flag::POISON)) {
            (header.len, head) = (POISONED, error.encode());
        }
        let frame = [header.bytes(), access, &head].concat();
        self.tell(slot.peer, &frame, None);
    }
}
