//! The one loop in which every blocking call waits, and its form for tests.

use std::pin::pin;

use super::*;

/// One poll in so many is followed by all other work, even if it has met the goal. A loop of tests is then
/// shown to the deadlock detector.
const POLLS_PER_ROUND: u32 = 16;
/// A review can take a pass over an array. While a wait for all moves, each sleep pays for so many of its requests.
const REQUESTS_PER_REVIEW: usize = 64;

/// How an idle turn has ended, and the count of departures and revocations that it saw.
type Look = (Pause, u64);

impl Progress {
    /// Makes progress until `ready` gives a value for one of the wait's lanes. Requests that can never complete
    /// are failed, so that `ready` sees them; the error here is for a goal that has no request to carry it.
    #[inline(always)]
    pub(crate) fn wait_until<T>(
        &self,
        wait: &Wait<'_>,
        mut ready: impl FnMut(&mut LaneState) -> Option<T>,
    ) -> Result<T> {
        let mut found = None;
        self.wait_for(wait, None, &mut |state| ready(state).map(|value| found = Some(value)).is_some())?;
        Ok(found.expect("the wait has ended with a value"))
    }

    #[inline(never)]
    pub(crate) fn wait_for(
        &self,
        wait: &Wait<'_>,
        me: Option<&Arc<Sleeper>>,
        ready: Ready<'_>,
    ) -> Result<()> {
        let (mut pace, mut rest) = (Pace::default(), None::<Rest>);
        let mut lane = &**self.lanes.get(wait.lanes.trailing_zeros() as usize);
        let mut round = lane.polls() / POLLS_PER_ROUND;
        let result = loop {
            let mut state = lane.lock();
            if ready(&mut state) {
                break Ok(());
            }
            if !state.observers.is_empty() {
                let traced = &mut Rest::of(&mut rest, me).traced;
                *traced = traced.take().or_else(|| tracing::begin_wait(&mut state, wait));
            }
            let mut moved = lane.poll(&mut state, Runner::Waiter);
            let now = lane.polls() / POLLS_PER_ROUND;
            let (is_round, changes) = (std::mem::replace(&mut round, now) != now, state.damage.changes);
            if moved && !is_round && ready(&mut state) {
                break Ok(());
            }
            moved |= lane.work(state, Runner::Waiter);
            if self.lanes.all() != 1 {
                moved |= is_round && self.lanes.visit_from(lane);
                let later = wait.lanes.rotate_right(lane.index as u32 + 1).trailing_zeros() as usize;
                lane = self.lanes.get((lane.index + 1 + later) % LANES);
            }
            if matches!(wait.goal, Goal::Memory(_, condition) if condition()) {
                break Ok(());
            }
            if moved {
                pace = Pace::default();
                rest.iter_mut().for_each(|rest| rest.quiet_since = None);
                continue;
            }
            let pause = pace.pause(&self.pacing, lane.is_shared(), self.lanes.has_network());
            if (pause == Pause::Spent || (pause == Pause::Yielded && changes != 0))
                && let Some(result) = self.idle(wait, Rest::of(&mut rest, me), (pause, changes), ready)
            {
                break result;
            }
        };
        if let Some(rest) = rest {
            self.leave(rest, lane, wait);
        }
        result
    }

    /// Reviews the wait if anything has departed since, and sleeps if it is time to. Gives its end if that has come.
    #[inline(never)]
    fn idle(&self, wait: &Wait<'_>, rest: &mut Rest, look: Look, ready: Ready<'_>) -> Option<Result<()>> {
        let (pause, changes) = look;
        let has_news = std::mem::replace(&mut rest.changes_seen, changes) != changes;
        (has_news || pause == Pause::Spent).then_some(())?;
        let quiet = rest.quiet_time();
        let is_put_off = quiet.is_zero()
            && matches!(wait.goal, Goal::All(set) if rest.unreviewed < set.count() / REQUESTS_PER_REVIEW);
        rest.unreviewed = if is_put_off { rest.unreviewed + 1 } else { 0 };
        let review = if is_put_off { Ok(false) } else { self.detector.review(wait, quiet) };
        let Err(error) = review else {
            let may_sleep = matches!(review, Ok(false)) && pause == Pause::Spent;
            return (may_sleep && self.sleep(wait, ready, rest)).then_some(Ok(()));
        };
        Some(self.lanes.iter(wait.lanes).any(|it| ready(&mut it.lock())).then_some(()).ok_or(error))
    }

    #[inline(never)]
    fn leave(&self, rest: Rest, lane: &Lane, wait: &Wait<'_>) {
        if let Rest { sleeper: Some(sleeper), has_slept: true, .. } = &rest {
            let next = self.sleepers.lock().unwrap().leave(sleeper);
            next.inspect(|thread| thread.unpark());
        }
        rest.traced.into_iter().for_each(|call| tracing::end_wait(&mut lane.lock(), &wait.goal, call));
    }

    /// Does a bounded share of the work that is ready, and says whether there was any.
    pub fn progress(&self) -> bool {
        self.progress_from(&self.lanes.first)
    }

    fn progress_from(&self, lane: &Lane) -> bool {
        lane.progress(Runner::Tester) | (self.lanes.all() != 1 && self.lanes.visit_from(lane))
    }

    /// Makes progress for a caller that is likely to be in a loop, waiting for another rank.
    pub(crate) fn poll_in_loop(&self, lane: &Lane) {
        // It may as well be working on shared memory, so it does not count as waiting.
        lane.note_event();
        if !self.progress_from(lane) {
            self.pacing.after_idle_test(lane.polls());
        }
    }

    /// The non-blocking form of `wait_until`.
    #[inline(always)]
    pub(crate) fn test_for<T>(
        &self,
        lanes: u8,
        goal: &Goal<'_>,
        mut ready: impl FnMut(&mut LaneState) -> Option<T>,
    ) -> Option<T> {
        let mut found = None;
        self.test_lanes(lanes, goal, &mut |state| ready(state).map(|value| found = Some(value)).is_some());
        found
    }

    /// Does all of a test in few instructions, if there is nothing to do and its goal `is_unmet`.
    #[inline(always)]
    pub(crate) fn pass_idle_test(&self, lane: &Lane, is_unmet: impl FnOnce(&mut LaneState) -> bool) -> bool {
        let Some(polls) = lane.pass_idle_turn(is_unmet) else { return false };
        polls.is_multiple_of(POLLS_PER_ROUND).then(|| self.end_idle_round(lane));
        self.pacing.after_idle_test(polls);
        true
    }

    #[inline(never)]
    fn end_idle_round(&self, lane: &Lane) {
        (self.lanes.all() == 1 || !self.lanes.visit_from(lane)).then(|| self.detector.look(None));
    }

    #[inline(never)]
    fn test_lanes(&self, lanes: u8, goal: &Goal<'_>, ready: Ready<'_>) {
        let (mut moved, mut is_round, mut polls, mut changes) = (false, false, 0, 0);
        for lane in self.lanes.iter(lanes) {
            // A task's own tests count too, so the count may jump.
            let round = lane.polls() / POLLS_PER_ROUND;
            moved |= lane.progress(Runner::Tester);
            polls = lane.polls();
            is_round |= polls / POLLS_PER_ROUND != round;
            moved |= is_round && self.lanes.all() != 1 && self.lanes.visit_from(lane);
            let mut state = lane.lock();
            if ready(&mut state) {
                return;
            }
            changes |= state.damage.changes;
        }
        if changes != 0 {
            self.detector.review_test(lanes, goal);
        }
        if !moved {
            is_round.then(|| self.detector.look(None));
            self.pacing.after_idle_test(polls);
        }
    }

    /// Runs a future on this thread, which makes progress and sleeps as any wait does.
    pub fn block_on<F: Future>(&self, call: &'static str, future: F) -> F::Output {
        self.block_on_lane(&self.lanes.first, call, future)
    }

    pub(crate) fn block_on_lane<F: Future>(&self, lane: &Lane, call: &'static str, future: F) -> F::Output {
        let sleeper = self.sleeper();
        let (waker, mut future) = (Waker::from(sleeper.clone()), pin!(future));
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            if sleeper.take_wake() {
                // A future that wakes itself must not keep the engine from its work.
                self.poll_in_loop(lane);
            } else {
                self.await_wake(lane, call, &sleeper, &mut |_| sleeper.take_wake());
            }
        }
    }

    /// What this thread is woken by in [`Self::await_wake`].
    pub(crate) fn sleeper(&self) -> Arc<Sleeper> {
        Sleeper::new(&self.lanes.doorbell)
    }

    /// Makes progress until `ready`, which must take the sleeper's wake-ups.
    pub(crate) fn await_wake(&self, lane: &Lane, call: &'static str, me: &Arc<Sleeper>, ready: Ready<'_>) {
        let wait = Wait { call, lanes: 1 << lane.index, goal: Goal::Woken };
        self.wait_for(&wait, Some(me), ready).expect("a wait for a waker does not fail");
    }
}
