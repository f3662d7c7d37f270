//! Flow control: a receiver whose unexpected messages pass its budget pauses the senders.
//!
//! Merely refusing to read would deadlock correct programs, since the message that a receive wants
//! may be behind any number of others. So a paused sender holds its envelopes, and the receiver
//! tells it the patterns that it *wants*. For each, the sender *proposes* the oldest held envelope
//! that fits, out of its turn. That is always the oldest with its tag, so a receive that names the
//! tag may take it; one with any tag may only if it is also the oldest of its context.

use super::*;

/// A cancelled receive leaves its want, so a long pause starts afresh when it has this many stale ones.
const STALE_WANTS: usize = 4096;

fn suits(proposal: &Proposal, receive: Key) -> bool {
    receive.accepts(proposal.message.key) && (proposal.is_oldest_of_context || receive.tag() != ANY)
}

impl Protocol {
    pub fn has_paused_senders(&self) -> bool {
        !self.flow.paused.is_empty()
    }

    /// Counts a message that has joined the unexpected ones.
    #[inline]
    pub(super) fn charge(&mut self, id: PeerId, bytes: u64) {
        self.counters.unexpected_messages += 1;
        self.counters.unexpected_bytes += bytes;
        let (is_own, peer) = (id == self.peers.me, self.peers.entry(id));
        peer.unexpected_bytes += bytes;
        let is_heavy =
            self.counters.unexpected_bytes > self.flow.budget && peer.unexpected_bytes > self.flow.share;
        if is_heavy && peer.paused.is_none() && !is_own {
            self.flow.paused.push(id);
            self.pause(id);
        }
    }

    #[inline]
    pub(super) fn refund(&mut self, id: PeerId, bytes: u64) {
        self.counters.unexpected_messages -= 1;
        self.counters.unexpected_bytes -= bytes;
        let (left, peer) = (self.counters.unexpected_bytes, self.peers.entry(id));
        peer.unexpected_bytes -= bytes;
        if self.flow.paused.is_empty() {
        } else if left <= self.flow.budget / 2 {
            take(&mut self.flow.paused).into_iter().for_each(|paused| self.resume(paused));
        } else if peer.paused.is_some() && peer.unexpected_bytes <= self.flow.share / 2 {
            self.flow.paused.retain(|&paused| paused != id);
            self.resume(id);
        }
    }

    #[cold]
    fn pause(&mut self, peer: PeerId) {
        self.counters.senders_paused += 1;
        let (number, want_limit) = (self.counters.senders_paused, self.requests.capacity() + STALE_WANTS);
        self.peers.entry(peer).paused = Some(Box::new(Paused { number, want_limit, ..Paused::default() }));
        self.tell_about(peer, Kind::Pause, NO_TOKEN, number, 0);
        for id in self.requests.ids(|slot| slot.is_posted() && [peer, ANY].contains(&slot.peer)) {
            self.want(peer, self.requests[id].context, self.requests[id].key.tag());
        }
        self.requests.wake_watchers();
    }

    #[cold]
    fn resume(&mut self, peer: PeerId) {
        self.peers.entry(peer).paused = None;
        self.tell_about(peer, Kind::Pause, NO_TOKEN, 0, 0);
    }

    fn want(&mut self, peer: PeerId, context: u32, tag: u32) {
        let Some(paused) = &mut self.peers.entry(peer).paused else { return };
        if paused.wants.len() >= paused.want_limit {
            self.pause(peer);
            self.want(peer, context, tag);
        } else if paused.wants.insert((context, tag)) {
            let envelope = Envelope { tag, ..self.contexts.wire_name(context) };
            self.tell(peer, Header::with_envelope(Kind::Want, &envelope, NO_TOKEN), &[], None);
        }
    }

    /// Asks the paused senders for what a receive or a probe has not found here.
    pub(super) fn ask_paused(&mut self, posting: &Posting) {
        for peer in self.flow.paused.clone().into_iter().filter(|&peer| [peer, ANY].contains(&posting.peer)) {
            self.want(peer, posting.context, posting.key.tag());
        }
        self.match_proposals();
    }

    pub(super) fn on_proposal(&mut self, pause: u64, envelope: &Envelope, message: Message) {
        let paused = self.peers.entry(message.peer).paused.as_mut().filter(|paused| paused.number == pause);
        if let (Some(paused), Some(context)) = (paused, self.contexts.resolve(envelope)) {
            paused.proposals.push(Proposal { context, is_oldest_of_context: false, message });
            self.match_proposals();
            self.requests.wake_watchers();
        }
    }

    /// The sender says that a proposal, which may be accepted by now, is the oldest of its context.
    pub(super) fn on_oldest(&mut self, peer: PeerId, send: Token) {
        let proposals = self.peers.entry(peer).paused.iter_mut().flat_map(|paused| &mut paused.proposals);
        proposals.filter(|it| it.message.send == send).for_each(|it| it.is_oldest_of_context = true);
        self.match_proposals();
        self.requests.wake_watchers();
    }

    /// The first proposal for which `pick` gives something. None counts while an older message of
    /// the same sender is only partly here.
    fn find_proposal<T>(
        &mut self,
        mut pick: impl FnMut(&Proposal, &mut Queues) -> Option<T>,
    ) -> Option<(PeerId, usize, T)> {
        self.flow.paused.iter().find_map(|&id| {
            let peer = self.peers.known(id).filter(|peer| peer.partial.is_none())?;
            peer.paused.as_ref()?.proposals.iter().enumerate().find_map(|(place, proposal)| {
                self.contexts.get(proposal.context)?;
                Some((id, place, pick(proposal, self.contexts.queues(proposal.context))?))
            })
        })
    }

    /// Its sender goes to the end of the line, so that paused senders take turns too.
    pub(super) fn accept_proposal(&mut self, peer: PeerId, place: usize) -> Option<Message> {
        let Proposal { context, message, .. } =
            self.peers.entry(peer).paused.as_mut()?.proposals.remove(place);
        self.flow.paused.retain(|&other| other != peer);
        self.flow.paused.push(peer);
        let envelope = Envelope { tag: message.key.tag(), ..self.contexts.wire_name(context) };
        let mut header = Header::with_envelope(Kind::Accept, &envelope, message.send);
        // A want that outlived its receives would bring proposals for nobody. Probes ask again.
        if self.contexts.queues(context).posted.find(message.key).is_none() {
            self.peers.entry(peer).paused.as_mut()?.wants.remove(&(context, envelope.tag));
            self.requests.wake_watchers();
            header.len = 1;
        }
        self.tell(peer, header, &[], None);
        self.arrivals += 1;
        Some(Message { arrival: self.arrivals, ..message })
    }

    /// Gives proposals to the posted receives that may have them. Any frame may have freed one to go.
    pub fn match_proposals(&mut self) {
        let receive_for = |proposal: &Proposal, queues: &mut Queues| {
            let (position, key) = queues.posted.find(proposal.message.key)?;
            let receive = suits(proposal, key).then(|| queues.posted.take(position))??;
            Some((receive, proposal.message.len))
        };
        while let Some((peer, place, (receive, len))) = self.find_proposal(receive_for) {
            if !self.steps_aside(receive, len) {
                self.accept_proposal(peer, place).into_iter().for_each(|it| self.deliver(receive, it));
            }
        }
    }

    /// The sender, place and status of the proposal that a probe finds.
    pub(super) fn probe_proposals(&mut self, posting: &Posting) -> Option<(PeerId, usize, Status)> {
        self.has_paused_senders().then(|| self.ask_paused(posting))?;
        self.find_proposal(|it, queues| {
            let is_wanted = it.context == posting.context && suits(it, posting.key);
            (is_wanted && queues.posted.find(it.message.key).is_none()).then(|| it.message.status())
        })
    }

    pub(super) fn retract_proposal(&mut self, peer: PeerId, send: Token) -> Option<Message> {
        let proposals = &mut self.peers.entry(peer).paused.as_mut()?.proposals;
        proposals.extract_if(.., |it| it.message.send == send).next().map(|it| it.message)
    }
}
