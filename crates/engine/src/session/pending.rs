//! Completes the operations that are pending when a session ends or a communicator is disconnected.

use std::task::Waker;

use board::State;

use super::{INTERNAL, WORLD_MODEL};
use crate::protocol::Core;
use crate::protocol::contexts::COLLECTIVE;
use crate::protocol::slots::{Phase, Slot, Token, Work, flag};
use crate::wait::{Goal, Sleeper, Wait};
use crate::{ANY, CommId, Engine, Group, RequestId};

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
                Self::Comm(id) => slot.session != INTERNAL && CommId::of(slot.context) == id,
            }
    }
}

fn is_posted(slot: &Slot) -> bool {
    slot.work == Work::Receive && slot.phase == Phase::Waiting
}

/// A request that nobody will take, so that its id may be used again as soon as it is done.
#[derive(Clone, Copy)]
pub(crate) struct Freed(RequestId, Token);

impl Core {
    fn select(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<Freed> {
        let ids = self.slots.ids().filter(|&id| wanted(&self.slots[id]));
        ids.map(|id| Freed(id, self.slots.token(id))).collect()
    }

    fn pending(&self, Freed(id, token): Freed) -> Option<&Slot> {
        (self.slots.token(id) == token && !self.slots.is_over(id)).then(|| &self.slots[id])
    }
}

impl Engine {
    /// Has a receive that is part of a larger request treated as a freed one, if it is left pending.
    pub fn complete_at_finalize(&self, receive: RequestId) {
        let mut core = self.lock();
        if let Some(slot) = core.slots.get(receive).filter(|slot| is_posted(slot)) {
            slot.flags |= flag::INNER;
        }
    }

    /// Makes progress until `ready` gives a value. It is asked again whenever its waker is woken.
    pub(super) fn await_value<T>(
        &self,
        call: &'static str,
        mut ready: impl FnMut(&mut Core, &Waker) -> Option<T>,
    ) -> T {
        let sleeper = Sleeper::new(self);
        let waker = Waker::from(sleeper.clone());
        let value = self.wait_until(&Wait { call, goal: Goal::Woken(&sleeper) }, |core| {
            sleeper.take_wake();
            ready(core, &waker)
        });
        value.expect("a wait for a waker does not fail")
    }

    /// Runs the collectives whose requests have been given up, since other ranks' results depend on them. A
    /// user's own operation may never end, so it is run only while it is inside a collective.
    pub(super) fn finish_freed_collectives(&self, call: &'static str, session: u32) {
        let owner = Owner::Session(session);
        let is_freed = |slot: &Slot| slot.phase < Phase::Done && slot.is_task() && slot.has(flag::DETACHED);
        let is_collective =
            |slot: &Slot| is_freed(slot) && slot.has(flag::COLLECTIVE_TASK) && slot.session == session;
        let is_step = |slot: &Slot| owner.owns(slot) && slot.context & COLLECTIVE != 0;
        self.await_value(call, |core, waker| {
            let any = |wanted: &dyn Fn(&Slot) -> bool| core.slots.ids().any(|id| wanted(&core.slots[id]));
            let is_between_steps =
                core.latest.is_some() || !core.slots.woken.is_empty() || self.tasks.any_woken();
            let is_over = !any(&is_freed) || !(is_between_steps || any(&is_collective) || any(&is_step));
            if !is_over {
                core.slots.watch(waker);
            }
            is_over.then_some(())
        });
    }

    /// Waits until no send and no matched receive is left. The contexts are closed already.
    pub(crate) fn finish_transfers(&self, call: &'static str, owner: Owner) {
        let in_flight = |slot: &Slot| owner.owns(slot) && !is_posted(slot) && !slot.has(flag::REFUSED);
        loop {
            let busy = self.lock().select(in_flight);
            if busy.is_empty() {
                return self.lock().answer_close_queries();
            }
            for Freed(id, _) in busy {
                let wait = Wait { call, goal: Goal::One { id, owned: true } };
                let _ = self.wait_until(&wait, |core| (!in_flight(&core.slots[id])).then_some(()));
            }
        }
    }

    /// The freed receives that no message has matched yet.
    pub(crate) fn freed_receives(&self, owner: Owner) -> Vec<Freed> {
        self.lock()
            .select(|slot| owner.owns(slot) && is_posted(slot) && slot.has(flag::DETACHED | flag::INNER))
    }

    /// Waits until each receive is matched, or all its possible senders have closed its communicator.
    pub(crate) fn await_matches(&self, call: &'static str, owner: Owner, receives: Vec<Freed>) {
        // Nothing more comes from these senders on these contexts.
        let mut closed = rustc_hash::FxHashSet::default();
        for receive in receives {
            let core = self.lock();
            let Some(slot) = core.pending(receive).filter(|slot| is_posted(slot)) else { continue };
            let (context, source) = (slot.context, slot.rank);
            let senders = core.contexts.members(context).map_or(Group::EMPTY, |it| it.addressed.clone());
            drop(core);
            let ranks =
                if source == ANY { 0..senders.size() } else { source..senders.size().min(source + 1) };
            for rank in ranks.filter(|&rank| senders.peer(rank) != self.me()) {
                if closed.contains(&(context, rank)) {
                } else if self.await_match(call, owner, receive, rank, senders.peer(rank)) {
                    break;
                } else {
                    closed.insert((context, rank));
                }
            }
        }
    }

    /// Says whether the receive has been matched, or has failed, before one sender was done.
    fn await_match(&self, call: &'static str, owner: Owner, receive: Freed, rank: u32, peer: u32) -> bool {
        // All hear of `MPI_Finalize`. Of any other ending, the sender must be asked.
        let must_ask = !matches!(owner, Owner::Session(WORLD_MODEL));
        let mut query = None;
        self.await_value(call, |core, waker| {
            let Some(slot) = core.pending(receive).filter(|slot| is_posted(slot)) else { return Some(true) };
            let (context, session) = (slot.context, slot.session);
            if core.departure(peer, session).is_some() {
                return Some(false);
            }
            if must_ask && query.is_none() {
                query = core.ask_if_closed(context, rank).map(|id| Freed(id, core.slots.token(id)));
            }
            if must_ask && query.is_none_or(|query| core.pending(query).is_none()) {
                return Some(false);
            }
            // The report of a deadlock shows the requests that have a waker.
            if core.slots[receive.0].waker.is_none() {
                core.slots.notify(receive.0, waker);
            }
            core.slots.watch(waker);
            None
        })
    }

    /// Cancels the receives that are still posted, which must not be filled once the program has moved on.
    pub(super) fn cancel_receives(&self, call: &'static str, owner: Owner) {
        loop {
            self.finish_transfers(call, owner);
            let mut core = self.lock();
            let left = core.select(|slot| owner.owns(slot) && slot.work == Work::Receive);
            if left.is_empty() {
                return;
            }
            left.into_iter().for_each(|Freed(id, _)| core.cancel(id));
            drop(core);
            // One whose sender has begun to fill it is matched by the next poll.
            self.progress();
        }
    }

    /// Tells those that this process has talked to over a network that a session has ended, and what state that
    /// leaves the process in. With `drain`, waits until all that was sent would outlive the process.
    pub(super) fn leave_network(&self, call: &'static str, session: u32, state: State, drain: bool) {
        let mut core = self.lock();
        let mut awaited = core.say_goodbye(state);
        if core.links.network.is_none() {
            return;
        }
        let peers = 0..if drain { core.links.peers.len() as u32 } else { 0 };
        let mut undrained: Vec<_> = peers.filter(|&peer| core.links.known(peer).is_some()).collect();
        drop(core);
        let _ = self.wait_until(&Wait { call, goal: Goal::Drained }, |core| {
            awaited.retain(|&peer| {
                core.still_receives(peer, session)
                    && (!core.links.peer(peer).welcomed || core.is_backlogged(peer))
            });
            // A rank that has finalized may read no more, so what is queued for it never drains.
            undrained.retain(|&peer| {
                core.still_receives(peer, session)
                    && (core.is_backlogged(peer) || !core.links.is_drained(peer))
            });
            (awaited.is_empty() && undrained.is_empty()).then_some(())
        });
    }
}
