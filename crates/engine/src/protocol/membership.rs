//! Processes that finalize, exit or die, and what that means for requests.
//!
//! News comes from the board and can overtake messages, so it takes effect only once all that the
//! process sent has been read. In shared memory that is a matter of emptying its ring. On a network
//! a process says `Hello` before its first frame and `Goodbye` after its last, and does not
//! finalize before its `Hello` is answered: so news of one that has not been heard is never early.

use std::time::{Duration, Instant};

use board::{Release, State};

use super::contexts::COLLECTIVE;
use super::slots::{NO_TOKEN, Phase, Work, flag};
use super::wire::{Header, Kind};
use super::{Core, PeerId, RequestId, Route};
use crate::session::WORLD_MODEL;
use crate::{ANY, Class, CommId, Error};

/// How long the launcher gets to say what became of a process whose connection has ended.
const VERDICT_DELAY: Duration = Duration::from_secs(2);
/// More frames than any ring holds.
const WHOLE_RING: usize = 1 << 15;

impl Core {
    /// The state of a peer that takes no more part in a session's communicators.
    #[inline]
    pub fn departure(&self, peer: PeerId, session: u32) -> Option<State> {
        let state = *self.links.states.get(peer as usize)?;
        (state >= State::Exited || (state > State::Running && session == WORLD_MODEL)).then_some(state)
    }

    /// Whether a peer has not departed, or has but still waits for the messages of its freed receives.
    #[inline]
    pub fn still_receives(&self, peer: PeerId, session: u32) -> bool {
        self.departure(peer, session).is_none_or(|state| state == State::Finalizing)
    }

    /// Spares a process that has nothing left to wait for the work of following every other's departure.
    pub fn ignore_departures(&mut self, ignore: bool) {
        (self.links.ignores_departures, self.board_seen) = (ignore, None);
    }

    #[cold]
    pub(super) fn read_news(&mut self) -> bool {
        let before = self.departures;
        let changes = self.job.board.changes();
        let has_changed = self.board_seen.replace(changes) != Some(changes);
        if self.links.ignores_departures {
            return has_changed && self.job.board.release() != Release::NotYet;
        }
        if has_changed {
            self.read_board();
        }
        for peer in std::mem::take(&mut self.lost) {
            let (of_this_job, link) = (peer < self.job.size, self.links.peer(peer));
            // The board says nothing of other jobs, but their launcher may be about to name a death.
            let delay = if of_this_job { VERDICT_DELAY } else { VERDICT_DELAY / 4 };
            let overdue = link.lost.as_ref().is_some_and(|(when, _)| when.elapsed() > delay);
            let verdict = if link.said_goodbye { State::Exited } else { State::Failed };
            if self.links.states[peer as usize] >= State::Exited {
            } else if overdue || (!of_this_job && verdict == State::Exited) {
                // The launcher knows nothing of this, and no call may be there to carry the reason.
                if let (true, State::Failed, Some((_, reason))) =
                    (of_this_job, verdict, &self.links.peer(peer).lost)
                {
                    let text = format!("rank {} has lost rank {peer}: {reason}", self.job.rank);
                    self.job.launcher.report(bootstrap::Report::Warning(text));
                }
                self.record(peer, verdict);
            } else {
                self.lost.push(peer);
            }
        }
        if self.departures != before {
            self.settle_all();
            self.repeat_revocations();
        }
        self.departures != before
    }

    fn read_board(&mut self) {
        for rank in (0..self.job.size).filter(|&rank| rank != self.job.rank).collect::<Vec<_>>() {
            let state = self.job.board.state(rank);
            if state <= self.links.states[rank as usize] {
                continue;
            }
            if self.links.shm.as_ref().is_some_and(|shm| shm.sender_count() != self.senders_seen) {
                self.admit_senders();
            }
            if let Some(peer) = self.links.known(rank) {
                if peer.talking && peer.lost.is_none() && state != State::Failed {
                    continue;
                }
                peer.inbound.into_iter().for_each(|ring| self.read_ring(ring, WHOLE_RING, false));
            }
            self.record(rank, state);
        }
    }

    /// Takes another process's word for a departure.
    pub fn adopt_state(&mut self, peer: PeerId, state: State) {
        if self.links.states[peer as usize] < State::Exited {
            self.read_news();
            self.record(peer, state);
            self.settle_all();
        }
    }

    fn record(&mut self, id: PeerId, state: State) {
        let known = &mut self.links.states[id as usize];
        if state <= *known || *known >= State::Exited {
            return;
        }
        *known = state;
        self.departures += 1;
        self.damage.dead.extend((state == State::Failed).then_some(id));
        if self.links.known(id).is_none() {
            return;
        }
        self.links.review_shortcut(id);
        if state >= State::Exited {
            self.abandon(id);
        }
        // Frames that a request waits for can no longer matter to the peer.
        let peer = self.links.peer(id);
        let (control, unflushed) = (std::mem::take(&mut peer.control), std::mem::take(&mut peer.unflushed));
        let stays = |core: &mut Self, held: RequestId| {
            let stays = core.still_receives(id, core.slots[held].session);
            if !stays {
                if state == State::Failed
                    && core.slots[held].work == Work::Send
                    && core.slots[held].error.is_none()
                {
                    core.slots[held].error = Some(core.impossible(held));
                }
                core.slots.release(held);
            }
            stays
        };
        let control =
            control.into_iter().filter(|it| it.holds.map_or(state < State::Exited, |held| stays(self, held)));
        self.links.peer(id).control = control.collect();
        self.links.peer(id).unflushed = unflushed.into_iter().filter(|&held| stays(self, held)).collect();
    }

    /// Makes the transports let go of a peer.
    pub fn abandon(&mut self, id: PeerId) {
        let peer = self.links.peer(id);
        peer.sender.iter_mut().for_each(|sender| sender.reclaim());
        if let (Route::Network(process), Some(network)) = (peer.route, &mut self.links.network) {
            network.abandon(process);
        }
    }

    pub(super) fn settle_all(&mut self) {
        for id in self.slots.ids() {
            let work = self.slots[id].work;
            match work {
                _ if !self.slots[id].is_active() => {}
                Work::Send if self.settle_revoked(id) => {}
                Work::Send => self.settle_send(id),
                Work::Receive => self.settle_receive(id),
                Work::External => {}
            }
        }
        self.slots.wake_watchers();
        self.sleepers.wake_all(&mut self.slots.woken);
    }

    /// A send to a dead process fails. One to a process that has left in good order is dropped.
    pub(super) fn settle_send(&mut self, id: RequestId) {
        let slot = &self.slots[id];
        match self.departure(slot.peer, slot.session) {
            None | Some(State::Finalizing) => {}
            Some(State::Failed) => self.end(id, Some(self.impossible(id))),
            Some(_) => self.on_refused(id),
        }
    }

    /// A receive from a process that has left in good order stays posted, since it may be cancelled.
    pub(super) fn settle_receive(&mut self, id: RequestId) {
        if self.settle_revoked(id) {
            return;
        }
        let slot = &self.slots[id];
        let state = self.departure(slot.peer, slot.session);
        if state.is_some()
            && (slot.phase == Phase::Moving || (state == Some(State::Failed) && self.unpost(id)))
        {
            self.end(id, Some(self.impossible(id)));
        } else if state.is_some() || self.slots[id].peer == ANY {
            self.slots.wake(id);
        }
    }

    /// The error of a request whose peer has departed.
    pub fn impossible(&self, id: RequestId) -> Error {
        let slot = &self.slots[id];
        let what = match slot.work {
            Work::Send if slot.has(flag::SYNCHRONOUS) => "synchronous send",
            Work::Send => "send",
            _ => "receive",
        };
        self.departure_error(what, slot.context, slot.peer, slot.rank, slot.envelope.tag)
    }

    pub fn departure_error(&self, what: &str, context: u32, peer: PeerId, rank: u32, tag: u32) -> Error {
        let members = self.contexts.members(context);
        let comm = self.contexts.name(context);
        let partitioned = members.and_then(|members| members.partitioned.get());
        let operation = match partitioned.map_or(tag, |&(_, tag)| tag) {
            _ if context & COLLECTIVE != 0 => "the collective operation".to_owned(),
            tag if partitioned.is_some() => format!("the partitioned {what} with tag {tag}"),
            ANY => format!("the {what} with any tag"),
            tag => format!("the {what} with tag {tag}"),
        };
        let comm_id = CommId::of(context);
        if peer == ANY {
            let others = members.into_iter().flat_map(|members| members.addressed.peers());
            let died =
                others.map(|peer| self.links.states[peer as usize]).any(|state| state == State::Failed);
            let (class, fate) =
                if died { (Class::ProcFailed, " or died") } else { (Class::ProcFinalized, "") };
            let text =
                format!("every other rank of {comm} has finalized{fate}, so {operation} can never complete");
            return Error::new(class, text).on(comm_id);
        }
        let lost = self.links.peers[peer as usize].as_ref().and_then(|peer| peer.lost.as_ref());
        let (class, fate) = match (self.links.states[peer as usize], lost) {
            (State::Failed, Some((_, reason))) => {
                (Class::ProcFailed, format!("has died or cannot be reached ({reason})"))
            }
            (State::Failed, None) => (Class::ProcFailed, "has died".to_owned()),
            (State::Running, _) => {
                (Class::ProcFinalized, "has finalized or freed the communicator".to_owned())
            }
            _ => (Class::ProcFinalized, "has finalized".to_owned()),
        };
        let alias = if peer != rank && peer < self.job.size {
            format!(" (world rank {peer})")
        } else {
            String::new()
        };
        let text = format!("rank {rank} of {comm}{alias} {fate}, so {operation} can never complete");
        Error::new(class, text).about(rank).on(comm_id)
    }

    pub(super) fn on_hello(&mut self, id: PeerId) {
        let peer = self.links.peer(id);
        (peer.talking, peer.said_goodbye) = (true, false);
        self.tell(id, Header::new(Kind::Welcome).bytes(), None);
        if !self.links.peer(id).greeted {
            self.tell_own_state(id);
        }
    }

    pub(super) fn on_goodbye(&mut self, id: PeerId, state: usize) {
        let peer = self.links.peer(id);
        (peer.talking, peer.said_goodbye) = (false, true);
        self.board_seen = None;
        if let Some(state) =
            [State::Finalizing, State::Finalized].into_iter().find(|&it| it as usize == state)
        {
            self.record(id, state);
            self.settle_all();
        }
    }

    pub(super) fn on_lost(&mut self, id: PeerId, reason: String) {
        // The launcher's time to explain this must not pass while it is paused.
        if id < self.job.size && !self.links.peer(id).said_goodbye && self.job.board.state(id) < State::Exited
        {
            self.job.launcher.await_running();
        }
        self.links.peer(id).lost.get_or_insert((Instant::now(), reason));
        self.lost.push(id);
        self.board_seen = None;
    }

    /// Says `Goodbye` to every process that has exchanged frames with this one over a network, and
    /// returns those that must still take it in.
    pub fn say_goodbye(&mut self, state: State) -> Vec<PeerId> {
        self.links.own_state = self.links.own_state.max(state);
        let mut greeted = Vec::new();
        for id in 0..self.links.peers.len() as PeerId {
            let Some(peer) = self.links.known(id).filter(|peer| peer.greeted || peer.talking) else {
                continue;
            };
            if peer.greeted {
                greeted.push(id);
            }
            self.say_goodbye_to(id);
        }
        greeted
    }

    /// Tells a peer that may have no other way to know, if this process has finalized.
    pub fn tell_own_state(&mut self, id: PeerId) {
        if self.links.own_state > State::Running && matches!(self.links.peer(id).route, Route::Network(_)) {
            self.say_goodbye_to(id);
        }
    }

    fn say_goodbye_to(&mut self, id: PeerId) {
        self.links.peer(id).greeted = false;
        let goodbye = Header::about(Kind::Goodbye, NO_TOKEN, NO_TOKEN, 0..self.links.own_state as usize);
        self.tell(id, goodbye.bytes(), None);
    }
}
