//! Ends the waits that can never be met, because the ranks that they depend on have left.

use std::cell::LazyCell;
use std::sync::atomic::Ordering;
use std::time::Duration;

use node_table::State;

use super::detector::Detector;
use crate::error::{Class, Error, Result};
use crate::goal::{Goal, Wait};
use crate::lane::{Lane, LaneState, running_task};
use crate::protocol::Posting;
use crate::request::{RequestId, Work, flag};
use crate::status::ANY;

/// How long a wait for all goes on without progress once one of its requests has failed.
const PATIENCE: Duration = Duration::from_millis(500);

/// Whether a peer could still meet a request.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hope {
    Remains,
    /// No other process can, but this one could send to itself, or its own operation could give up.
    OnlyItself,
    None,
}

fn hope_of_message(state: &LaneState, peer: u32, context: u32, session: u32) -> Hope {
    if peer != ANY {
        return if state.departure(peer, session).is_some() { Hope::None } else { Hope::Remains };
    }
    let (Some(members), me) = (state.contexts.members(context), state.peers.me) else { return Hope::Remains };
    let mut others = members.addressed.peers().filter(|&peer| peer != me).peekable();
    if others.peek().is_none() || others.any(|peer| state.departure(peer, session).is_none()) {
        Hope::Remains
    } else if members.addressed.contains(me) {
        Hope::OnlyItself
    } else {
        Hope::None
    }
}

fn hope_of_probe(state: &LaneState, posting: &Posting) -> Hope {
    hope_of_message(state, posting.peer, posting.context, posting.session)
}

fn probe_error(state: &LaneState, posting: &Posting) -> Error {
    state.departure_error("probe", posting.context, posting.peer, posting.key.source(), posting.key.tag())
}

impl Detector {
    fn hope(&self, id: RequestId) -> Hope {
        let state = self.lanes.of(id).lock();
        match state.requests.pending(id) {
            Some(slot) if slot.work == Work::Send && slot.is_active() && slot.has(flag::REFUSED) => {
                Hope::None
            }
            Some(slot) if slot.is_posted() => hope_of_message(&state, slot.peer, slot.context, slot.session),
            Some(slot) if slot.work == Work::External => {
                drop(state);
                self.futile.lock().unwrap().streak(id).map_or(Hope::Remains, |_| Hope::OnlyItself)
            }
            _ => Hope::Remains,
        }
    }

    /// Says whether a hopeless request has ended. An operation of the program's own must end itself.
    fn fail(&self, id: RequestId) -> bool {
        self.futile.lock().unwrap().streak(id).into_iter().for_each(|streak| streak.must_fail = true);
        let mut state = self.lanes.of(id).lock();
        let work = state.requests.pending(id).filter(|slot| slot.is_active()).map(|slot| slot.work);
        let has_stopped = work == Some(Work::Send) || (work == Some(Work::Receive) && state.unpost(id));
        has_stopped.then(|| state.impossible(id)).map(|error| state.end(id, Some(error))).is_some()
    }

    /// Whether nothing else in this process could cancel a request or send while this thread waits.
    fn is_alone(&self) -> bool {
        let is_pending = |task| !self.lanes.of(task).lock().requests.is_over(task);
        let polling = self.lanes.each().map(|lane| lane.tasks.polling()).sum();
        let are_all_futile = self.futile.lock().unwrap().are_all(polling, is_pending);
        are_all_futile && (!self.lanes.allow_threads.load(Ordering::Relaxed) || os::idle::others_are_idle())
    }

    /// Fails what can never complete, and says whether there was any. The error ends the wait.
    #[inline(never)]
    pub fn review(&self, wait: &Wait<'_>, quiet: Duration) -> Result<bool> {
        let goal = &wait.goal;
        if quiet > PATIENCE {
            if self.lanes.job.launcher.patrol() {
                let probe =
                    if let (Goal::Probe(posting), 1) = (goal, wait.lanes) { Some(posting) } else { None };
                self.lanes.first.lock().greet_awaited(probe);
            }
            let has_failed = |id: RequestId| {
                let requests = &self.lanes.of(id).lock().requests;
                requests.is_over(id) && requests.get(id).is_none_or(|slot| slot.error.is_some())
            };
            if matches!(goal, Goal::All(_)) && goal.requests().into_iter().any(has_failed) {
                return Err(Error::new(Class::Other, "a request has failed"));
            }
            self.lanes.each().for_each(|lane| self.wake_hopeless_futures(lane));
        }
        if self.lanes.iter(wait.lanes).all(|lane| lane.lock().damage.changes == 0) {
            return Ok(false);
        }
        let (ids, is_alone) = (goal.requests(), LazyCell::new(|| self.is_alone()));
        let is_owned = match *goal {
            Goal::One { owned, .. } => owned,
            Goal::All(set) | Goal::Any(set) => set.is_owned(),
            Goal::Probe(posting) => {
                return self
                    .lanes
                    .iter(wait.lanes)
                    .try_for_each(|it| self.check_probe(it, &posting))
                    .map(|()| false);
            }
            _ => return Ok(false),
        };
        // A wildcard that a dead rank could have matched ends the wait, and its request only if that is owned.
        for &id in &ids {
            let interruption = self.lanes.of(id).lock().interruption(id, Class::ProcFailedPending);
            if let Some(error) = interruption {
                return if is_owned { Ok(self.fail_if_impossible(id)) } else { Err(error) };
            }
        }
        let is_lost = |hope| (is_owned && hope == Hope::None) || (hope != Hope::Remains && *is_alone);
        Ok(match goal {
            Goal::Any(_) => {
                ids.iter().all(|&id| self.hope(id) != Hope::Remains)
                    && ids.iter().all(|&id| is_lost(self.hope(id)))
                    && ids.first().is_some_and(|&id| self.fail(id))
            }
            _ => ids.into_iter().filter(|&id| is_lost(self.hope(id)) && self.fail(id)).count() > 0,
        })
    }

    /// For a request that nothing else can cancel.
    pub fn fail_if_impossible(&self, id: RequestId) -> bool {
        let mut state = self.lanes.of(id).lock();
        if let Some(error) = state.interruption(id, Class::ProcFailed)
            && state.unpost(id)
        {
            state.end(id, Some(error));
            return true;
        }
        drop(state);
        let hope = self.hope(id);
        (hope == Hope::None || (hope == Hope::OnlyItself && self.is_alone())) && self.fail(id)
    }

    /// A future asks whether its wait can end only when it is polled, and other threads may since have
    /// ended or become idle.
    fn wake_hopeless_futures(&self, lane: &Lane) {
        let state = lane.visit();
        let awaited =
            if state.damage.changes == 0 { return } else { state.requests.ids(|slot| slot.waker.is_some()) };
        let has_stuck_probe = state.probes().iter().any(|it| hope_of_probe(&state, it) == Hope::OnlyItself);
        drop(state);
        let is_failing = |id| self.futile.lock().unwrap().streak(id).is_some_and(|it| it.must_fail);
        let stuck: Vec<_> =
            awaited.into_iter().filter(|&id| self.hope(id) == Hope::OnlyItself && !is_failing(id)).collect();
        if (has_stuck_probe || !stuck.is_empty()) && self.is_alone() {
            let requests = &mut lane.visit().requests;
            stuck.into_iter().for_each(|id| requests.wake(id));
            has_stuck_probe.then(|| requests.wake_watchers());
        }
    }

    /// For a test that has found nothing: see [`super::futile`].
    #[cold]
    pub fn review_test(&self, lanes: u8, goal: &Goal<'_>) {
        let Some(task) = running_task() else { return };
        let mut pending = goal.requests();
        pending.retain(|&id| !self.lanes.of(id).lock().requests.is_over(id));
        let has_hope = match goal {
            Goal::Probe(posting) => {
                self.lanes.iter(lanes).any(|it| hope_of_probe(&it.lock(), posting) == Hope::Remains)
            }
            _ => pending.is_empty() || pending.iter().any(|&id| self.hope(id) == Hope::Remains),
        };
        let completions = self.lanes.iter(lanes).map(|lane| lane.lock().requests.completions).sum();
        let mut futile = self.futile.lock().unwrap();
        if has_hope {
            futile.0.remove(&task);
        } else if futile.note(task, completions) {
            drop(futile);
            pending.into_iter().for_each(|id| _ = self.fail(id));
        }
    }

    /// The error of a probe, blocking or not, for a rank that has died or on a revoked communicator.
    #[inline]
    pub fn dead_source(state: &LaneState, posting: &Posting) -> Option<Error> {
        let has_died = || state.departure(posting.peer, posting.session) == Some(State::Failed);
        (state.damage.changes != 0).then_some(())?;
        state
            .revocation(posting.context, posting.key.tag())
            .or_else(|| has_died().then(|| probe_error(state, posting)))
            .or_else(|| state.unacknowledged(Class::ProcFailed, posting.peer, posting.context))
    }

    /// The error of a probe that has found nothing, if it was the test of an operation that must now fail.
    pub fn futile_probe(&self, lane: &Lane, posting: &Posting) -> Option<Error> {
        let task = running_task()?;
        let must_fail = self.futile.lock().unwrap().streak(task)?.must_fail;
        must_fail.then(|| probe_error(&lane.lock(), posting))
    }

    /// Fails if nothing more can come for a probe. It must look once more, since something may just have come.
    pub fn check_probe(&self, lane: &Lane, posting: &Posting) -> Result<()> {
        let state = lane.lock();
        Self::dead_source(&state, posting).map_or(Ok(()), Err)?;
        let hope = hope_of_probe(&state, posting);
        drop(state);
        let is_lost = hope == Hope::None || (hope == Hope::OnlyItself && self.is_alone());
        if is_lost { Err(probe_error(&lane.lock(), posting)) } else { Ok(()) }
    }
}
