//! Ends the waits that can never be met, because the ranks that they depend on have left.

use std::cell::LazyCell;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::detector::Detector;
use crate::goal::{Goal, Wait};
use crate::lane::{Lane, LaneState, running_task};
use crate::request::{Posting, Work, flag};
use crate::{ANY, Class, Error, RequestId, Result, State};

/// How long a wait for all goes on without progress once one of its requests has failed.
const PATIENCE: Duration = Duration::from_millis(500);

/// Whether a peer could still meet a request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hope {
    Remains,
    /// No other process can, but this one could send to itself, or its own operation could give up.
    OnlyItself,
    None,
}

fn hope_of_message(state: &LaneState, &Posting { peer, context, session, .. }: &Posting) -> Hope {
    let (me, has_left) = (state.peers.me, |peer| state.departure(peer, session).is_some());
    let senders = state.contexts.members(context).filter(|_| peer == ANY).map(|it| &it.addressed);
    match senders.filter(|senders| senders.peers().all(|peer| peer == me || has_left(peer))) {
        Some(senders) if !senders.contains(me) => Hope::None,
        Some(senders) if senders.size() > 1 => Hope::OnlyItself,
        _ if has_left(peer) => Hope::None,
        _ => Hope::Remains,
    }
}

impl Detector {
    fn hope(&self, id: RequestId) -> Hope {
        let is_futile = self.futile.lock().unwrap().streak(id).is_some();
        let state = self.lanes.of(id).lock();
        match state.requests.pending(id).filter(|slot| slot.is_active()) {
            Some(slot) if slot.work == Work::Send && slot.has(flag::REFUSED) => Hope::None,
            Some(slot) if slot.is_posted() => hope_of_message(&state, slot),
            Some(_) if is_futile => Hope::OnlyItself,
            _ => Hope::Remains,
        }
    }

    /// For a wait that nothing else can cancel.
    fn is_lost(&self, hope: Hope) -> bool {
        hope == Hope::None || (hope == Hope::OnlyItself && self.is_alone())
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
        let (goal, ids) = (&wait.goal, LazyCell::new(|| wait.goal.requests()));
        let probe = if let Goal::Probe(posting) = goal { Some(posting) } else { None };
        if quiet > PATIENCE {
            if self.lanes.job.launcher.lacks_news() {
                self.lanes.first.lock().greet_awaited(probe.filter(|_| wait.lanes == 1));
            }
            let has_failed = |&id: &RequestId| {
                let requests = &self.lanes.of(id).lock().requests;
                requests.is_over(id) && requests.get(id).is_none_or(|slot| slot.error.is_some())
            };
            ensure!(
                !matches!(goal, Goal::All(_)) || !ids.iter().any(has_failed),
                Other,
                "a request has failed"
            );
            self.lanes.each().for_each(|lane| self.wake_hopeless_futures(lane));
        }
        if self.lanes.iter(wait.lanes).all(|lane| lane.lock().damage.changes == 0) {
            return Ok(false);
        } else if let Some(posting) = probe {
            self.lanes.iter(wait.lanes).try_for_each(|lane| self.check_probe(lane, posting))?;
        }
        let is_owned = match *goal {
            Goal::One { owned, .. } => owned,
            Goal::All(set) | Goal::Any(set) => set.is_owned(),
            _ => return Ok(false),
        };
        // A wildcard that a dead rank could have matched ends the wait, and its request only if that is owned.
        for &id in &*ids {
            let interruption = self.lanes.of(id).lock().interruption(id, Class::ProcFailedPending);
            if let Some(error) = interruption {
                return if is_owned { Ok(self.fail_if_impossible(id)) } else { Err(error) };
            }
        }
        let is_alone = LazyCell::new(|| self.is_alone());
        let is_lost = |hope| (is_owned && hope == Hope::None) || (hope != Hope::Remains && *is_alone);
        if let Goal::Any(_) = goal {
            let best = ids.iter().map(|&id| self.hope(id)).min();
            return Ok(best.is_some_and(is_lost) && self.fail(ids[0]));
        }
        Ok(ids.iter().filter(|&&id| is_lost(self.hope(id)) && self.fail(id)).count() > 0)
    }

    /// For a request that nothing else can cancel.
    pub fn fail_if_impossible(&self, id: RequestId) -> bool {
        let mut state = self.lanes.of(id).lock();
        if let Some(error) = state.interruption(id, Class::ProcFailed).filter(|_| state.unpost(id)) {
            state.end(id, Some(error));
            return true;
        }
        drop(state);
        self.is_lost(self.hope(id)) && self.fail(id)
    }

    /// A future asks whether its wait can end only when it is polled, and other threads may since have
    /// ended or become idle.
    fn wake_hopeless_futures(&self, lane: &Lane) {
        let state = lane.visit();
        let awaited =
            if state.damage.changes == 0 { return } else { state.requests.ids(|slot| slot.waker.is_some()) };
        let has_stuck_probe = state.probes().iter().any(|it| hope_of_message(&state, it) == Hope::OnlyItself);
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
        let is_hopeful = |lane: &Lane, posting| hope_of_message(&lane.lock(), posting) == Hope::Remains;
        let has_hope = match goal {
            Goal::Probe(posting) => self.lanes.iter(lanes).any(|lane| is_hopeful(lane, posting)),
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
        let error = state.revocation(posting);
        let error = error.or_else(|| has_died().then(|| state.departure_error("probe", posting)));
        error.or_else(|| state.unacknowledged(Class::ProcFailed, posting.peer, posting.context))
    }

    /// The error of a probe that has found nothing, if it was the test of an operation that must now fail.
    pub fn futile_probe(&self, lane: &Lane, posting: &Posting) -> Option<Error> {
        let must_fail = self.futile.lock().unwrap().streak(running_task()?)?.must_fail;
        must_fail.then(|| lane.lock().departure_error("probe", posting))
    }

    /// Fails if nothing more can come for a probe. It must look once more, since something may just have come.
    pub fn check_probe(&self, lane: &Lane, posting: &Posting) -> Result<()> {
        let state = lane.lock();
        Self::dead_source(&state, posting).map_or(Ok(()), Err)?;
        let hope = hope_of_message(&state, posting);
        drop(state);
        if self.is_lost(hope) { Err(lane.lock().departure_error("probe", posting)) } else { Ok(()) }
    }
}
