//! Takes a failed call's error to the right handler.

use crate::comm::{Communicator, FREED};
use crate::errors::Error;
use crate::files::File;
use crate::group::Group;
use crate::handlers::{Blame, Errhandler};
use crate::handles::Held;
use crate::p2p::probe;
use crate::prelude::*;
use crate::requests::Request;
use crate::session::Session;
use crate::windows::Window;
use crate::{attention, comm, files, handlers, lock, process, windows};
use engine::CommId;

/// A handler, and the handle that it is told.
type Listener = (Handle, Held<Errhandler>);

fn handler_of(kind: Kind, object: Handle) -> Option<Listener> {
    let handler = match kind {
        Kind::Comm => Ref::<Communicator>::existing(object)?.handler.current(),
        Kind::Session => Ref::<Session>::existing(object)?.handler.current(),
        Kind::Win => Ref::<windows::Window>::existing(object)?.handler.current(),
        Kind::File => files::handler_of(object),
        Kind::Group => {
            let session = *Ref::<Group>::existing(object)?.session.as_ref()?.handle.get()?;
            return handler_of(Kind::Session, session);
        }
        Kind::Request => return handler_for_context(Ref::<Request>::existing(object)?.comm()?),
        Kind::Message => return handler_for_context(probe::comm_of(object)?),
        _ => return None,
    };
    Some((object, handler))
}

/// That of the communicator, file or window whose messages use a context.
fn handler_for_context(id: CommId) -> Option<Listener> {
    let of = |kind, object: Option<Handle>| handler_of(kind, object?);
    of(Kind::Comm, comm::handle_of(id))
        .or_else(|| of(Kind::File, files::handle_of(id)))
        .or_else(|| of(Kind::Win, windows::handle_of(id)))
        .or_else(|| Some((ABI.MPI_COMM_NULL, lock(&FREED).get(&id)?.clone())))
}

/// Errors with no object go to `MPI_COMM_SELF`. Before MPI 4 they went to `MPI_COMM_WORLD`, and
/// so they still do for a program that has set a handler only there.
fn process_comm() -> Handle {
    let was_set =
        |handle: &Handle| Ref::<Communicator>::existing(*handle).is_some_and(|comm| comm.handler.was_set());
    [ABI.MPI_COMM_SELF, ABI.MPI_COMM_WORLD].into_iter().find(was_set).unwrap_or(ABI.MPI_COMM_SELF)
}

fn listener(error: &Error, blame: Blame) -> Listener {
    let named = match error.blamed::<Blame>().cloned().unwrap_or(blame) {
        Blame::Object(kind, object) => handler_of(kind, object),
        Blame::Handler(kind, handler) => Some((kind.null(), handler)),
        Blame::Process | Blame::Nobody => None,
    };
    named
        .or_else(|| handler_for_context(error.context()?))
        .or_else(|| handler_of(Kind::Comm, process_comm()))
        .unwrap_or_else(|| (ABI.MPI_COMM_NULL, handlers::initial().hold()))
}

impl Error {
    /// Orders the errors of several requests by their handlers: the less a handler does, the later.
    pub(crate) fn leniency(&self) -> u8 {
        match *listener(self, Blame::Process).1 {
            Errhandler::Fatal => 0,
            Errhandler::User(..) => 1,
            Errhandler::Return => 2,
        }
    }
}

/// Calls the handler for an error of `call`, and gives the code to return.
#[cold]
#[inline(never)]
pub fn raise(error: Error, call: &str, blame: Blame) -> c_int {
    if let Blame::Nobody = blame {
        return if error.class() == ABI.MPI_ERR_ARG { ABI.MPI_T_ERR_INVALID } else { error.class() };
    }
    let ((object, handler), code) = (listener(&error, blame), error.code(call));
    match *handler {
        Errhandler::Fatal => process::abort(error.class(), &format!("{call}: {error}")),
        Errhandler::Return => code,
        Errhandler::User(kind, function, ref convention) => {
            let told = error.code_in_status().unwrap_or(code);
            let mut answer = told;
            // The handler may never return.
            drop(error);
            attention::outside(|| convention.call_handler(function, kind, object, &mut answer));
            if answer == told { code } else { answer }
        }
    }
}

/// The body of `MPI_*_call_errhandler`, which succeeds if the handler returns.
fn call(kind: Kind, object: Handle, errorcode: c_int) -> Result {
    let call = format!("MPI_{kind:?}_call_errhandler");
    let error = Error::from_code(errorcode);
    raise(error, &call, Blame::Object(kind, object));
    Ok(())
}

pub fn MPI_Comm_call_errhandler(comm: Ref<Communicator>, errorcode: c_int) -> Result {
    call(Kind::Comm, comm.handle(), errorcode)
}

pub fn MPI_File_call_errhandler(fh: Option<Ref<File>>, errorcode: c_int) -> Result {
    call(Kind::File, fh.map_or(ABI.MPI_FILE_NULL, Ref::handle), errorcode)
}

pub fn MPI_Win_call_errhandler(win: Ref<Window>, errorcode: c_int) -> Result {
    call(Kind::Win, win.handle(), errorcode)
}

pub fn MPI_Session_call_errhandler(session: Ref<Session>, errorcode: c_int) -> Result {
    call(Kind::Session, session.handle(), errorcode)
}
