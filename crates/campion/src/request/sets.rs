//! Waiting for any, some or all of several requests.

use std::cell::Cell;

use engine::{RequestId, RequestSet};
use smallvec::SmallVec;

use crate::Result;
use crate::process::{engine, without_unwinding};

/// A [`Request`](crate::Request) or a [`Scoped`](crate::Scoped) one.
///
/// To wait for requests that give different types, make each give one enum with [`start`](crate::start).
///
/// ```
/// fn finish<R: campion::Pending>(requests: Vec<R>) -> campion::Result<usize> {
///     Ok(campion::wait_all(requests)?.len())
/// }
/// # let world = campion::init()?;
/// assert_eq!(finish(vec![world.isend(1, 0, 0)?])?, 1);
/// # Ok::<(), campion::Error>(())
/// ```
pub trait Pending: sealed::Finish<<Self as Pending>::Output> {
    /// What it gives when it succeeds.
    type Output;
}

pub mod sealed {
    use engine::Outcome;

    use super::*;

    pub trait Finish<T>: Sized {
        fn id(&self) -> RequestId;

        /// The engine has given up the id.
        fn finish(self, outcome: Outcome) -> Result<T>;

        #[inline(always)]
        fn wait_for_end(self) -> Result<T> {
            let outcome = outcome_of(self.id());
            self.finish(outcome)
        }

        fn withdraw(self) -> Result<Option<T>> {
            engine().cancel(self.id());
            let mut outcome = outcome_of(self.id());
            let cancelled = std::mem::take(&mut outcome.status.cancelled);
            self.finish(outcome).map(|value| (!cancelled).then_some(value))
        }
    }

    #[inline(always)]
    pub fn outcome_of(id: RequestId) -> Outcome {
        match id {
            RequestId::SENT => Outcome::EMPTY,
            _ => without_unwinding(|| engine().wait_owned("a wait for a request", id)),
        }
    }
}

/// Items, and how to find each one's request. No other thread can cancel those.
pub struct Owned<'a, T, F>(pub &'a [T], pub F);

impl<T, F: Fn(&T) -> Option<RequestId>> RequestSet for Owned<'_, T, F> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn request(&self, index: usize) -> Option<RequestId> {
        self.1(&self.0[index])
    }

    fn is_owned(&self) -> bool {
        true
    }
}

fn set_of<R: Pending>(requests: &[Option<R>]) -> impl RequestSet {
    Owned(requests, |request: &Option<R>| request.as_ref().map(R::id))
}

/// Waits for the items' requests in turn, under one hold of the lock, until one fails. Says how many it took.
#[inline]
pub fn take_successes<T>(
    items: &[T],
    id: impl Fn(&T) -> RequestId,
    mut taken: impl FnMut(usize, engine::Status),
) -> usize {
    if items.is_empty() {
        return 0;
    }
    let rest = Rest { all: Owned(items, |item: &T| Some(id(item))), first: Cell::new(0) };
    let take = |place, status| {
        rest.first.set(place + 1);
        taken(place, status);
    };
    let plain = |place: usize| items.get(place).map(&id);
    without_unwinding(|| engine().take_in_order("a wait for requests", &rest, plain, take))
}

/// A set without the requests that are taken, whose ids other threads may have again.
struct Rest<S> {
    all: S,
    first: Cell<usize>,
}

impl<S: RequestSet> RequestSet for Rest<S> {
    fn count(&self) -> usize {
        self.all.count()
    }

    fn request(&self, index: usize) -> Option<RequestId> {
        self.all.request(index).filter(|_| index >= self.first.get())
    }

    fn is_owned(&self) -> bool {
        self.all.is_owned()
    }
}

pub fn is_done(id: RequestId) -> bool {
    engine().test_all(&&[id][..])
}

/// Waits for all, and gives their values in order, or else the first error.
///
/// ```
/// # let world = campion::launch(3)?;
/// let sends = (0..3).map(|rank| world.isend(world.rank(), rank, 0)).collect::<Result<Vec<_>, _>>()?;
/// let receives = (0..3).map(|rank| world.irecv(0usize, rank, 0)).collect::<Result<Vec<_>, _>>()?;
/// assert!(campion::wait_all(receives)?.iter().all(|(rank, status)| *rank == status.source));
/// campion::wait_all(sends)?;
/// # Ok::<(), campion::Error>(())
/// ```
pub fn wait_all<R: Pending>(requests: impl IntoIterator<Item = R>) -> Result<Vec<R::Output>> {
    // A lazy iterator must start all its operations before the first is waited for.
    let requests = Vec::from_iter(requests);
    let mut statuses = SmallVec::<[_; 64]>::with_capacity(requests.len());
    take_successes(&requests, R::id, |_, status| statuses.push(status));
    let (mut statuses, mut values) = (statuses.iter(), Vec::with_capacity(requests.len()));
    let mut first_error = None;
    for request in requests {
        let result = match statuses.next() {
            Some(&status) => request.finish(Ok(status).into()),
            None => request.wait_for_end(),
        };
        match result {
            Ok(value) => values.push(value),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(values), Err)
}

/// Waits for one, takes it out, and gives its index and result; or `None` if there are no requests.
///
/// Of several that are done it picks the oldest, so none starves. It does not scan a long list each time.
///
/// ```
/// # let world = campion::init()?;
/// let mut receives = [Some(world.irecv(0, 0, 0)?), Some(world.irecv(0, 0, 1)?)];
/// world.send(7, 0, 1)?;
/// let (index, result) = campion::wait_any(&mut receives).unwrap();
/// assert_eq!((index, result?.0), (1, 7));
/// assert!(receives[1].is_none());
/// # Ok::<(), campion::Error>(())
/// ```
pub fn wait_any<R: Pending>(requests: &mut [Option<R>]) -> Option<(usize, Result<R::Output>)> {
    let index = engine().await_any("wait_any", &set_of(requests))?;
    Some((index, requests[index].take()?.wait_for_end()))
}

/// As [`wait_any`], but `None` at once if none is done.
///
/// ```
/// # let world = campion::init()?;
/// let mut receives = [Some(world.irecv(0, 0, 0)?)];
/// assert!(campion::test_any(&mut receives).is_none());
/// # Ok::<(), campion::Error>(())
/// ```
pub fn test_any<R: Pending>(requests: &mut [Option<R>]) -> Option<(usize, Result<R::Output>)> {
    let index = engine().test_any(&set_of(requests))??;
    Some((index, requests[index].take()?.wait_for_end()))
}

/// Waits for one, and takes out all that are then done. The list is empty if there are no requests.
///
/// ```
/// # let world = campion::init()?;
/// let mut receives = [0, 1, 0].map(|tag| world.irecv(0, 0, tag).ok());
/// world.send(7, 0, 0)?;
/// world.send(8, 0, 0)?;
/// let done = campion::wait_some(&mut receives);
/// assert_eq!(done.iter().map(|(index, _)| *index).collect::<Vec<_>>(), [0, 2]);
/// # Ok::<(), campion::Error>(())
/// ```
pub fn wait_some<R: Pending>(requests: &mut [Option<R>]) -> Vec<(usize, Result<R::Output>)> {
    engine().await_any("wait_some", &set_of(requests));
    let take = |(index, request): (usize, &mut Option<R>)| {
        let outcome = engine().take(request.as_ref()?.id())?;
        Some((index, request.take()?.finish(outcome)))
    };
    requests.iter_mut().enumerate().filter_map(take).collect()
}
