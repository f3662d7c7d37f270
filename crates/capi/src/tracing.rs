//! What the exports need to record their calls.

use journal::Call;

use crate::comm::Communicator;
use crate::prelude::*;

/// Records a call until the result is dropped. `comm` may be null or wrong.
#[inline(never)]
pub fn enter(name: &str, comm: Handle) -> Option<Call> {
    Ref::<Communicator>::existing(comm)
        .map_or_else(|| journal::enter(name, || None), |comm| comm.traced(name))
}
