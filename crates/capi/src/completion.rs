//! Every form of Wait, Test and Request_get_status.

use crate::errors::codes;
use crate::prelude::*;
use crate::process::engine;
use crate::requests::object::{INACTIVE, Request, Sort};
use crate::requests::{awaited, plain, report, retire, simple};
use engine::{Engine, Outcome, RequestId, RequestSet};
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
struct Handles(Slice);

impl RequestSet for Handles {
    #[inline]
    fn count(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn request(&self, index: usize) -> Option<RequestId> {
        awaited(self.0.at(index).get())
    }
}

/// Whether a call takes the requests that are done, or only looks at them.
#[derive(Clone, Copy, PartialEq)]
enum Manner {
    Take,
    Look,
}

fn empty(status: Option<Status>) -> Result {
    status.inspect(|status| status.set_error(0));
    report(Outcome::EMPTY, status)
}

/// The standard leaves this field alone after a success, but programs written for MPICH or Open MPI read it.
#[inline]
fn clear_error(status: Option<Status>) {
    status.filter(|_| ABI.family != Family::Standard).inspect(|status| status.set_error(0));
}

/// Completes a request that is done, null or inactive; `None` if it is still pending.
#[inline]
fn finish(engine: &Engine, request: Out, status: Option<Status>, manner: Manner) -> Option<Result> {
    match plain(request.get()) {
        Some(id) if manner == Manner::Take => conclude(engine, id, engine.take(id), request, status),
        _ => finish_other(engine, request.get(), Some(request).filter(|_| manner == Manner::Take), status),
    }
}

/// Reports a plain request's outcome, if that has been taken.
#[inline(always)]
fn conclude(
    engine: &Engine,
    id: RequestId,
    outcome: Option<Outcome>,
    request: Out,
    status: Option<Status>,
) -> Option<Result> {
    let Some(outcome) = outcome else { return interruption(engine, id) };
    request.set(ABI.MPI_REQUEST_NULL);
    Some(report(outcome, status))
}

/// The error of a wildcard receive that stays pending, because a possible sender has died.
#[cold]
fn interruption(engine: &Engine, id: RequestId) -> Option<Result> {
    engine.interruption(id).map(|error| Err(error.into()))
}

fn is_done(result: &Option<Result>) -> bool {
    result
        .as_ref()
        .is_some_and(|it| it.as_ref().err().is_none_or(|it| it.class() != ABI.MPIX_ERR_PROC_FAILED_PENDING))
}

/// With `request`, takes it.
#[inline(never)]
fn finish_other(
    engine: &Engine,
    handle: Handle,
    request: Option<Out>,
    status: Option<Status>,
) -> Option<Result> {
    let Some(id) = awaited(handle) else { return Some(empty(status)) };
    if plain(handle).is_some() {
        return engine.peek(id).map(|outcome| report(outcome, status)).or_else(|| interruption(engine, id));
    }
    let object = match Ref::<Request>::find(handle, "request") {
        Ok(object) => object,
        Err(error) => return Some(Err(error)),
    };
    let outcome = if request.is_some() { engine.take(id) } else { engine.peek(id) };
    let Some(outcome) = outcome else { return interruption(engine, id) };
    Some(match &object.sort {
        Sort::Persistent(_, comm) => {
            request.inspect(|_| object.current.store(INACTIVE, Relaxed));
            report(outcome, status).map_err(|error| error.within(Some(*comm)))
        }
        Sort::Lending(loan, persistent) => {
            loan.end("a wait or test", outcome.status.len);
            let comm = persistent.as_ref().map(|(_, comm)| *comm);
            match request {
                Some(_) if comm.is_some() => object.current.store(INACTIVE, Relaxed),
                Some(request) => drop(object.free(request)),
                None => {}
            }
            report(outcome, status).map_err(|error| if comm.is_some() { error.within(comm) } else { error })
        }
        Sort::Generalized(generalized) => generalized.clone().conclude(outcome, status, request),
    })
}

/// The errors of a call that completes several requests, by their place in the statuses.
#[derive(Default)]
struct Faults(Vec<(usize, Option<Error>)>);

impl Faults {
    /// `None` is a request that is still pending.
    #[inline]
    fn note(&mut self, place: usize, result: Option<Result>) {
        match result {
            Some(Ok(())) => {}
            other => self.0.push((place, other.and_then(Result::err))),
        }
    }

    #[inline]
    fn conclude(self, call: &str, statuses: Statuses, len: usize) -> Result {
        if self.0.is_empty() { Ok(()) } else { self.publish(call, statuses, len) }
    }

    #[cold]
    fn publish(self, call: &str, statuses: Statuses, len: usize) -> Result {
        (0..len).filter_map(|place| statuses.at(place)).for_each(|status| status.set_error(0));
        for (place, error) in &self.0 {
            let code = || error.as_ref().map_or(ABI.MPI_ERR_PENDING, |error| error.code(call));
            statuses.at(*place).inspect(|status| status.set_error(code()));
        }
        // One handler is called, so it must not be one that lets another request's error pass.
        match self.0.into_iter().filter_map(|(_, error)| error).min_by_key(Error::leniency) {
            // A wrong handle is a wrong argument, not an operation that failed.
            Some(first) if first.class() == ABI.MPI_ERR_REQUEST => Err(first),
            // With no status to look at, a program could not learn that it has to recover.
            Some(first) if statuses.are_ignored() && codes::calls_for_recovery(first.class()) => Err(first),
            Some(first) => Err(first.in_status(call)),
            None => Ok(()),
        }
    }
}

#[inline]
fn finish_all(
    call: &str,
    engine: &Engine,
    requests: Slice,
    first: usize,
    statuses: Statuses,
    manner: Manner,
) -> Result {
    let mut faults = Faults::default();
    for place in first..requests.len() {
        clear_error(statuses.at(place));
        faults.note(place, finish(engine, requests.at(place), statuses.at(place), manner));
    }
    faults.conclude(call, statuses, requests.len())
}

fn test_all(call: &str, requests: Slice, flag: Out, statuses: Statuses, manner: Manner) -> Result {
    statuses.check(requests.len())?;
    let engine = engine()?;
    let done = engine.test_all(&Handles(requests));
    flag.set(done);
    if done { finish_all(call, engine, requests, 0, statuses, manner) } else { Ok(()) }
}

/// Completes the request that a search found, or reports that none is active.
#[inline]
fn finish_any(
    requests: Slice,
    found: Option<usize>,
    index: Out,
    status: Option<Status>,
    manner: Manner,
) -> Result {
    let Some(found) = found else {
        index.set(ABI.MPI_UNDEFINED);
        return empty(status);
    };
    index.set(found);
    finish(engine()?, requests.at(found), status, manner).unwrap_or(Ok(()))
}

fn test_any(requests: Slice, index: Out, flag: Out, status: Option<Status>, manner: Manner) -> Result {
    let found = engine()?.test_any(&Handles(requests));
    let result = found.map(|found| finish_any(requests, found, index, status, manner));
    flag.set(is_done(&result));
    result.unwrap_or_else(|| index.give(ABI.MPI_UNDEFINED))
}

/// Where the calls on some requests put their results.
struct Several {
    call: &'static str,
    outcount: Out,
    indices: Array,
    statuses: Statuses,
    manner: Manner,
}

impl Several {
    /// `found` is what a search for any request gave.
    fn finish(self, requests: Slice, found: Option<Option<usize>>) -> Result {
        let (engine, indices) = (engine()?, self.indices.slice(requests.len())?);
        self.statuses.check(requests.len())?;
        if found.flatten().is_none() {
            return self.outcount.give(found.map_or(0, |_| ABI.MPI_UNDEFINED));
        }
        let (mut faults, mut done) = (Faults::default(), 0);
        for (index, request) in
            requests.iter().enumerate().filter(|(_, request)| awaited(request.get()).is_some())
        {
            if let Some(result) = finish(engine, request, self.statuses.at(done), self.manner) {
                indices.at(done).set(index);
                faults.note(done, Some(result));
                done += 1;
            }
        }
        self.outcount.set(done);
        faults.conclude(self.call, self.statuses, done)
    }

    fn test(self, requests: Slice) -> Result {
        self.finish(requests, engine()?.test_any(&Handles(requests)))
    }
}

#[inline]
pub fn MPI_Wait(request: Out, status: Option<Status>) -> Result {
    let engine = engine()?;
    if let Some(id) = plain(request.get()) {
        let outcome = engine.wait("MPI_Wait", id);
        if outcome.error.as_ref().is_none_or(|error| error.class() != engine::Class::ProcFailedPending) {
            request.set(ABI.MPI_REQUEST_NULL);
        }
        return report(outcome, status);
    }
    engine.await_all("MPI_Wait", &Handles(request.into()));
    finish(engine, request, status, Manner::Take).unwrap_or(Ok(()))
}

pub fn MPI_Test(request: Out, flag: Out, status: Option<Status>) -> Result {
    let engine = engine()?;
    let result = match plain(request.get()) {
        Some(id) => conclude(engine, id, engine.test(id), request, status),
        None => engine
            .test_any(&Handles(request.into()))
            .and_then(|_| finish(engine, request, status, Manner::Take)),
    };
    flag.set(is_done(&result));
    result.unwrap_or(Ok(()))
}

pub fn MPI_Request_get_status(request: Handle, flag: Out, status: Option<Status>) -> Result {
    let engine = engine()?;
    engine.test_all(&&[awaited(request)][..]);
    let result = finish_other(engine, request, None, status);
    flag.set(is_done(&result));
    result.unwrap_or(Ok(()))
}

pub fn MPI_Waitall(count: usize, array_of_requests: Array, statuses: Statuses) -> Result {
    let (engine, requests) = (engine()?, array_of_requests.slice(count)?);
    statuses.check(count)?;
    let set = &Handles(requests);
    // The commonest case is compiled for a known width of handles.
    let is_wide = || ABI.family != Family::Mpich;
    let taken = if statuses.are_ignored() && array_of_requests.is_wide() == is_wide() {
        let at = move |place| requests.of_width(is_wide()).at(place);
        engine.take_in_order(
            "MPI_Waitall",
            set,
            move |place| simple(at(place).get(), true),
            move |place, _| retire(at(place)),
        )
    } else {
        engine.take_in_order(
            "MPI_Waitall",
            set,
            move |place| simple(requests.at(place).get(), false),
            move |place, status| {
                retire(requests.at(place));
                clear_error(statuses.at(place));
                let _ = report(Outcome { status, error: None }, statuses.at(place));
            },
        )
    };
    if taken < count {
        engine.await_all("MPI_Waitall", &Handles(requests));
    }
    finish_all("MPI_Waitall", engine, requests, taken, statuses, Manner::Take)
}

pub fn MPI_Testall(count: usize, array_of_requests: Array, flag: Out, statuses: Statuses) -> Result {
    test_all("MPI_Testall", array_of_requests.slice(count)?, flag, statuses, Manner::Take)
}

pub fn MPI_Request_get_status_all(
    count: usize,
    array_of_requests: Array,
    flag: Out,
    statuses: Statuses,
) -> Result {
    test_all("MPI_Request_get_status_all", array_of_requests.slice(count)?, flag, statuses, Manner::Look)
}

pub fn MPI_Waitany(count: usize, array_of_requests: Array, index: Out, status: Option<Status>) -> Result {
    let requests = array_of_requests.slice(count)?;
    let found = engine()?.await_any("MPI_Waitany", &Handles(requests));
    finish_any(requests, found, index, status, Manner::Take)
}

pub fn MPI_Testany(
    count: usize,
    array_of_requests: Array,
    index: Out,
    flag: Out,
    status: Option<Status>,
) -> Result {
    test_any(array_of_requests.slice(count)?, index, flag, status, Manner::Take)
}

pub fn MPI_Request_get_status_any(
    count: usize,
    requests: Array,
    index: Out,
    flag: Out,
    status: Option<Status>,
) -> Result {
    test_any(requests.slice(count)?, index, flag, status, Manner::Look)
}

pub fn MPI_Waitsome(
    incount: usize,
    requests: Array,
    outcount: Out,
    indices: Array,
    statuses: Statuses,
) -> Result {
    let (call, requests) = ("MPI_Waitsome", requests.slice(incount)?);
    let found = engine()?.await_any(call, &Handles(requests));
    Several { call, outcount, indices, statuses, manner: Manner::Take }.finish(requests, Some(found))
}

pub fn MPI_Testsome(
    incount: usize,
    requests: Array,
    outcount: Out,
    indices: Array,
    statuses: Statuses,
) -> Result {
    Several { call: "MPI_Testsome", outcount, indices, statuses, manner: Manner::Take }
        .test(requests.slice(incount)?)
}

pub fn MPI_Request_get_status_some(
    count: usize,
    requests: Array,
    outcount: Out,
    indices: Array,
    statuses: Statuses,
) -> Result {
    let call = "MPI_Request_get_status_some";
    Several { call, outcount, indices, statuses, manner: Manner::Look }.test(requests.slice(count)?)
}
