//! The one loop in which every blocking call waits: poll, then spin, then sleep.

mod any;
mod backoff;
mod crowd;
mod futile;
mod impossible;
mod memory;
mod pace;
mod rotation;
mod sleep;
mod turns;

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

pub(crate) use crowd::Crowd;
pub(crate) use futile::FutileTests;
pub(crate) use pace::Pacing;
pub(crate) use rotation::Rotation;
pub(crate) use sleep::{Ringer, Sleeper, Sleepers};
pub(crate) use turns::Turns;

use crate::engine::Locked;
use crate::protocol::{Core, Posting};
use crate::{Engine, RequestId, RequestSet, Result};
use pace::Pace;
use sleep::Rest;

/// What a thread waits for: this says what wakes it, and whether it can ever come.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// With `owned`, nothing else can cancel the request.
    One {
        id: RequestId,
        owned: bool,
    },
    All(&'a dyn RequestSet),
    Any(&'a dyn RequestSet),
    Probe(Posting),
    /// A future's waker.
    Woken(&'a Arc<Sleeper>),
    /// The network, to take the last frames of a session.
    Drained,
    /// A change in shared memory, by any source of this wildcard.
    Memory(Posting),
}

pub(crate) struct Wait<'a> {
    /// The function that the program called, for reports.
    pub call: &'static str,
    pub goal: Goal<'a>,
}

impl Engine {
    /// Makes progress until `ready` gives a value. Requests that can never complete are failed, so
    /// that `ready` sees them; the error here is for a goal that has no request to carry it.
    #[inline]
    pub(crate) fn wait_until<T>(
        &self,
        wait: &Wait<'_>,
        mut ready: impl FnMut(&mut Core) -> Option<T>,
    ) -> Result<T> {
        let mut core = self.lock();
        if let Some(value) = ready(&mut core) {
            return Ok(value);
        }
        let in_rotation = if self.takes_turns() { core.join_rotation(&wait.goal) } else { None };
        let rotates = in_rotation.is_some();
        if self.takes_turns() && !rotates {
            self.take_turn(&mut core);
        }
        let (mut pace, mut rest) = (Pace::default(), Rest::default());
        let mut departures_seen = 0;
        let traced = core.tracer.is_some().then(|| core.trace_wait(wait));
        let mut is_first = true;
        let result = loop {
            let mut moved = if rotates {
                core.poll_in_rotation(std::mem::take(&mut is_first), pace.is_spent())
            } else {
                core.poll()
            };
            if !moved && self.takes_turns() {
                pace.mind_turn(&mut core, rotates);
            } else if !moved && self.job().crowded {
                pace.mind_crowd(&mut core, &wait.goal, &self.pacing);
            }
            // Before a sleep, the goal is looked at under the same hold of the lock that arms it.
            if !moved && (core.departures != departures_seen || pace.is_spent()) {
                departures_seen = core.departures;
                match self.review(&mut core, &wait.goal, rest.quiet_time()) {
                    Ok(failed) => moved = failed,
                    Err(error) => break ready(&mut core).ok_or(error),
                }
            }
            if moved && let Some(value) = ready(&mut core) {
                break Ok(value);
            }
            if moved || core.has_copies() || core.latest.is_some() || self.tasks.any_woken() {
                self.work_unlocked(core, true);
                pace.restart();
                rest.restart();
            } else if pace.is_spent() {
                // A search may have put off its scan, and nothing announces what is done already.
                if matches!(wait.goal, Goal::Any(_)) && !rest.has_slept() {
                    core.slots.demand_scan();
                    if let Some(value) = ready(&mut core) {
                        break Ok(value);
                    }
                }
                self.sleep(core, wait, &mut rest);
                if self.tasks.any_polling() && self.run_tasks(true) {
                    pace.restart();
                }
            } else if !self.work_unlocked(core, true) {
                pace.pause(self);
            }
            core = self.lock();
            if let Some(value) = ready(&mut core) {
                break Ok(value);
            }
        };
        rest.leave(&mut core);

        if let Some(call) = traced {
            core.trace_wait_end(&wait.goal, call);
        }
        if let Some(id) = in_rotation {
            self.leave_rotation(core, wait.call, id);
        }
        result
    }

    /// Releases the lock, and does the work that must not hold it. Says whether there was any.
    #[inline]
    fn work_unlocked(&self, mut core: Locked<'_>, blocked: bool) -> bool {
        let copy = if core.has_copies() { core.next_copy() } else { None };
        let latest = core.latest.take();
        drop(core);
        let worked = copy.is_some() || latest.is_some();
        latest.into_iter().for_each(|latest| self.promote(latest));
        if let Some(copy) = copy {
            let succeeded = copy.run();
            self.lock().finish_copy(copy, succeeded);
        }
        (self.tasks.any_queued() && self.run_tasks(blocked)) || worked
    }

    /// Does a bounded share of the work that is ready, and says whether there was any.
    pub fn progress(&self) -> bool {
        let mut core = self.lock();
        let moved = core.poll();
        self.work_unlocked(core, false) || moved
    }

    /// Makes progress for a caller that is likely to be in a loop, waiting for another rank.
    pub fn progress_while_polling(&self) {
        // It may as well be working on shared memory, so it does not count as waiting.
        self.lock().vigil.note_event();
        if !self.progress() && self.job().crowded {
            self.pacing.give_way();
        }
    }

    /// The non-blocking form of `wait_until`. A crowded rank that finds nothing lets another run.
    pub(crate) fn test_for<T>(&self, mut ready: impl FnMut(&mut Core) -> Option<T>) -> Option<T> {
        let moved = self.progress();
        let mut core = self.lock();
        let found = ready(&mut core);
        if found.is_none() && !moved {
            self.note_idle_test(core);
            if self.job().crowded {
                self.pacing.give_way();
            }
        }
        found
    }

    /// As `test_for`, for a goal of requests.
    #[inline]
    pub(crate) fn test_requests<T>(
        &self,
        goal: Goal<'_>,
        mut ready: impl FnMut(&mut Core) -> Option<T>,
    ) -> Option<T> {
        self.test_for(|core| {
            let found = ready(core);
            if found.is_none() {
                self.review_test(core, &goal);
            }
            found
        })
    }

    /// Runs a future on this thread, which makes progress and sleeps as any wait does.
    pub fn block_on<F: Future>(&self, call: &'static str, future: F) -> F::Output {
        let sleeper = Sleeper::new(self);
        let (waker, mut future) = (Waker::from(sleeper.clone()), pin!(future));
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            if sleeper.take_wake() {
                // A future that wakes itself must not keep the engine from its work.
                self.progress_while_polling();
            } else {
                let wait = Wait { call, goal: Goal::Woken(&sleeper) };
                let _ = self.wait_until(&wait, |_| sleeper.take_wake().then_some(()));
            }
        }
    }

    /// Makes progress on this thread until `stop`, a request from [`Self::external`], is completed.
    pub fn drive(&self, stop: RequestId) {
        let _ = self.wait(crate::vigil::PROGRESS_THREAD, stop);
    }
}
