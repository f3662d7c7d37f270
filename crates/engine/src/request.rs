//! Waiting for, testing, cancelling and giving up requests.

use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use crate::protocol::slots::{Slots, Work, flag, unknown_request};
use crate::wait::{Goal, Wait};
use crate::{Engine, Outcome, RequestId, Status};

/// A caller's array of requests, some of which may be null or inactive.
///
/// Its methods run under the engine's lock, and must not call the engine.
pub trait RequestSet {
    fn count(&self) -> usize;
    fn request(&self, index: usize) -> Option<RequestId>;

    /// Whether they fail as soon as their peers have left, as in [`Engine::wait_owned`].
    fn is_owned(&self) -> bool {
        false
    }
}

impl<T: Copy + Into<Option<RequestId>>> RequestSet for &[T] {
    fn count(&self) -> usize {
        self.len()
    }

    fn request(&self, index: usize) -> Option<RequestId> {
        self[index].into()
    }
}

impl dyn RequestSet + '_ {
    pub(crate) fn ids(&self) -> impl Iterator<Item = RequestId> {
        (0..self.count()).filter_map(|index| self.request(index))
    }
}

/// Takes requests for as long as they have succeeded, and returns the place of the first other.
#[inline(never)]
fn take_run(
    slots: &mut Slots,
    places: Range<usize>,
    plain: &impl Fn(usize) -> Option<RequestId>,
    taken: &mut impl FnMut(usize, Status),
) -> usize {
    for place in places.clone() {
        match plain(place).and_then(|id| slots.take_success(id)) {
            Some(status) => taken(place, status),
            None => return place,
        }
    }
    places.end
}

impl Engine {
    /// Waits for a request that another thread could cancel, and takes its outcome.
    /// After [`crate::Class::ProcFailedPending`] the request is still pending, and keeps its buffer.
    #[inline]
    pub fn wait(&self, call: &'static str, id: RequestId) -> Outcome {
        self.finish_latest(call, id).unwrap_or_else(|| self.wait_and_take(call, id, false))
    }

    /// As `wait`, for a request that nothing else can cancel, and so fails as soon as its peer has left.
    #[inline]
    pub fn wait_owned(&self, call: &'static str, id: RequestId) -> Outcome {
        self.wait_and_take(call, id, true)
    }

    fn wait_and_take(&self, call: &'static str, id: RequestId, owned: bool) -> Outcome {
        if id == RequestId::SENT {
            return Outcome::EMPTY;
        }
        let wait = Wait { call, goal: Goal::One { id, owned } };
        let outcome = self.wait_until(&wait, |core| core.slots.is_over(id).then(|| core.slots.take(id)));
        outcome.unwrap_or_else(|error| Err(error).into())
    }

    /// Waits until all are done, and takes none. When one has failed and the others then make no
    /// progress for half a second, it returns with those still pending.
    pub fn await_all(&self, call: &'static str, set: &impl RequestSet) {
        let mut next = 0;
        let _ = self.wait_until(&Wait { call, goal: Goal::All(set) }, |core| {
            while next < set.count() && set.request(next).is_none_or(|id| core.slots.is_over(id)) {
                next += 1;
            }
            (next == set.count()).then_some(())
        });
    }

    /// A quick start for a wait for all: takes each request in turn as it succeeds, and returns how
    /// many that was. It stops at a failure, and where `plain` gives no id. The closures run under
    /// the engine's lock.
    #[inline]
    pub fn take_in_order(
        &self,
        call: &'static str,
        set: &impl RequestSet,
        plain: impl Fn(usize) -> Option<RequestId>,
        mut taken: impl FnMut(usize, Status),
    ) -> usize {
        let (mut next, count) = (0, set.count());
        let _ = self.wait_until(&Wait { call, goal: Goal::All(set) }, |core| {
            next = take_run(&mut core.slots, next..count, &plain, &mut taken);
            (next == count || plain(next).is_none_or(|id| core.slots.is_over(id))).then_some(())
        });
        next
    }

    /// Makes progress, and takes the outcome if the request is done.
    pub fn test(&self, id: RequestId) -> Option<Outcome> {
        let goal = Goal::One { id, owned: false };
        self.test_requests(goal, |core| core.slots.is_over(id).then(|| core.slots.take(id)))
    }

    /// Makes progress, and says whether all are done.
    pub fn test_all(&self, set: &impl RequestSet) -> bool {
        let set: &dyn RequestSet = set;
        self.test_requests(Goal::All(set), |core| set.ids().all(|id| core.slots.is_over(id)).then_some(()))
            .is_some()
    }

    /// The outcome if the request is done, whose id is then free. It makes no progress.
    #[inline]
    pub fn take(&self, id: RequestId) -> Option<Outcome> {
        if id == RequestId::SENT {
            return Some(Outcome::EMPTY);
        }
        let slots = &mut self.lock_quietly().slots;
        slots.is_over(id).then(|| slots.take(id))
    }

    /// As `take`, but the request stays.
    pub fn peek(&self, id: RequestId) -> Option<Outcome> {
        let slots = &mut self.lock_quietly().slots;
        let over = slots.is_over(id);
        over.then(|| {
            slots.get(id).map_or_else(
                || unknown_request(id),
                |it| Outcome { status: it.status, error: it.error.clone() },
            )
        })
    }

    /// Whether the id names a request that is in use.
    pub fn knows(&self, id: RequestId) -> bool {
        self.lock_quietly().slots.get(id).is_some_and(|slot| !slot.has(flag::DETACHED))
    }

    /// Tries to cancel a send or a receive, and wakes a thread that waits for it. The request must
    /// still be waited for; its status tells whether it was cancelled.
    pub fn cancel(&self, id: RequestId) {
        self.lock().cancel(id);
    }

    /// Lets a request run on with nobody to take its outcome.
    pub fn detach(&self, id: RequestId) {
        let slots = &mut self.lock().slots;
        if slots.is_over(id) { slots.discard(id) } else { slots[id].flags |= flag::DETACHED }
    }

    /// As `detach`, and drops `keepsake`, such as the buffer, once no peer can touch it.
    pub fn detach_with(&self, id: RequestId, keepsake: impl Send + 'static) {
        struct Keep<T>(#[allow(dead_code)] Mutex<T>);
        impl<T> Wake for Keep<T> {
            fn wake(self: Arc<Self>) {}
        }
        let keeper = Waker::from(Arc::new(Keep(Mutex::new(keepsake))));
        let mut core = self.lock();
        if !core.slots.is_over(id) {
            core.slots.keepsakes.insert(id, keeper.clone());
        }
        drop(core);
        self.detach(id);
    }

    /// A request that is done when its owner calls [`Self::complete`].
    pub fn external(&self) -> RequestId {
        self.external_of(self.me())
    }

    /// As `external`, for a request that a task completes, so that a wait for it can be in a deadlock.
    pub fn external_for_task(&self) -> RequestId {
        self.external_of(crate::ANY)
    }

    pub(crate) fn external_for_collective(&self, session: u32) -> RequestId {
        let mut core = self.lock_quietly();
        let (id, slot) = core.slots.start(Work::External, flag::COLLECTIVE_TASK);
        (slot.peer, slot.session) = (crate::ANY, session);
        id
    }

    fn external_of(&self, owner: crate::PeerId) -> RequestId {
        let mut core = self.lock_quietly();
        let (id, slot) = core.slots.start(Work::External, 0);
        slot.peer = owner;
        id
    }

    /// Ends a request from [`Self::external`]. Says no if the id is not a pending one of those.
    pub fn complete(&self, id: RequestId, outcome: Outcome) -> bool {
        let slots = &mut self.lock().slots;
        let Some(slot) = slots.get(id).filter(|slot| slot.work == Work::External && slot.is_active()) else {
            return false;
        };
        (slot.status, slot.error) = (outcome.status, outcome.error);
        slots.finish(id);
        true
    }

    /// A request that is done already.
    pub fn completed(&self, outcome: Outcome) -> RequestId {
        let id = self.external();
        self.complete(id, outcome);
        id
    }

    /// As [`Self::wait_owned`], for a future. It makes no progress itself: whoever runs the future
    /// must be in the engine, or have a [`Self::drive`] thread.
    pub fn poll_request(&self, id: RequestId, context: &Context<'_>) -> Poll<Outcome> {
        if id == RequestId::SENT {
            return Poll::Ready(Outcome::EMPTY);
        }
        let mut core = self.lock();
        if core.departures != 0 {
            self.fail_if_impossible(&mut core, id, true);
        }
        if core.slots.is_over(id) {
            return Poll::Ready(core.slots.take(id));
        }
        core.slots.notify(id, context.waker());
        Poll::Pending
    }

    /// Awaits all of some requests. The outcome has the first error, and no status.
    pub async fn join_all(&self, ids: impl IntoIterator<Item = RequestId>) -> Outcome {
        let mut all = Outcome::EMPTY;
        for id in ids {
            let error = self.completion(id).await.error;
            all.error = all.error.or(error);
        }
        all
    }

    /// A future for a request's outcome. Dropping it leaves the request as it is.
    pub fn completion(&self, id: RequestId) -> Completion<'_> {
        Completion { engine: self, id }
    }
}

pub struct Completion<'a> {
    engine: &'a Engine,
    id: RequestId,
}

impl Future for Completion<'_> {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        self.engine.poll_request(self.id, context)
    }
}
