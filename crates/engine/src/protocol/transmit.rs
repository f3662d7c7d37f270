//! Frames on their way out. For each peer, control frames go first, then envelopes in their order, then the
//! bytes of messages that are matched.

use super::*;

/// Bounds the time for which one peer's bytes keep the lock.
const FRAMES_PER_TURN: usize = 4;
/// The longest message that may go with no request, and that no transport cuts.
pub const CLEAR_LIMIT: usize = 8 << 10;
const UNCUT: usize = 500;

/// Some bytes of a buffer, which follow a frame's head.
pub type Payload<'a> = (&'a Buffer, Range<usize>);

/// The transports, as the protocol writes to them.
pub trait Outlet {
    /// Sends `head` and as many of a buffer's `bytes` as suit, and says how many; `None` if there is no room.
    fn emit(&mut self, to: Route, haste: Haste, head: &[u8], bytes: Payload<'_>) -> Option<usize>;

    /// Whether the frames given to the network for a peer need nothing more from this process.
    fn is_flushed(&self, to: Route) -> bool;
}

/// One peer's turn at the outlet.
struct Writer<'a, O> {
    id: PeerId,
    outlet: &'a mut O,
    moved: bool,
}

impl<O: Outlet> Writer<'_, O> {
    fn emit_whole(&mut self, peer: &mut Peer, haste: Haste, frame: &[u8]) -> Option<usize> {
        self.emit(peer, haste, frame, (&Buffer::empty(), 0..0))
    }

    fn emit(&mut self, peer: &mut Peer, haste: Haste, head: &[u8], bytes: Payload<'_>) -> Option<usize> {
        // The network would drop the frame. What becomes of it depends on what became of the peer.
        peer.lost.is_none().then_some(())?;
        let kind = peer.route.is_network().then(|| Header::parse(head).map_or(Kind::Eager, |it| it.0));
        if !peer.greeted && !matches!(kind, None | Some(Kind::Hello | Kind::Welcome | Kind::Goodbye)) {
            self.emit_whole(peer, Haste::Burst, Header::new(Kind::Hello).bytes())?;
        }
        let sent = self.outlet.emit(peer.route, haste, head, bytes)?;
        match kind {
            Some(Kind::Hello) => (peer.greeted, peer.welcomed) = (true, false),
            Some(Kind::Goodbye) => peer.greeted = false,
            _ => {}
        }
        peer.frames_sent = peer.frames_sent.wrapping_add(kind.is_some().into());
        self.moved = true;
        Some(sent)
    }
}

impl Protocol {
    /// Queues a control frame. The peer may depend on it, so `holds` is not done before it is out.
    pub fn tell(&mut self, peer: PeerId, header: Header, body: &[u8], holds: Option<RequestId>) {
        if self.peers.state(peer) < State::Exited {
            let mut frame = SmallVec::from_slice(header.bytes());
            frame.extend_from_slice(body);
            holds.into_iter().for_each(|id| self.requests[id].holds += 1);
            self.freshen(peer).control.push_back(Control(frame, holds));
        }
    }

    pub(super) fn tell_about(&mut self, peer: PeerId, kind: Kind, send: Token, receive: Token, len: usize) {
        self.tell(peer, Header::about(kind, send, receive, 0..len), &[], None);
    }

    /// Lists a peer for which something is about to be queued.
    #[inline]
    pub(super) fn freshen(&mut self, id: PeerId) -> &mut Peer {
        let peer = self.peers.entry(id);
        if !replace(&mut peer.is_fresh, true) {
            self.fresh.push(id);
        }
        peer
    }

    pub fn has_output(&self) -> bool {
        self.fresh.len() | self.actions.len() != 0
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn is_backlogged(&self, peer: PeerId) -> bool {
        self.peers.known(peer).is_some_and(|peer| peer.is_backlogged || peer.is_fresh)
    }

    /// Has the next `transmit` try the frames that have had to wait.
    pub fn retry_backlog(&mut self) {
        while let Some(id) = self.backlog.pop() {
            self.freshen(id).is_backlogged = false;
        }
    }

    /// Gives one peer with new frames its turn, and says whether anything moved; `None` if there is none.
    pub fn transmit(&mut self, outlet: &mut impl Outlet) -> Option<bool> {
        let id = self.fresh.pop()?;
        let writer = &mut Writer { id, outlet, moved: false };
        self.peers.entry(id).is_fresh = false;
        if self.write_control(writer).is_some() {
            self.write_envelopes(writer);
            self.write_streams(writer);
        }
        let peer = self.peers.entry(id);
        if !peer.unflushed.is_empty() && peer.lost.is_none() && writer.outlet.is_flushed(peer.route) {
            peer.unflushed.drain(..).for_each(|id| self.requests.release(id));
            writer.moved = true;
        }
        let left = peer.control.len() + peer.envelopes.len() + peer.streams.len() + peer.unflushed.len();
        if left > 0 && !replace(&mut peer.is_backlogged, true) {
            self.backlog.push(id);
        }
        self.review_clear(id);
        Some(writer.moved)
    }

    /// Replaces the observer of a type, at any time.
    pub fn set_observer<O: Observer>(&mut self, observer: Option<O>) {
        self.observers.retain(|it| !(&**it as &dyn std::any::Any).is::<O>());
        self.observers.extend(observer.map(|it| Box::new(it) as _));
        if !self.observers.is_empty() {
            self.peers.ids(|_| true).into_iter().for_each(|peer| self.peers.entry(peer).clear = 0);
        }
    }

    /// Lets small messages go with no request, or stops that, as a peer's queue and state now allow.
    pub(super) fn review_clear(&mut self, id: PeerId) {
        let is_plain = self.peers.state(id) == State::Running && self.observers.is_empty();
        let peer = self.peers.entry(id);
        let is_clear =
            is_plain && !peer.route.is_network() && peer.envelopes.is_empty() && peer.holding.is_none();
        peer.clear = if is_clear { peer.ways.buffered.min(CLEAR_LIMIT + 1) } else { 0 };
    }

    fn write_control(&mut self, writer: &mut Writer<'_, impl Outlet>) -> Option<()> {
        let peer = self.peers.entry(writer.id);
        while let Some(Control(frame, holds)) = peer.control.pop_front() {
            let is_notice = matches!(Header::parse(&frame), Some((Kind::Fin | Kind::Share, ..)));
            let haste = if is_notice { Haste::Calm } else { Haste::Urgent };
            if writer.emit_whole(peer, haste, &frame).is_none() {
                peer.control.push_front(Control(frame, holds));
                return None;
            }
            match holds {
                Some(id) if !peer.route.is_network() => self.requests.release(id),
                _ => peer.unflushed.extend(holds),
            }
        }
        Some(())
    }

    fn write_envelopes(&mut self, writer: &mut Writer<'_, impl Outlet>) -> Option<()> {
        while let Some(&token) = self.peers.entry(writer.id).envelopes.front() {
            if let Some(id) = self.requests.active(token, Work::Send, writer.id) {
                let slot = &self.requests[id];
                let awaits_match =
                    !slot.has(flag::POISON) && (slot.rendezvous.is_some() || slot.has(flag::SYNCHRONOUS));
                if slot.rendezvous.is_some() || slot.has(flag::POISON) {
                    let (header, body) = self.rts(id, if awaits_match { token } else { NO_TOKEN });
                    writer.emit_whole(
                        self.peers.entry(writer.id),
                        Haste::Urgent,
                        &[header.bytes(), &body].concat(),
                    )?;
                } else {
                    self.write_eager(writer, id)?;
                }
                self.hold_until_flushed(id);
                if awaits_match {
                    self.requests[id].phase = Phase::Unmatched;
                    if self.requests[id].has(flag::RETRACTING) {
                        self.tell_about(writer.id, Kind::Retract, token, NO_TOKEN, 0);
                    }
                } else {
                    self.requests.finish(id)
                }
            }
            self.peers.entry(writer.id).envelopes.pop_front();
        }
        Some(())
    }

    fn write_eager(&mut self, writer: &mut Writer<'_, impl Outlet>, id: RequestId) -> Option<()> {
        let (slot, peer) = (&mut self.requests[id], self.peers.entry(writer.id));
        let (envelope, len) = (&slot.envelope, slot.buffer.len());
        let (send, haste) = match slot.has(flag::SYNCHRONOUS) {
            true => (slot.token, Haste::Urgent),
            false => (NO_TOKEN, if slot.has(flag::BLOCKING) { Haste::Calm } else { Haste::Burst }),
        };
        if send == NO_TOKEN && envelope.derived == 0 && len <= UNCUT {
            let mut short = [0; SHORT];
            write_short(&mut short, envelope.context, envelope.key());
            writer.emit(peer, haste, &short, (&slot.buffer, 0..len))?;
        } else {
            while slot.remaining > 0 || slot.phase == Phase::Waiting {
                let kind = if slot.phase == Phase::Waiting { Kind::Eager } else { Kind::More };
                let mut header = Header::with_envelope(kind, envelope, send);
                (header.len, header.flags) = (len as u64, slot.flags);
                slot.remaining -=
                    writer.emit(peer, haste, header.bytes(), (&slot.buffer, len - slot.remaining..len))?;
                slot.phase = Phase::Moving;
            }
        }
        self.counters.ways[usize::from(len >= peer.ways.inline)] += 1;
        Some(())
    }

    fn write_streams(&mut self, writer: &mut Writer<'_, impl Outlet>) -> Option<()> {
        for _ in 0..FRAMES_PER_TURN {
            let peer = self.peers.entry(writer.id);
            let Stream { send, receive, bytes } = peer.streams.front()?;
            let Some(id) = self.requests.active(*send, Work::Send, writer.id) else {
                peer.streams.pop_front();
                writer.moved = true;
                continue;
            };
            let (header, bytes) = (Header::about(Kind::Data, *send, *receive, bytes.clone()), bytes.clone());
            let sent = writer.emit(
                peer,
                Haste::Pipeline,
                header.bytes(),
                (&self.requests[id].buffer, bytes.clone()),
            )?;
            peer.streams[0].bytes.start += sent;
            if sent == bytes.len() {
                peer.streams.pop_front();
                self.hold_until_flushed(id);
            }
            self.account(id, sent);
        }
        Some(())
    }

    /// Not for a peer that has departed meanwhile, whose connection may end first.
    fn hold_until_flushed(&mut self, id: RequestId) {
        let is_read = self.still_receives(self.requests[id].peer, self.requests[id].session);
        let slot = &mut self.requests[id];
        let peer = self.peers.entry(slot.peer);
        if peer.route.is_network() && is_read {
            slot.holds += 1;
            peer.unflushed.push(id);
        }
    }
}
