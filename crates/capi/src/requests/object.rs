//! The objects behind persistent and generalized requests.

use super::outcome::report;
use crate::prelude::*;
use crate::process::engine;
use engine::{CommId, Outcome, RequestId};
use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) const INACTIVE: u32 = u32::MAX;

/// An operation that `MPI_Start` can start again and again.
pub trait Persistent: Any + Send + Sync {
    fn start(&self) -> Result<RequestId>;

    fn is_partitioned(&self) -> bool {
        false
    }
}

impl<F: Fn() -> Result<RequestId> + Send + Sync + 'static> Persistent for F {
    fn start(&self) -> Result<RequestId> {
        self()
    }
}

pub(crate) enum Sort {
    /// With the communicator whose handler hears of its errors.
    Persistent(Box<dyn Persistent>, CommId),
    Generalized(Arc<Generalized>),
    /// In check mode, an operation with buffers, which may be persistent.
    Lending(Arc<hazards::Loan>, Option<(Box<dyn Persistent>, CommId)>),
}

pub struct Request {
    /// The engine's id while the request is active.
    pub(crate) current: AtomicU32,
    pub(crate) sort: Sort,
}

impl Object for Request {
    const KIND: Kind = Kind::Request;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Request> = Table::new();
        &TABLE
    }
}

impl Request {
    #[inline]
    pub(crate) fn current(&self) -> Option<RequestId> {
        Some(self.current.load(Relaxed)).filter(|&id| id != INACTIVE).map(RequestId)
    }

    /// Known only for a persistent request.
    #[inline]
    pub(crate) fn comm(&self) -> Option<CommId> {
        match self.sort {
            Sort::Persistent(_, comm) | Sort::Lending(_, Some((_, comm))) => Some(comm),
            _ => None,
        }
    }

    /// Whether it would have no object but for check mode.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.sort, Sort::Lending(_, None))
    }

    /// The persistent operation, if it is a `T`, and whether it is active.
    pub fn persistent<T: Persistent>(&self) -> Option<(&T, bool)> {
        let Sort::Persistent(operation, _) = &self.sort else { return None };
        Some(((&**operation as &dyn Any).downcast_ref()?, self.current().is_some()))
    }
}

/// `free_fn` runs once the operation has ended and the user has let go of the request.
pub(crate) const ENDED: u8 = 1;

const RELEASED: u8 = 2;

pub(crate) struct Generalized {
    pub(crate) id: RequestId,
    pub(crate) handle: OnceLock<Handle>,
    pub(crate) query: Option<Callback>,
    pub(crate) free: Option<Callback>,
    pub(crate) cancel: Option<Callback>,
    /// Takes the state, and in MPICH's form a status too.
    pub(crate) progress: Option<Callback>,
    pub(crate) state: usize,
    /// `MPI_Grequest_complete` has been called.
    pub(crate) completed: AtomicBool,
    pub(crate) stage: AtomicU8,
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

    pub(crate) fn reach(&self, stage: u8) -> Result {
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
    pub(crate) fn advance(&self) -> Option<Outcome> {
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
