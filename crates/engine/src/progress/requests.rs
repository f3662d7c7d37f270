//! Waiting for, testing, cancelling and giving up requests.

use std::cell::Cell;
use std::future::poll_fn;

use super::*;

fn position_in(set: &impl RequestSet, wanted: impl Fn(RequestId) -> bool) -> Option<usize> {
    (0..set.count()).find(|&at| set.request(at).is_some_and(&wanted))
}

/// Waits and tests.
impl Progress {
    /// Waits for a request that another thread could cancel, and takes its outcome.
    /// After [`Class::ProcFailedPending`] the request is still pending, and keeps its buffer.
    #[inline]
    pub fn wait(&self, call: &'static str, id: RequestId) -> Outcome {
        if id == RequestId::SENT { Outcome::EMPTY } else { self.wait_for_one(call, id, false) }
    }

    /// As `wait`, for a request that nothing else can cancel, and so fails as soon as its peer has left.
    #[inline]
    pub fn wait_owned(&self, call: &'static str, id: RequestId) -> Outcome {
        if id == RequestId::SENT { Outcome::EMPTY } else { self.wait_for_one(call, id, true) }
    }

    #[inline(never)]
    fn wait_for_one(&self, call: &'static str, id: RequestId, owned: bool) -> Outcome {
        let lane = self.lanes.of(id);
        let mut state = lane.lock();
        while lane.read_for(&mut state, id, Some(&self.pacing)) {}
        if let Some(status) = state.requests.take_success(id) {
            return Ok(status).into();
        }
        drop(state);
        let wait = Wait { call, lanes: 1 << lane.index, goal: Goal::One { id, owned } };
        let mut end = Outcome::EMPTY;
        let mut take =
            |it: &mut LaneState| it.requests.is_over(id).then(|| end = it.requests.take(id)).is_some();
        self.wait_for(&wait, None, &mut take).map_or_else(|error| Err(error).into(), |()| end)
    }

    /// Waits until all are done, and takes none. When one has failed and the others then make no
    /// progress for half a second, it returns with those still pending.
    pub fn await_all(&self, call: &'static str, set: &impl RequestSet) {
        let wait = Wait { call, lanes: self.lanes.of_set(set), goal: Goal::All(set) };
        let _ = self.wait_until(&wait, self.all_over(set));
    }

    /// Makes progress, and says whether all are done.
    pub fn test_all(&self, set: &impl RequestSet) -> bool {
        self.test_for(self.lanes.of_set(set), &Goal::All(set), self.all_over(set)).is_some()
    }

    /// Each lane goes through the array at its own pace.
    fn all_over(&self, set: &impl RequestSet) -> impl FnMut(&mut LaneState) -> Option<()> {
        let (mut places, mut left, open) = ([0; LANES], self.lanes.of_set(set), self.lanes.all());
        move |state| {
            let is_over = |id| !state.requests.owns(id, open) || state.requests.is_over(id);
            let next = &mut places[usize::from(state.lane)];
            while *next < set.count() && set.request(*next).is_none_or(is_over) {
                *next += 1;
            }
            left &= !(u8::from(*next == set.count()) << state.lane);
            (left == 0).then_some(())
        }
    }

    /// A quick start for a wait for all: takes each request in turn as it succeeds, and returns how
    /// many that was. It stops at a failure, and where `plain` gives no id. The closures run under
    /// a lane's lock.
    #[inline]
    pub fn take_in_order(
        &self,
        call: &'static str,
        set: &impl RequestSet,
        plain: impl Fn(usize) -> Option<RequestId>,
        mut taken: impl FnMut(usize, Status),
    ) -> usize {
        let (mut next, count, lanes) = (0, set.count(), self.lanes.of_set(set));
        // Gives the request that holds it up, if one does.
        let mut take_run = |state: &mut LaneState| {
            let mut take =
                |at| plain(at).and_then(|id| state.requests.take_success(id)).map(|it| taken(at, it));
            next = (next..count).find(|&at| take(at).is_none()).unwrap_or(count);
            (next < count).then(|| plain(next))?.filter(|&id| !state.requests.is_over(id))
        };
        if lanes.is_power_of_two() {
            let lane = self.lanes.get(lanes.trailing_zeros() as usize);
            let mut state = lane.lock();
            while let Some(id) = take_run(&mut state) {
                if !lane.read_for(&mut state, id, Some(&self.pacing)) {
                    drop(state);
                    let wait = Wait { call, lanes, goal: Goal::All(set) };
                    _ = self.wait_until(&wait, |state| take_run(state).is_none().then_some(()));
                    break;
                }
            }
        }
        next
    }

    /// Waits until a request is done and gives its index, or `None` if none is active. It takes nothing.
    /// The request may instead be pending, with an [`Self::interruption`].
    pub fn await_any(&self, call: &'static str, set: &impl RequestSet) -> Option<usize> {
        if let Some(found) = self.any_done(set) {
            return found;
        }
        let mut searches = [Search::new((set.count() / 16).min(100), self.lanes.all()); LANES];
        let wait = Wait { call, lanes: self.lanes.of_set(set), goal: Goal::Any(set) };
        let found =
            self.wait_until(&wait, |state| searches[usize::from(state.lane)].look(&mut state.requests, set));
        let interrupted = || position_in(set, |id| self.interruption(id).is_some());
        found.unwrap_or_else(|_| interrupted().or_else(|| position_in(set, |_| true)))
    }

    /// Finding the lanes of a long array takes a pass over it. So each lane that this thread last needed is
    /// first asked for a request that is done, and they take turns at being first.
    fn any_done(&self, set: &impl RequestSet) -> Option<Option<usize>> {
        thread_local!(static LAST: Cell<(u8, usize)> = const { Cell::new((0, 0)) });
        thread_local!(static TURN: Cell<usize> = const { Cell::new(0) });
        let (first, open) = (TURN.get(), self.lanes.all());
        (open != 1 && set.count() > 1).then_some(())?;
        let (lanes, uses) = LAST.get();
        let (lanes, uses) =
            if 4 * uses < set.count() { (lanes, uses + 1) } else { (self.lanes.of_set(set), 0) };
        LAST.set((lanes, uses));
        let mut in_turn =
            (first..first + LANES).map(|at| at % LANES).filter(|at| (lanes & open) >> at & 1 != 0);
        let look = |at| Search::new(2, open).look(&mut self.lanes.get(at).lock().requests, set);
        in_turn.find_map(|at| look(at).inspect(|_| TURN.set(at + 1)))
    }

    /// As `await_any`, but `None` at once if all are still pending.
    pub fn test_any(&self, set: &impl RequestSet) -> Option<Option<usize>> {
        let look = |state: &mut LaneState| {
            let found = Search::new(0, self.lanes.all()).look(&mut state.requests, set);
            let is_held_up = |id| state.interruption(id, Class::ProcFailedPending).is_some();
            found.or_else(|| state.damage.dead.first().and_then(|_| position_in(set, is_held_up)).map(Some))
        };
        self.any_done(set).or_else(|| self.test_for(self.lanes.of_set(set), &Goal::Any(set), look))
    }

    /// Makes progress, and takes the outcome if the request is done.
    #[inline]
    pub fn test(&self, id: RequestId) -> Option<Outcome> {
        let lane = self.lanes.of(id);
        (!self.pass_idle_test(lane, |state| !state.requests.is_over(id))).then_some(())?;
        let goal = Goal::One { id, owned: false };
        self.test_for(1 << lane.index, &goal, |state| state.requests.take_if_over(id))
    }
}

/// Calls that make no progress.
impl Progress {
    /// The outcome if the request is done, whose id is then void.
    #[inline]
    pub fn take(&self, id: RequestId) -> Option<Outcome> {
        let take = || self.lanes.of(id).lock().requests.take_if_over(id);
        if id == RequestId::SENT { Some(Outcome::EMPTY) } else { take() }
    }

    /// As `take`, but the request stays.
    pub fn peek(&self, id: RequestId) -> Option<Outcome> {
        let requests = &self.lanes.of(id).lock().requests;
        let outcome = || requests.get(id).map(|it| Outcome { status: it.status, error: it.error.clone() });
        requests.is_over(id).then(|| outcome().unwrap_or_else(|| unknown_request(id)))
    }

    /// Whether the id names a request that is in use.
    pub fn knows(&self, id: RequestId) -> bool {
        self.lanes.of(id).lock().requests.get(id).is_some_and(|slot| !slot.has(flag::DETACHED))
    }

    /// [`Class::ProcFailedPending`], if the request is a wildcard receive that a death holds up.
    pub fn interruption(&self, id: RequestId) -> Option<Error> {
        self.lanes.of(id).lock().interruption(id, Class::ProcFailedPending)
    }

    /// Tries to cancel a send or a receive, and wakes a thread that waits for it. The request must
    /// still be waited for; its status tells whether it was cancelled.
    pub fn cancel(&self, id: RequestId) {
        self.lanes.of(id).lock().cancel(id);
    }

    /// Gives a receive another buffer, of the same length and signature, unless it has been matched.
    pub fn redirect(&self, id: RequestId, buffer: &Buffer) -> bool {
        let requests = &mut self.lanes.of(id).lock().requests;
        requests.get(id).is_some_and(Slot::is_posted).then(|| requests[id].buffer = buffer.clone()).is_some()
    }

    /// Lets a request run on with nobody to take its outcome.
    pub fn detach(&self, id: RequestId) {
        self.detach_then(id, None);
    }

    /// As `detach`, and drops `keepsake`, such as the buffer, once no peer can touch it.
    pub fn detach_with(&self, id: RequestId, keepsake: impl Send + 'static) {
        self.detach_then(id, Some(Box::new(move |_| drop(keepsake))));
    }

    /// As `detach`, for a request that the program frees. No call can return its error, so one that is the
    /// program's own mistake ends the job.
    pub fn free(&self, id: RequestId) {
        let launcher = self.lanes.job.launcher.clone();
        let judge = move |error: Option<Error>| {
            let mistake =
                error.filter(|it| matches!(it.class(), Class::Truncate | Class::Type | Class::Count));
            mistake.inspect(|it| launcher.abort(1, &format!("a request that was freed has failed: {it}")));
        };
        self.detach_then(id, (id != RequestId::SENT).then(|| Box::new(judge) as Epilogue));
    }

    fn detach_then(&self, id: RequestId, epilogue: Option<Epilogue>) {
        let requests = &mut self.lanes.of(id).lock().requests;
        requests.epilogues.extend(epilogue.map(|epilogue| (id, epilogue)));
        if requests.is_over(id) { requests.discard(id) } else { requests[id].flags |= flag::DETACHED }
    }

    /// Cancels a request. If it is a receive that has matched a message, that goes to the next receive that
    /// matches it. Gives the request to wait for or to detach in its place, which needs the buffer until it is done.
    pub fn give_back(&self, id: RequestId) -> RequestId {
        let lane = self.lanes.get(id.lane());
        let mut state = lane.lock();
        state.cancel(id);
        let (Some(contents), owner) = (state.requeue(id), lane.clone()) else { return id };
        drop(state);
        let finish = poll_fn(move |context| {
            let mut state = owner.lock();
            state.requests.notify(id, context.waker());
            let end = state.requests.is_over(id).then(|| state.finish_requeue(id, &contents));
            end.map_or(Poll::Pending, |()| Poll::Ready(Outcome::EMPTY))
        });
        lane.spawn(Origin::Library, None, Box::pin(finish))
    }

    /// A request that is done when its owner calls [`Self::complete`].
    pub fn external(&self) -> RequestId {
        self.lanes.first.external(self.lanes.job.rank, None)
    }

    /// Ends a request from [`Self::external`]. Says no if the id is not a pending one of those.
    pub fn complete(&self, id: RequestId, outcome: Outcome) -> bool {
        self.lanes.of(id).complete(id, outcome)
    }

    /// A request that is done already.
    pub fn completed(&self, outcome: Outcome) -> RequestId {
        let id = self.external();
        self.complete(id, outcome);
        id
    }
}

/// Futures.
impl Progress {
    /// Runs a future of the program's as a request, within MPI calls. Its first steps are taken at once.
    pub fn spawn(&self, future: impl Future<Output = Outcome> + Send + 'static) -> RequestId {
        self.lanes.first.spawn(Origin::Program, None, Box::pin(future))
    }

    /// Runs a future, from the next turn on, whose outcome completes an [`Self::external`] request.
    pub fn spawn_for(&self, request: RequestId, future: impl Future<Output = Outcome> + Send + 'static) {
        let lane = self.lanes.of(request);
        lane.lock().requests[request].peer = ANY;
        lane.tasks.queue(lane.tasks.make(request, Origin::Program, Box::pin(future)), Origin::Program, true);
    }

    /// As [`Self::wait_owned`], for a future. It makes no progress itself: whoever runs the future
    /// must be in the engine, or leave that to the helper thread.
    pub fn poll_request(&self, id: RequestId, context: &Context<'_>) -> Poll<Outcome> {
        let mut state = self.lanes.of(id).lock();
        if let Some(outcome) = state.requests.take_if_over(id) {
            return Poll::Ready(outcome);
        }
        state.requests.notify(id, context.waker());
        let may_be_impossible = state.damage.changes != 0;
        drop(state);
        let has_failed = may_be_impossible && self.detector.fail_if_impossible(id);
        has_failed.then(|| self.take(id)).flatten().map_or(Poll::Pending, Poll::Ready)
    }

    /// Awaits all of some requests. The outcome has the first error, and no status.
    pub async fn join_all(&self, ids: impl IntoIterator<Item = RequestId>) -> Outcome {
        let mut error = None;
        for id in ids {
            error = error.or(self.completion(id).await.error);
        }
        Outcome { error, ..Outcome::EMPTY }
    }

    /// A future for a request's outcome. Dropping it leaves the request as it is.
    pub fn completion(&self, id: RequestId) -> impl Future<Output = Outcome> + Unpin {
        poll_fn(move |context| self.poll_request(id, context))
    }
}
