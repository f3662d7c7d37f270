//! Request handles. Most are the engine's id with a bit set, and cost nothing to make; only
//! persistent and generalized requests have an object, and in check mode those with buffers.

pub mod generalized;
mod lending;
pub(crate) mod object;
mod outcome;

use crate::handlers::Blame;
use crate::prelude::*;
use crate::process::engine;
use engine::{CommId, RequestId};
use object::{INACTIVE, Sort};
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use lending::{give_lending, give_lent, persistent_lending};
pub use object::{Persistent, Request};
pub(crate) use outcome::FROM_NOBODY;
pub use outcome::report;

/// No object's handle has four leading zeros.
const PLAIN: u32 = RequestId::HANDLE_BIT;

/// Hands the user a request that has been started.
#[inline]
pub fn give(id: RequestId, request: Out) -> Result {
    request.give(Handle(id.handle()))
}

/// Hands the user an inactive persistent request.
pub fn persistent(comm: CommId, operation: impl Persistent, request: Out) -> Result {
    request.give(
        Ref::new(Request { current: INACTIVE.into(), sort: Sort::Persistent(Box::new(operation), comm) })?
            .handle(),
    )
}

#[inline]
pub(crate) fn plain(handle: Handle) -> Option<RequestId> {
    Some(handle.0.wrapping_sub(PLAIN)).filter(|&id| id < PLAIN).map(RequestId)
}

/// What a handle waits for: nothing if it is null or inactive. A wrong handle gives an id that the
/// engine takes as done, so that the attempt to complete it names the fault.
#[inline]
pub(crate) fn awaited(handle: Handle) -> Option<RequestId> {
    match plain(handle) {
        None if handle == ABI.MPI_REQUEST_NULL => None,
        None => {
            Ref::<Request>::existing(handle).map_or(Some(RequestId(INACTIVE)), |request| request.current())
        }
        id => id,
    }
}

/// The id of a request whose completion calls none of the program's code. With `or_null`, a null one counts as sent.
#[inline(always)]
pub(crate) fn simple(handle: Handle, or_null: bool) -> Option<RequestId> {
    plain(handle).or_else(|| match Ref::<Request>::existing(handle) {
        Some(request) => request.current().filter(|_| matches!(request.sort, Sort::Persistent(..))),
        None => (or_null && handle == ABI.MPI_REQUEST_NULL).then_some(RequestId::SENT),
    })
}

/// Leaves such a request null or inactive, once its outcome is taken.
#[inline(always)]
pub(crate) fn retire(request: Out) {
    match plain(request.get()) {
        Some(_) => request.set(ABI.MPI_REQUEST_NULL),
        None => _ = Ref::<Request>::existing(request.get()).inspect(|it| it.current.store(INACTIVE, Relaxed)),
    }
}

/// The engine's id behind a plain handle that a call names on its own.
fn checked(handle: Handle) -> Result<Option<RequestId>> {
    match plain(handle) {
        Some(id) if !engine()?.knows(id) => Err(Kind::Request.refuse(handle, "request")),
        id => Ok(id),
    }
}

#[inline(always)]
fn start(handle: Handle, name: &str) -> Result {
    let found = Ref::<Request>::existing(handle);
    let Some((request, Sort::Persistent(operation, _))) =
        found.as_deref().filter(|it| it.current().is_none()).map(|request| (request, &request.sort))
    else {
        return start_other(handle, name);
    };
    request.current.store(operation.start()?.0, Relaxed);
    Ok(())
}

#[cold]
fn start_other(handle: Handle, name: &str) -> Result {
    if let Some(request) = Ref::<Request>::existing(handle).filter(|it| it.current().is_none())
        && let Sort::Lending(_, Some((operation, _))) = &request.sort
    {
        engine::check::enter("MPI_Start");
        request.current.store(operation.start()?.0, Relaxed);
        return Ok(());
    }
    if plain(handle).is_some() || Ref::<Request>::find(handle, name)?.comm().is_none() {
        fail!(Request, "{name} is {handle}, which is not a persistent request");
    }
    fail!(Request, "{name} is {handle}, which is still active; wait for it first")
}

pub fn MPI_Start(request: Out) -> Result {
    start(request.get(), "request")
}

pub fn MPI_Startall(count: usize, array_of_requests: Array) -> Result {
    array_of_requests.slice(count)?.iter().map(|request| request.get()).try_for_each(|request| {
        start(request, "one of array_of_requests")
            .map_err(|error| error.on(Blame::Object(Kind::Request, request)))
    })
}

/// In check mode, for a `call` that gives a request up.
fn check_abandoning(call: &str, handle: Handle) -> Result {
    let Some(id) = crate::check::is_on().then(|| awaited(handle)).flatten() else {
        return Ok(());
    };
    let is_partitioned =
        |it: Ref<Request>| matches!(&it.sort, Sort::Persistent(it, _) if it.is_partitioned());
    engine()?.check_abandoning(call, id, Ref::existing(handle).is_some_and(is_partitioned));
    Ok(())
}

pub fn MPI_Cancel(request: Out) -> Result {
    check_abandoning("MPI_Cancel", request.get())?;
    let id = match checked(request.get())? {
        Some(id) => id,
        None => {
            let found = Ref::<Request>::find(request.get(), "request")?;
            match (&found.sort, found.current()) {
                (Sort::Generalized(generalized), _) => return generalized.cancel(),
                (_, Some(id)) => id,
                _ => fail!(Request, "request is {}, a persistent request that is not active", found.handle()),
            }
        }
    };
    engine()?.cancel(id);
    Ok(())
}

pub fn MPI_Request_free(request: Out) -> Result {
    check_abandoning("MPI_Request_free", request.get())?;
    let mut id = checked(request.get())?;
    if id.is_none() {
        let found = Ref::<Request>::find(request.get(), "request")?;
        if let Sort::Generalized(generalized) = &found.sort {
            request.set(ABI.MPI_REQUEST_NULL);
            return generalized.clone().free();
        }
        id = found.current();
        if let (Sort::Lending(loan, _), Some(id)) = (&found.sort, id) {
            lending::let_go(engine()?, loan, id);
        }
        found.free(request);
    }
    if let Some(id) = id {
        engine()?.free(id);
    }
    request.give(ABI.MPI_REQUEST_NULL)
}
