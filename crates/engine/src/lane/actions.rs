//! Does what the protocol asks of the transports, and sends its frames.

use os::remote_memory::Direction;
use transport::shm::Transfer;

use super::*;

/// Up to here, two ranks that are both busy do better to copy their own messages than to share them.
const SHORT_TRANSFER: usize = 2 << 20;

impl LaneState {
    /// Says whether any frame has left.
    #[inline(never)]
    pub(super) fn carry_out(&mut self) -> bool {
        let mut moved = false;
        loop {
            while let Some(action) = self.actions.pop_front() {
                self.act(action);
            }
            let Some(sent) = self.protocol.transmit(&mut self.links) else { break };
            moved |= sent;
        }
        // This thread may leave, and no peer announces such work.
        if self.has_sleeper && (self.has_backlog() || self.has_pieces()) {
            self.doorbell.ring();
        }
        moved
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Expose(id) => _ = self.expose(id),
            Action::Withdraw(id) => {
                let slot = &self.protocol.requests[id];
                match (self.protocol.peers.entry(slot.peer).route, &mut self.links, &slot.rendezvous) {
                    (Route::Shm(_), Links { shm: Some(shm), .. }, Some(it)) => {
                        shm.direct.withdraw(&it.ticket)
                    }
                    (_, links, _) => links.network.iter_mut().for_each(|network| network.withdraw(id.0)),
                }
                self.requests.release(id);
            }
            Action::Fetch(id) if self.requests.pending(id).is_some() && self.fetch(id).is_none() => {
                let len = self.requests[id].status.len;
                self.on_copied(id, 0..len, false);
            }
            Action::Fetch(_) => {}
            Action::Help(id, len, ticket) => _ = self.start_copy(id, Direction::Write, len, ticket, true),
            Action::Abandon(peer) => {
                match (self.protocol.peers.known(peer).map(|it| it.route), &mut self.links) {
                    (Some(Route::Shm(local)), Links { shm: Some(shm), .. }) => {
                        shm.endpoint.abandon(local.into())
                    }
                    (Some(Route::Network(process)), Links { network: Some(network), .. }) => {
                        network.abandon(process)
                    }
                    _ => {}
                }
            }
            Action::Inquire(peer) => self.inquire(peer),
        }
    }

    fn expose(&mut self, id: RequestId) -> Option<()> {
        let slot = self.protocol.requests.pending(id).filter(|slot| slot.is_active())?;
        let (spans, links) = (slot.buffer.spans(SPAN_LIMIT)?, &mut self.links);
        let ticket = match self.protocol.peers.entry(slot.peer).route {
            // SAFETY: the protocol has the ticket withdrawn before the request is done.
            Route::Network(process) => unsafe { links.network.as_mut()?.expose(process, id.0, &spans) },
            _ => links.shm.as_mut()?.direct.expose(&spans),
        };
        self.requests[id].rendezvous.as_mut()?.ticket = ticket?;
        Some(())
    }

    /// `None` if the bytes must come in frames after all.
    fn fetch(&mut self, id: RequestId) -> Option<()> {
        let (slot, links) = (&self.protocol.requests[id], &mut self.links);
        let (ticket, len) = (&slot.rendezvous.as_ref().filter(|_| slot.is_active())?.ticket, slot.status.len);
        let local = match self.protocol.peers.entry(slot.peer).route {
            Route::Shm(local) => local,
            Route::Own => return None,
            Route::Network(process) => {
                let spans = window(&slot.buffer.spans(SPAN_LIMIT)?, 0, len);
                // SAFETY: the request is held until `Fetched` or `Aborted`.
                let has_started = unsafe { links.network.as_mut()?.fetch(process, ticket, id.0, &spans) };
                return has_started.then(|| self.requests[id].holds += 1);
            }
        };
        let direct = &links.shm.as_ref()?.direct;
        // SAFETY: the sender is not told before the bytes are stored.
        if let Some(bytes) = unsafe { direct.staged(local.into(), ticket) } {
            slot.store(0, bytes);
            self.on_copied(id, 0..len, true);
            return Some(());
        }
        // What the sender copies would have to cross again to be merged.
        let is_busy = direct.is_sending() || self.job.oversubscribed || slot.intake.is_some();
        let is_better_alone = slot.has(flag::BLOCKING) && is_busy && len <= SHORT_TRANSFER;
        let invitation =
            Direct::invitation(ticket, &slot.buffer.spans(SPAN_LIMIT)?).filter(|_| !is_better_alone);
        let ticket = ticket.clone();
        self.start_copy(id, Direction::Read, len, ticket, invitation.is_some())?;
        invitation.inspect(|invitation| self.share(id, invitation));
        Some(())
    }

    fn start_copy(
        &mut self,
        id: RequestId,
        direction: Direction,
        len: usize,
        ticket: Ticket,
        is_shared: bool,
    ) -> Option<()> {
        let slot = self.protocol.requests.pending(id)?;
        let Route::Shm(peer) = self.protocol.peers.entry(slot.peer).route else { return None };
        let (token, peer, local) = (slot.token, peer.into(), slot.buffer.spans(SPAN_LIMIT)?);
        let transfer = Transfer { token, peer, direction, len, local, ticket, is_shared };
        self.links.shm.as_mut()?.direct.start(transfer).then_some(())
    }

    #[inline(always)]
    pub(super) fn has_pieces(&self) -> bool {
        self.links.shm.as_ref().is_some_and(|shm| shm.direct.has_pieces())
    }

    /// Claims a piece of a single copy. Its request is held until [`Self::finish_piece`].
    pub(super) fn next_piece(&mut self) -> Option<Piece> {
        let requests = &mut self.protocol.requests;
        let is_wanted =
            |token| requests.get(RequestId::of(token)).is_some_and(|it| it.token == token && it.is_active());
        let piece = self.links.shm.as_mut()?.direct.next_piece(is_wanted)?;
        requests[RequestId::of(piece.token)].holds += 1;
        Some(piece)
    }

    /// The kernel refuses some memory, such as a device's, that a plain copy can reach.
    pub(super) fn finish_piece(&mut self, piece: Piece, has_worked: bool) {
        self.links.shm.iter_mut().filter(|_| !has_worked).for_each(|shm| shm.direct.forbid(piece.peer));
        self.on_copied(RequestId::of(piece.token), piece.bytes, has_worked);
        self.requests.release(RequestId::of(piece.token));
    }
}
