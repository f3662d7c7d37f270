//! Generalized requests, with or without a function that the library calls to advance them.

use super::object::{ENDED, Generalized, Request, Sort};
use crate::prelude::*;
use crate::process::engine;
use engine::Outcome;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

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
