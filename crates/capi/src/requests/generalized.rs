//! Generalized requests, with or without a function that the library calls to advance them.

use super::{Request, Sort, report};
use crate::prelude::*;
use crate::process::engine;
use engine::{Outcome, RequestId};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

/// `free_fn` runs once the operation has ended and the user has let go of the request.
const ENDED: u8 = 1;
const RELEASED: u8 = 2;

pub(super) struct Generalized {
    id: RequestId,
    handle: OnceLock<Handle>,
    query: Option<Callback>,
    free: Option<Callback>,
    cancel: Option<Callback>,
    /// Takes the state, and in MPICH's form a status too.
    progress: Option<Callback>,
    state: usize,
    /// `MPI_Grequest_complete` has been called.
    completed: AtomicBool,
    stage: AtomicU8,
}

impl Generalized {
    fn call(&self, function: Option<Callback>, argument: usize) -> c_int {
        // SAFETY: each of these callbacks takes the state and at most one more word, which a
        // function that declares only the state never looks at.
        function.map_or(0, |it| unsafe {
            it.cast::<unsafe extern "C" fn(usize, usize) -> c_int>()(self.state, argument)
        })
    }

    pub fn cancel(&self) -> Result {
        Error::check(self.call(self.cancel, self.completed.load(Ordering::Acquire).into()))
    }

    fn reach(&self, stage: u8) -> Result {
        if self.stage.fetch_or(stage, Ordering::AcqRel) != (ENDED | RELEASED) & !stage {
            return Ok(());
        }
        let code = self.call(self.free, 0);
        self.handle.get().and_then(|&handle| Request::table().release(handle));
        Error::check(code)
    }

    pub fn free(self: Arc<Self>) -> Result {
        engine()?.detach(self.id);
        self.reach(RELEASED)
    }

    /// Asks the user for the status of a request that is done. With `request`, frees it too.
    pub fn conclude(&self, outcome: Outcome, status: Option<Status>, request: Option<Out>) -> Result {
        let query = |status: Status| {
            let (error, result) = (status.error(), report(outcome, Some(status)));
            let code = self.call(self.query, status.address());
            status.set_error(error);
            result.and(Error::check(code))
        };
        let result = match status {
            Some(status) => query(status),
            None => Status::with_scratch(query),
        };
        let Some(request) = request else { return result };
        request.set(ABI.MPI_REQUEST_NULL);
        result.and(self.reach(RELEASED))
    }

    /// One turn of the progress function. The request is done only once that has returned.
    fn advance(&self) -> Option<Outcome> {
        let is_complete = || self.completed.load(Ordering::Acquire);
        let code =
            if is_complete() { 0 } else { Status::with_scratch(|it| self.call(self.progress, it.address())) };
        if code == 0 && !is_complete() {
            return None;
        }
        self.completed.store(true, Ordering::Release);
        // Nobody is left to hear of an error from the `free_fn` of a request that was freed early.
        let _ = self.reach(ENDED);
        let error = (code != 0)
            .then(|| engine::Error::new(engine::Class::Foreign(code), "the progress function failed"));
        Some(Outcome { error, ..Outcome::EMPTY })
    }
}

fn start(
    progress: Option<Callback>,
    [query, free, cancel]: [Option<Callback>; 3],
    state: usize,
    request: Out,
) -> Result {
    let engine = engine()?;
    let (id, handle, completed, stage) = (engine.external(), OnceLock::new(), false.into(), 0.into());
    let generalized =
        Arc::new(Generalized { id, handle, query, free, cancel, progress, state, completed, stage });
    let made = Ref::new(Request { current: id.0.into(), sort: Sort::Generalized(generalized.clone()) })?;
    request.set(*generalized.handle.get_or_init(|| made.handle()));
    if progress.is_some() {
        let turn = move |context: &mut std::task::Context<'_>| match generalized.advance() {
            Some(outcome) => Poll::Ready(outcome),
            None => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
        };
        engine.spawn_for(id, std::future::poll_fn(turn));
    }
    Ok(())
}

pub fn MPI_Grequest_start(
    query_fn: Option<Callback>,
    free_fn: Option<Callback>,
    cancel_fn: Option<Callback>,
    extra_state: usize,
    request: Out,
) -> Result {
    start(None, [query_fn, free_fn, cancel_fn], extra_state, request)
}

pub fn MPIX_Grequest_start_progress(
    progress_fn: Callback,
    query_fn: Option<Callback>,
    free_fn: Option<Callback>,
    cancel_fn: Option<Callback>,
    extra_state: usize,
    request: Out,
) -> Result {
    start(Some(progress_fn), [query_fn, free_fn, cancel_fn], extra_state, request)
}

/// `wait_fn` is not used: blocking in it would stop every other operation.
pub fn MPIX_Grequest_start(
    query_fn: Option<Callback>,
    free_fn: Option<Callback>,
    cancel_fn: Option<Callback>,
    poll_fn: Option<Callback>,
    _wait_fn: Option<Callback>,
    extra_state: usize,
    request: Out,
) -> Result {
    start(poll_fn, [query_fn, free_fn, cancel_fn], extra_state, request)
}

pub fn MPI_Grequest_complete(request: Handle) -> Result {
    let object = Ref::<Request>::existing(request).map(Ref::share);
    let Some(Sort::Generalized(generalized)) = object.as_ref().map(|object| &object.sort) else {
        fail!(Request, "request is {request}, which is not a generalized request");
    };
    if generalized.completed.swap(true, Ordering::AcqRel) {
        fail!(Request, "request is {request}, which is complete already");
    }
    if generalized.progress.is_some() {
        return Ok(());
    }
    let result = generalized.reach(ENDED);
    engine()?.complete(generalized.id, Outcome::EMPTY);
    result
}
