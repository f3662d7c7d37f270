//! Requests that the program cancels or frees while they are active.

use super::kinds::Mistake;
use crate::request::{Slot, Work, flag};

/// What is wrong if `call` is given the request of a slot.
pub fn abandoning(call: &str, slot: Option<&Slot>, is_partitioned: bool) -> Option<(Mistake, String)> {
    let is_collective = slot.is_some_and(|it| it.work == Work::External && it.has(flag::COLLECTIVE_TASK));
    if is_partitioned || is_collective {
        let what = if is_partitioned { "partitioned" } else { "collective" };
        let text = format!("{call} is given an active {what} request, which must be completed instead");
        return Some((Mistake::RequestActive, text));
    }
    let slot = slot.filter(|it| it.work == Work::Receive && !it.status.cancelled && !it.buffer.is_empty());
    let text = "is given an active receive, so the program cannot tell when its buffer is filled";
    slot.filter(|_| call != "MPI_Cancel").map(|_| (Mistake::ReceiveFreed, format!("{call} {text}")))
}
