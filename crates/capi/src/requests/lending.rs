//! In check mode, a request that has buffers is an object, so that its completion can give them back.

use super::object::{INACTIVE, Persistent, Request, Sort};
use crate::prelude::*;
use engine::{CommId, Engine, RequestId};
use hazards::Loan;
use std::sync::Arc;

fn begin(loan: &Loan, start: impl FnOnce() -> Result<RequestId>) -> Result<RequestId> {
    loan.begin();
    start().inspect_err(|_| loan.abandon())
}

/// For an operation that has started with `loan`.
pub(crate) fn give_lent(loan: Arc<Loan>, id: RequestId, request: Out) -> Result {
    request.give(Ref::new(Request { current: id.0.into(), sort: Sort::Lending(loan, None) })?.handle())
}

/// As [`super::give`], for the request that `start` makes.
pub(crate) fn give_lending(loan: Loan, request: Out, start: impl FnOnce() -> Result<RequestId>) -> Result {
    let id = begin(&loan, start)?;
    give_lent(Arc::new(loan), id, request)
}

/// As [`super::persistent`].
pub(crate) fn persistent_lending(
    loan: Loan,
    comm: CommId,
    operation: impl Persistent,
    request: Out,
) -> Result {
    let loan = Arc::new(loan);
    let again = loan.clone();
    let start = Box::new(move || begin(&again, || operation.start()));
    request.give(
        Ref::new(Request { current: INACTIVE.into(), sort: Sort::Lending(loan, Some((start, comm))) })?
            .handle(),
    )
}

/// For an active request that the program frees, and so will not complete.
pub(super) fn let_go(engine: &Engine, loan: &Arc<Loan>, id: RequestId) {
    const CALL: &str = "MPI_Request_free";
    match loan.receives_for() {
        Some(buffer) if engine.redirect(id, buffer) => loan.abandon(),
        // It has its message, so this wait ends.
        Some(_) => {
            engine.await_all(CALL, &&[Some(id)][..]);
            loan.end(CALL, engine.peek(id).map_or(0, |outcome| outcome.status.len));
        }
        None if loan.has_doubles() => loan.leave_running(),
        None => loan.abandon(),
    }
}
