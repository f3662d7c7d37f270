//! Does what the protocol asks of the transports, and sends its frames. Here alone a lane touches users' memory.

use os::remote_memory::Direction;
use transport::shm::Transfer;

use super::*;

/// Up to here, two ranks that are both busy do better to copy their own messages than to share them.
const SHORT_TRANSFER: usize = 2 << 20;

/// The lock. Its release sends what is queued, and then makes the calls that had to wait for it.
pub struct Locked<'a>(ManuallyDrop<Guard<'a, LaneState>>);

deref!(Locked<'_>, 0: LaneState);

impl Drop for Locked<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let guard = unsafe { ManuallyDrop::take(&mut self.0) };
        if guard.has_output() | !guard.requests.deferred.is_empty() {
            release(guard, None);
        }
    }
}

#[cold]
#[inline(never)]
pub(super) fn release(mut guard: Guard<'_, LaneState>, alarm: Option<&Waker>) {
    guard.has_output().then(|| guard.carry_out());
    if guard.requests.deferred.is_empty() && alarm.is_none() {
        return;
    }
    let deferred: SmallVec<[_; 4]> = guard.requests.deferred.drain(..).collect();
    guard.requests.deferred.extend(alarm.cloned().map(Deferred::Alarm));
    drop(guard);
    for step in deferred {
        match step {
            Deferred::Alarm(_) if is_guest() => {}
            Deferred::Wake(waker) | Deferred::Alarm(waker) => waker.wake(),
            Deferred::Call(call) => call(),
        }
    }
}

impl<'a> Locked<'a> {
    pub(super) fn new(guard: Guard<'a, LaneState>) -> Self {
        Self(ManuallyDrop::new(guard))
    }

    pub(super) fn is_biased(&self) -> bool {
        self.0.is_biased()
    }

    /// Releases the lock, and says whether it has then copied a piece of a single copy.
    #[inline(always)]
    pub(super) fn copy_piece(self, relock: impl FnOnce() -> Self) -> bool {
        self.has_pieces() && self.copy_next(relock).is_some()
    }

    #[inline(never)]
    fn copy_next(mut self, relock: impl FnOnce() -> Self) -> Option<()> {
        let LaneState { protocol: Protocol { requests, .. }, links, .. } = &mut *self;
        let is_wanted =
            |token| requests.get(RequestId::of(token)).is_some_and(|it| it.token == token && it.is_active());
        let piece = links.shm.as_mut()?.direct.next_piece(is_wanted)?;
        let id = RequestId::of(piece.token);
        requests[id].holds += 1;
        drop(self);
        // SAFETY: this rank's request is held, and the peer's is not done until it hears of these bytes.
        let (has_worked, mut state) = (unsafe { piece.copy() }, relock());
        // The kernel refuses some memory, such as a device's, that a plain copy can reach.
        state.links.shm.iter_mut().filter(|_| !has_worked).for_each(|shm| shm.direct.forbid(piece.peer));
        state.on_copied(id, piece.bytes, has_worked);
        state.requests.release(id);
        Some(())
    }
}

impl LaneState {
    #[inline(never)]
    pub(super) fn send_plain_to_self(&mut self, context: u32, key: Key, buffer: &Buffer) -> bool {
        let (me, Some(start)) = (self.peers.me, buffer.contiguous()) else { return false };
        let start = if buffer.is_empty() { std::ptr::dangling() } else { start.cast_const() };
        // SAFETY: the caller has lent the buffer.
        let bytes = unsafe { std::slice::from_raw_parts(start, buffer.len()) };
        let envelope = Envelope { context, source: key.source(), tag: key.tag(), derived: 0 };
        self.on_eager(me, &envelope, bytes.len(), NO_TOKEN, bytes);
        true
    }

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
        if self.has_sleeper && (self.has_backlog() || self.has_pieces()) {
            self.rouse_sleeper();
        }
        moved
    }

    fn act(&mut self, action: Action) {
        let Links { shm, network, .. } = &mut self.links;
        match action {
            Action::Expose(id) => _ = self.expose(id),
            Action::Withdraw(id) => {
                let Slot { posting, rendezvous, .. } = &self.protocol.requests[id];
                match (self.protocol.peers.entry(posting.peer).route, shm, rendezvous) {
                    (Route::Shm(_), Some(shm), Some(it)) => shm.direct.withdraw(&it.ticket),
                    _ => network.iter_mut().for_each(|network| network.withdraw(id.0)),
                }
                self.requests.release(id);
            }
            Action::Fetch(id) => {
                let len = self.requests.pending(id).map(|slot| slot.status.len);
                len.filter(|_| self.fetch(id).is_none()).inspect(|&len| self.on_copied(id, 0..len, false));
            }
            Action::Help(id, len, ticket) => _ = self.start_copy(id, len, ticket, true),
            Action::Abandon(peer) => match (self.protocol.peers.known(peer).map(|it| it.route), shm, network)
            {
                (Some(Route::Shm(local)), Some(shm), network) => {
                    shm.endpoint.abandon(local.into());
                    // A window's atomics go over the fabric within a host too.
                    let process = self.protocol.peers.process(peer);
                    network.iter_mut().for_each(|it| _ = it.rdma().is_some().then(|| it.abandon(process)));
                }
                (Some(Route::Network(process)), _, Some(network)) => network.abandon(process),
                _ => {}
            },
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
        let is_better_alone =
            (slot.has(flag::BLOCKING) || self.waiter_polled) && is_busy && len <= SHORT_TRANSFER;
        let invitation =
            Direct::invitation(ticket, &slot.buffer.spans(SPAN_LIMIT)?).filter(|_| !is_better_alone);
        let ticket = ticket.clone();
        self.start_copy(id, len, ticket, invitation.is_some())?;
        invitation.inspect(|invitation| self.share(id, invitation));
        Some(())
    }

    fn start_copy(&mut self, id: RequestId, len: usize, ticket: Ticket, is_shared: bool) -> Option<()> {
        let slot = self.protocol.requests.pending(id)?;
        let Route::Shm(peer) = self.protocol.peers.entry(slot.peer).route else { return None };
        let (token, peer, local) = (slot.token, peer.into(), slot.buffer.spans(SPAN_LIMIT)?);
        let direction = if slot.work == Work::Send { Direction::Write } else { Direction::Read };
        let transfer = Transfer { token, peer, direction, len, local, ticket, is_shared };
        self.links.shm.as_mut()?.direct.start(transfer).then_some(())
    }

    pub(super) fn has_pieces(&self) -> bool {
        self.links.shm.as_ref().is_some_and(|shm| shm.direct.has_pieces())
    }
}
