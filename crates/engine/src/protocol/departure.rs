//! Processes that finalize, exit or die, and what that means for requests.
//!
//! News from the launcher can overtake messages, so it takes effect only once all that the
//! process sent has been read. In shared memory that is a matter of emptying its ring. On a network
//! a process says `Hello` before its first frame and `Goodbye` after its last, and does not
//! finalize before its `Hello` is answered: so news of one that has not been heard is never early.

use super::*;

impl Protocol {
    /// The state of a peer that takes no more part in a session's communicators.
    pub fn departure(&self, peer: PeerId, session: u32) -> Option<State> {
        let state = self.peers.state(peer);
        (state >= State::Exited || (state > State::Running && session == WORLD_MODEL)).then_some(state)
    }

    /// Whether a peer has not departed, or has but still waits for the messages of its freed receives.
    pub fn still_receives(&self, peer: PeerId, session: u32) -> bool {
        self.departure(peer, session).is_none_or(|state| state == State::Finalizing)
    }

    /// Takes in a peer's new state. [`Self::settle_all`] must follow.
    pub fn record(&mut self, id: PeerId, state: State) {
        if state <= self.peers.state(id) || self.peers.state(id) >= State::Exited {
            return;
        }
        self.peers.set_state(id, state);
        self.damage.changes += 1;
        self.damage.dead.extend((state == State::Failed).then_some(id));
        self.actions.extend((state >= State::Exited).then_some(Action::Abandon(id)));
        if self.peers.known(id).is_none() {
            return;
        }
        self.review_clear(id);
        // Frames that a request waits for can no longer matter to the peer.
        let peer = self.peers.entry(id);
        let (mut control, mut unflushed) = (take(&mut peer.control), take(&mut peer.unflushed));
        let mut stays = |held: RequestId| {
            let slot = &self.requests[held];
            let stays = self.still_receives(id, slot.session);
            if state == State::Failed && slot.work == Work::Send && slot.error.is_none() {
                self.requests[held].error = Some(self.impossible(held));
            }
            if !stays {
                self.requests.release(held);
            }
            stays
        };
        control.retain(|Control(_, holds)| holds.map_or(state < State::Exited, &mut stays));
        unflushed.retain(|&held| stays(held));
        let peer = self.peers.entry(id);
        (peer.control, peer.unflushed) = (control, unflushed);
    }

    /// Ends the requests that departures and revocations have ended, and has all waiters look again.
    pub fn settle_all(&mut self) {
        for id in self.requests.ids(|slot| slot.is_active()) {
            match self.requests.pending(id).filter(|slot| slot.is_active()).map(|slot| slot.work) {
                Some(Work::Send) if self.settle_revoked(id) => {}
                Some(Work::Send) => self.settle_send(id),
                Some(Work::Receive) => self.settle_receive(id),
                Some(Work::External) => self.settle_rdma(id),
                None => {}
            }
            self.requests.wake(id);
        }
        self.requests.wake_watchers();
    }

    /// A send to a dead process fails. One to a process that has left in good order is dropped.
    pub(super) fn settle_send(&mut self, id: RequestId) {
        match self.departure(self.requests[id].peer, self.requests[id].session) {
            None | Some(State::Finalizing) => {}
            Some(State::Failed) => self.end(id, Some(self.impossible(id))),
            Some(_) => self.on_refused(id),
        }
    }

    /// A receive from a process that has left in good order stays posted, since it may be cancelled.
    pub(super) fn settle_receive(&mut self, id: RequestId) {
        let slot = &self.requests[id];
        let (state, is_moving) = (self.departure(slot.peer, slot.session), slot.phase == Phase::Moving);
        let is_lost = !self.settle_revoked(id) && state.is_some();
        if is_lost && (is_moving || (state == Some(State::Failed) && self.unpost(id))) {
            self.end(id, Some(self.impossible(id)));
        }
    }

    pub fn settle_rdma(&mut self, id: RequestId) {
        let slot = &self.requests[id];
        if slot.is_rdma() && self.peers.state(slot.peer) >= State::Exited {
            self.requests[id].error =
                Some(error!(ProcFailed, "the target of a one-sided operation has ended"));
            self.requests.finish(id);
        }
    }

    pub(super) fn on_hello(&mut self, id: PeerId) {
        let peer = self.peers.entry(id);
        (peer.talking, peer.said_goodbye) = (true, false);
        self.tell_about(id, Kind::Welcome, NO_TOKEN, NO_TOKEN, 0);
        if !self.peers.entry(id).greeted {
            self.tell_own_state(id);
        }
    }

    pub(super) fn on_goodbye(&mut self, id: PeerId, state: usize) {
        let peer = self.peers.entry(id);
        (peer.talking, peer.said_goodbye) = (false, true);
        self.actions.push_back(Action::Inquire(id));
        if let Some(&state) = [State::Finalizing, State::Finalized].iter().find(|&&it| it as usize == state) {
            self.record(id, state);
            self.settle_all();
            self.repeat_revocations();
        }
    }

    pub fn on_lost(&mut self, id: PeerId, reason: String) {
        self.peers.entry(id).lost.get_or_insert(reason);
        self.actions.push_back(Action::Inquire(id));
    }

    /// Says `Goodbye` to every process that has exchanged frames with this one over a network, and
    /// returns those that must still take it in.
    pub fn say_goodbye(&mut self, state: State) -> Vec<PeerId> {
        self.damage.own_state = self.damage.own_state.max(state);
        let greeted = self.peers.ids(|peer| peer.greeted);
        self.peers.ids(|it| it.greeted || it.talking).into_iter().for_each(|id| self.say_goodbye_to(id));
        greeted
    }

    /// Tells a peer that may have no other way to know, if this process has finalized.
    pub fn tell_own_state(&mut self, id: PeerId) {
        if self.damage.own_state > State::Running && self.peers.entry(id).route.is_network() {
            self.say_goodbye_to(id);
        }
    }

    fn say_goodbye_to(&mut self, id: PeerId) {
        self.tell_about(id, Kind::Goodbye, NO_TOKEN, NO_TOKEN, self.damage.own_state as usize);
    }

    /// Where no launcher carries news between hosts, only a connection shows that a peer has gone.
    pub fn greet_awaited(&mut self, probe: Option<&Posting>) {
        let posted = self.requests.iter().filter(|slot| slot.is_posted()).map(|slot| &slot.posting);
        for (peer, context) in BTreeSet::from_iter(posted.chain(probe).map(|it| (it.peer, it.context))) {
            // For a wildcard, one possible sender that is still there is hope enough.
            let present = |peer: &u32| *peer != self.peers.me && self.peers.state(*peer) == State::Running;
            let any = || self.contexts.members(context)?.addressed.peers().find(present);
            let Some(peer) = (if peer == ANY { any() } else { Some(peer).filter(present) }) else { continue };
            let link = self.peers.entry(peer);
            if link.route.is_network() && !link.greeted && !link.talking && link.control.is_empty() {
                self.tell_about(peer, Kind::Hello, NO_TOKEN, NO_TOKEN, 0);
            }
        }
    }
}
