//! Completes the operations that are pending when a session ends or a communicator is disconnected.

use std::task::Waker;

use crate::goal::{Goal, Wait};
use crate::ids::{COLLECTIVE, INTERNAL, LANES, WORLD_MODEL};
use crate::lane::{Lane, LaneState, Runner};
use crate::request::{Phase, Posting, Slot, Work, flag};
use crate::{ANY, CommId, Engine, RequestId, State};

/// Whose operations are meant.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Owner {
    Session(u32),
    Comm(CommId),
}

impl Owner {
    fn owns(self, slot: &Slot) -> bool {
        let comm = CommId { lane: slot.id().lane() as u8, context: slot.context & !COLLECTIVE };
        let is_transfer = slot.phase < Phase::Done && slot.work != Work::External && slot.session != INTERNAL;
        is_transfer && [Self::Session(slot.session), Self::Comm(comm)].contains(&self)
    }
}

fn posted(state: &LaneState, id: RequestId) -> Option<Posting> {
    state.requests.pending(id).filter(|slot| slot.is_posted()).map(|slot| slot.posting)
}

impl Engine {
    fn select(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<RequestId> {
        self.lanes.each().flat_map(|lane| lane.lock().requests.ids(&wanted)).collect()
    }

    /// Has a receive that is part of a larger request treated as a freed one, if it is left pending.
    pub fn complete_at_finalize(&self, receive: RequestId) {
        let mut state = self.lanes.of(receive).lock();
        posted(&state, receive).inspect(|_| state.requests[receive].flags |= flag::INNER);
    }

    /// Makes progress until `ready` gives a value. It is asked again whenever its waker is woken, as by any event.
    pub(super) fn await_value<T>(
        &self,
        lane: &Lane,
        call: &'static str,
        mut ready: impl FnMut(&mut LaneState, &Waker) -> Option<T>,
    ) -> T {
        let (sleeper, mut value) = (self.sleeper(), None);
        let waker = Waker::from(sleeper.clone());
        self.await_wake(lane, call, &sleeper, &mut |state| {
            sleeper.take_wake();
            value = ready(state, &waker);
            value.is_none().then(|| state.requests.watch(&waker));
            value.is_some()
        });
        value.expect("the wait has ended with a value")
    }

    /// Runs the collectives whose requests have been given up, since other ranks' results depend on them. A
    /// user's own operation may never end, so it is run only while it is inside a collective. So are agreements,
    /// given up or not: a rank that leaves one in good order is taken to know its result.
    pub(super) fn finish_freed_collectives(&self, call: &'static str, session: u32) {
        let owner = Owner::Session(session);
        let is_freed = |slot: &Slot| slot.phase < Phase::Done && slot.is_task() && slot.has(flag::DETACHED);
        let is_collective =
            |slot: &Slot| is_freed(slot) && slot.has(flag::COLLECTIVE_TASK) && slot.session == session;
        let is_step = |slot: &Slot| owner.owns(slot) && slot.context & COLLECTIVE != 0;
        let agrees = self
            .lanes
            .each()
            .any(|lane| lane.lock().contexts.iter().any(|it| !it.1.agreements.open.is_empty()));
        // For each lane, as last seen: whether it has such a task, and whether it is running a collective.
        let mut seen = [(false, false); LANES];
        self.lanes.each().for_each(|lane| seen[lane.index] = (true, true));
        let _ = self.wait_until(&Wait { call, lanes: self.lanes.all(), goal: Goal::Polled }, |state| {
            let is_running = state.requests.iter().any(|it| is_collective(it) || is_step(it));
            let is_waking = !state.requests.deferred.is_empty();
            seen[usize::from(state.lane)] =
                (agrees || state.requests.iter().any(is_freed), is_running || is_waking);
            let is_busy =
                seen.iter().any(|it| it.1) || self.lanes.each().any(|it| it.tasks.any_woken(Runner::Waiter));
            (!is_busy || !seen.iter().any(|it| it.0)).then_some(())
        });
    }

    /// Waits until no send and no matched receive is left. The contexts are closed already.
    pub(crate) fn finish_transfers(&self, call: &'static str, owner: Owner) {
        let in_flight = |slot: &Slot| owner.owns(slot) && !slot.is_posted() && !slot.has(flag::REFUSED);
        while let busy @ [_, ..] = &self.select(in_flight)[..] {
            for &id in busy {
                let wait = Wait { call, lanes: 1 << id.lane(), goal: Goal::One { id, owned: true } };
                let _ = self.wait_for(&wait, None, &mut |it| !it.requests.pending(id).is_some_and(in_flight));
            }
        }
        self.lanes.each().for_each(|lane| lane.lock().answer_close_queries());
    }

    /// The freed receives that no message has matched yet.
    pub(crate) fn freed_receives(&self, owner: Owner) -> Vec<RequestId> {
        self.select(|slot| owner.owns(slot) && slot.is_posted() && slot.has(flag::DETACHED | flag::INNER))
    }

    /// Waits until each receive is matched, or all its possible senders have closed its communicator.
    pub(crate) fn await_matches(&self, call: &'static str, owner: Owner, receives: Vec<RequestId>) {
        // Nothing more comes from these senders on these contexts.
        let mut closed = rustc_hash::FxHashSet::default();
        // All hear of `MPI_Finalize`. Of any other ending, the sender must be asked.
        let must_ask = owner != Owner::Session(WORLD_MODEL);
        for id in receives {
            let state = self.lanes.of(id).lock();
            let Some(wanted) = posted(&state, id) else { continue };
            let Some(senders) = state.contexts.members(wanted.context).cloned() else { continue };
            drop(state);
            let (senders, source) = (&senders.addressed, wanted.key.source());
            let ranks =
                if source == ANY { 0..senders.size() } else { source..senders.size().min(source + 1) };
            let others = ranks.map(|rank| (rank, senders.peer(rank))).filter(|it| it.1 != self.me());
            for sender in others {
                let key = (id.lane(), wanted.context, sender);
                if !closed.contains(&key) && self.await_match(call, id, sender, must_ask) {
                    break;
                }
                closed.insert(key);
            }
        }
    }

    /// Says whether the receive has been matched, or has failed, before one sender was done.
    fn await_match(&self, call: &'static str, id: RequestId, (rank, peer): (u32, u32), asks: bool) -> bool {
        let mut query = None;
        self.await_value(self.lanes.of(id), call, |state, waker| {
            let Some(Posting { context, session, .. }) = posted(state, id) else { return Some(true) };
            let has_left = state.departure(peer, session).is_some();
            query = query.or_else(|| (asks && !has_left).then(|| state.ask_if_closed(context, rank))?);
            if has_left || (asks && query.is_none_or(|query| state.requests.is_over(query))) {
                return Some(false);
            }
            // The report of a deadlock shows the requests that have a waker.
            state.requests[id].waker.get_or_insert_with(|| waker.clone());
            None
        })
    }

    /// Cancels the receives that are still posted, which must not be filled once the program has moved on.
    pub(super) fn cancel_receives(&self, call: &'static str, owner: Owner) {
        self.select(|slot| owner.owns(slot) && slot.is_posted()).into_iter().for_each(|id| self.cancel(id));
        self.finish_transfers(call, owner);
    }

    /// Tells those that this process has talked to over a network that a session has ended, and what state that
    /// leaves the process in. With `drain`, waits until all that was sent would outlive the process.
    pub(super) fn leave_network(&self, call: &'static str, session: u32, own_state: State, drain: bool) {
        let mut state = self.lanes.first.lock();
        let mut awaited = state.say_goodbye(own_state);
        if state.links.network.is_none() {
            return;
        }
        let mut undrained = state.peers.ids(|_| drain);
        drop(state);
        let _ = self.wait_for(&Wait { call, lanes: 1, goal: Goal::Polled }, None, &mut |state| {
            awaited.retain(|&peer| state.still_receives(peer, session));
            awaited.retain(|&peer| !state.peers.entry(peer).welcomed || state.is_backlogged(peer));
            // A rank that has finalized may read no more, so what is queued for it never drains.
            undrained.retain(|&peer| state.still_receives(peer, session) && !state.is_drained(peer));
            awaited.is_empty() && undrained.is_empty()
        });
    }
}
