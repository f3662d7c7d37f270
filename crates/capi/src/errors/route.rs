//! Takes a failed call's error to the right handler.

use super::handlers::{self, Errhandler, HandlerSlot};
use crate::comm::Communicator;
use crate::group::Group;
use crate::handles::Held;
use crate::prelude::*;
use crate::process;
use crate::session::Session;

/// Whose error handler hears of an error.
#[derive(Clone)]
pub enum Blame {
    /// That of a communicator, window, file or session, or of a group's session; if it is not valid, as for `Process`.
    Object(Kind, Handle),
    /// One that was passed in for an object that could not be made, or whose handle is gone.
    Handler(Kind, Held<Errhandler>),
    /// That of `MPI_COMM_SELF`, or the initial handler when there is none.
    Process,
    /// None: the class is returned, as in the tool interface.
    Nobody,
}

fn handler_of(kind: Kind, object: Handle) -> Option<(Handle, Held<Errhandler>)> {
    let handler = match kind {
        Kind::Comm => Ref::<Communicator>::existing(object)?.handler.current(),
        Kind::Session => Ref::<Session>::existing(object)?.handler.current(),
        Kind::Win => Ref::<crate::windows::Window>::existing(object)?.handler.current(),
        Kind::File => crate::files::handler_of(object),
        Kind::Group => {
            let session = *Ref::<Group>::existing(object)?.session.as_ref()?.handle.get()?;
            return handler_of(Kind::Session, session);
        }
        _ => return None,
    };
    Some((object, handler))
}

/// Errors with no object go to `MPI_COMM_SELF`. Before MPI 4 they went to `MPI_COMM_WORLD`, and
/// so they still do for a program that has set a handler only there.
fn process_comm() -> Handle {
    let was_set =
        |handle: &Handle| Ref::<Communicator>::existing(*handle).is_some_and(|comm| comm.handler.was_set());
    [ABI.MPI_COMM_SELF, ABI.MPI_COMM_WORLD].into_iter().find(was_set).unwrap_or(ABI.MPI_COMM_SELF)
}

/// A wrong pointer or keyval says nothing about the object. As in MPICH it goes to the process's handler,
/// unless the object has been given one.
fn is_for_process(error: &Error, kind: Kind, object: Handle) -> bool {
    let is_default = |slot: &HandlerSlot| !slot.was_set() && matches!(*slot.current(), Errhandler::Fatal);
    [ABI.MPI_ERR_KEYVAL, ABI.MPI_ERR_ARG].contains(&error.class())
        && match kind {
            Kind::Comm => Ref::<Communicator>::existing(object).is_some_and(|it| {
                ![ABI.MPI_COMM_WORLD, ABI.MPI_COMM_SELF].contains(&object) && is_default(&it.handler)
            }),
            Kind::Win => {
                Ref::<crate::windows::Window>::existing(object).is_some_and(|it| is_default(&it.handler))
            }
            _ => false,
        }
}

/// Calls the handler for an error of `call`, and gives the code to return.
#[cold]
#[inline(never)]
pub fn raise(mut error: Error, call: &str, blame: Blame) -> c_int {
    let found = match error.0.blame.take().unwrap_or(blame) {
        Blame::Nobody if error.class() == ABI.MPI_ERR_ARG => return ABI.MPI_T_ERR_INVALID,
        Blame::Nobody => return error.class(),
        Blame::Object(kind, object) if is_for_process(&error, kind, object) => None,
        Blame::Object(kind, object) => handler_of(kind, object),
        Blame::Handler(kind, handler) => Some((kind.null(), handler)),
        Blame::Process => None,
    };
    let found = found.or_else(|| handler_of(Kind::Comm, process_comm()));
    let (object, handler) = found.unwrap_or_else(|| (ABI.MPI_COMM_NULL, handlers::initial().hold()));
    let mut code = error.code(call);
    match *handler {
        Errhandler::Fatal => process::abort(error.class(), &format!("{call}: {error}")),
        Errhandler::Return => {}
        Errhandler::User(kind, function, ref convention) => {
            convention.call_handler(function, kind, object, &mut code)
        }
    }
    code
}
