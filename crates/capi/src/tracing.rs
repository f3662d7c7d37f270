//! What the exports need to record their calls.

use journal::Call;

use crate::comm::Communicator;
use crate::files::File;
use crate::prelude::*;
use crate::windows::Window;

/// Records a call until the result is dropped. It counts for the communicator of its `object`, which may be null or wrong.
#[inline(never)]
pub fn enter(name: &str, kind: Kind, object: Handle) -> Option<Call> {
    let on_object = match kind {
        Kind::Win => Ref::<Window>::existing(object).map(|window| window.comm().traced(name)),
        Kind::File => Ref::<File>::existing(object).map(|it| it.file.comm().traced(name)),
        _ => Ref::<Communicator>::existing(object).map(|comm| comm.traced(name)),
    };
    on_object.unwrap_or_else(|| journal::enter(name, || None))
}
