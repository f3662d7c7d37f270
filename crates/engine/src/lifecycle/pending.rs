//! Completes the operations that are pending when a session ends or a communicator is disconnected.

use std::task::Waker;

use node_table::State;

use crate::engine::Engine;
use crate::goal::{Goal, Wait};
use crate::group::Group;
use crate::ids::{COLLECTIVE, CommId, INTERNAL, LANES, WORLD_MODEL};
use crate::lane::{Lane, LaneState, Runner};
use crate::request::{Phase, RequestId, Slot, Work, flag};
use crate::status::ANY;

/// Whose operations are meant.
#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Session(u32),
    Comm(CommId),
}

impl Owner {
    fn owns(self, slot: &Slot) -> bool {
        let is_transfer = slot.phase < Phase::Done && slot.work != Work::External;
        is_transfer
            && match self {
                Self::Session(id) => slot.session == id,
                Self::Comm(id) => {
                    slot.session != INTERNAL
                        && slot.context & !COLLECTIVE == id.context
                        && slot.id().lane() == id.lane.into()
                }
            }
    }
}

impl Engine {
    fn select(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<RequestId> {
        self.lanes.each().flat_map(|lane| lane.lock().requests.ids(&wanted)).collect()
    }

    /// Has a receive that is part of a larger request treated as a freed one, if it is left pending.
    pub fn complete_at_finalize(&self, receive: RequestId) {
        let requests = &mut self.lanes.of(receive).lock().requests;
        if requests.pending(receive).is_some_and(Slot::is_posted) {
            requests[receive].flags |= flag::INNER;
        }
    }

    /// Makes progress until `ready` gives a value. It is asked again whenever its waker is woken.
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
            ready(state, &waker).map(|found| value = Some(found)).is_some()
        });
        value.expect("the wait has ended with a value")
    }

    /// Runs the collectives whose requests have been given up, since other ranks' results depend on them. A
    /// user's own operation may never end, so it is run only while it is inside a collective.
    pub(super) fn finish_freed_collectives(&self, call: &'static str, session: u32) {
        let owner = Owner::Session(session);
        let is_freed = |slot: &Slot| slot.phase < Phase::Done && slot.is_task() && slot.has(flag::DETACHED);
        let is_collective =
            |slot: &Slot| is_freed(slot) && slot.has(flag::COLLECTIVE_TASK) && slot.session == session;
        let is_step = |slot: &Slot| owner.owns(slot) && slot.context & COLLECTIVE != 0;
        // For each lane, as last seen: whether it has such a task, and whether it is running a collective.
        let mut seen = [(false, false); LANES];
        self.lanes.each().for_each(|lane| seen[lane.index] = (true, true));
        let _ = self.wait_until(&Wait { call, lanes: self.lanes.all(), goal: Goal::Polled }, |state| {
            let is_running = state.requests.iter().any(|it| is_collective(it) || is_step(it));
            let is_waking = !state.requests.deferred.is_empty();
            seen[usize::from(state.lane)] = (state.requests.iter().any(is_freed), is_running || is_waking);
            let is_busy =
                seen.iter().any(|it| it.1) || self.lanes.each().any(|it| it.tasks.any_woken(Runner::Waiter));
            (!is_busy || !seen.iter().any(|it| it.0)).then_some(())
        });
    }

    /// Waits until no send and no matched receive is left. The contexts are closed already.
    pub(crate) fn finish_transfers(&self, call: &'static str, owner: Owner) {
        let in_flight = |slot: &Slot| owner.owns(slot) && !slot.is_posted() && !slot.has(flag::REFUSED);
        loop {
            let busy = self.select(in_flight);
            if busy.is_empty() {
                return self.lanes.each().for_each(|lane| lane.lock().answer_close_queries());
            }
            for id in busy {
                let wait = Wait { call, lanes: 1 << id.lane(), goal: Goal::One { id, owned: true } };
                let _ = self.wait_until(&wait, |state| {
                    (!state.requests.pending(id).is_some_and(in_flight)).then_some(())
                });
            }
        }
    }

    /// The freed receives that no message has matched yet.
    pub(crate) fn freed_receives(&self, owner: Owner) -> Vec<RequestId> {
        self.select(|slot| owner.owns(slot) && slot.is_posted() && slot.has(flag::DETACHED | flag::INNER))
    }

    /// Waits until each receive is matched, or all its possible senders have closed its communicator.
    pub(crate) fn await_matches(&self, call: &'static str, owner: Owner, receives: Vec<RequestId>) {
        // Nothing more comes from these senders on these contexts.
        let mut closed = rustc_hash::FxHashSet::default();
        for receive in receives {
            let state = self.lanes.of(receive).lock();
            let Some(slot) = state.requests.pending(receive).filter(|slot| slot.is_posted()) else {
                continue;
            };
            let (context, source) = (slot.context, slot.rank);
            let senders = state.contexts.members(context).map_or(Group::EMPTY, |it| it.addressed.clone());
            drop(state);
            let ranks =
                if source == ANY { 0..senders.size() } else { source..senders.size().min(source + 1) };
            for rank in ranks.filter(|&rank| senders.peer(rank) != self.me()) {
                if closed.contains(&(receive.lane(), context, rank)) {
                } else if self.await_match(call, owner, receive, rank, senders.peer(rank)) {
                    break;
                } else {
                    closed.insert((receive.lane(), context, rank));
                }
            }
        }
    }

    /// Says whether the receive has been matched, or has failed, before one sender was done.
    fn await_match(
        &self,
        call: &'static str,
        owner: Owner,
        receive: RequestId,
        rank: u32,
        peer: u32,
    ) -> bool {
        // All hear of `MPI_Finalize`. Of any other ending, the sender must be asked.
        let must_ask = !matches!(owner, Owner::Session(WORLD_MODEL));
        let mut query = None;
        self.await_value(self.lanes.of(receive), call, |state, waker| {
            let Some(slot) = state.requests.pending(receive).filter(|slot| slot.is_posted()) else {
                return Some(true);
            };
            let (context, session) = (slot.context, slot.session);
            if state.departure(peer, session).is_some() {
                return Some(false);
            }
            if must_ask && query.is_none() {
                query = state.ask_if_closed(context, rank);
            }
            if must_ask && query.is_none_or(|query| state.requests.pending(query).is_none()) {
                return Some(false);
            }
            // The report of a deadlock shows the requests that have a waker.
            if state.requests[receive].waker.is_none() {
                state.requests.notify(receive, waker);
            }
            state.requests.watch(waker);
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
        let _ = self.wait_until(&Wait { call, lanes: 1, goal: Goal::Polled }, |state| {
            awaited.retain(|&peer| {
                state.still_receives(peer, session)
                    && (!state.peers.entry(peer).welcomed || state.is_backlogged(peer))
            });
            // A rank that has finalized may read no more, so what is queued for it never drains.
            undrained.retain(|&peer| state.still_receives(peer, session) && !state.is_drained(peer));
            (awaited.is_empty() && undrained.is_empty()).then_some(())
        });
    }
}
