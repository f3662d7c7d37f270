//! An operation's outcome as a status and a result.

use crate::prelude::*;
use engine::{ANY, Outcome};

/// The source in the status of a receive from `MPI_PROC_NULL`.
const NO_PROCESS: u32 = ANY - 1;

pub(crate) const FROM_NOBODY: engine::Status = engine::Status { source: NO_PROCESS, ..engine::Status::EMPTY };

/// Fills a status of the user's, and gives the operation's result.
#[inline]
pub fn report(outcome: Outcome, status: Option<Status>) -> Result {
    if let Some(status) = status {
        let engine::Status { source, tag, len, cancelled } = outcome.status;
        status.set_source(match source {
            ANY => ABI.MPI_ANY_SOURCE,
            NO_PROCESS => ABI.MPI_PROC_NULL,
            rank => rank as c_int,
        });
        status.set_tag(if tag == ANY { ABI.MPI_ANY_TAG } else { tag as c_int });
        status.set_size(len, cancelled);
    }
    outcome.error.map_or(Ok(()), |error| Err(error.into()))
}
