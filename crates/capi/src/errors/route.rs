//! Takes a failed call's error to the right handler.

use super::handlers::{self, Errhandler};
use crate::comm::{self, Communicator};
use crate::group::Group;
use crate::handles::Held;
use crate::p2p::probe::Message;
use crate::prelude::*;
use crate::requests::Request;
use crate::session::Session;
use crate::{files, lock, process, windows};
use engine::CommId;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// Whose error handler hears of an error.
#[derive(Clone)]
pub enum Blame {
    /// That of a communicator, window, file or session, of a group's session, or of the communicator of a
    /// persistent request or a message. If it has none, as for `Process`.
    Object(Kind, Handle),
    /// One that was passed in for an object that could not be made, or whose handle is gone.
    Handler(Kind, Held<Errhandler>),
    /// That of the object that a request or a message belongs to. Else that of `MPI_COMM_SELF`, or the initial
    /// handler when there is none.
    Process,
    /// None: the class is returned, as in the tool interface.
    Nobody,
}

impl Blame {
    /// For a call that makes an object of `kind` and is given its handler.
    pub fn given(kind: Kind, errhandler: Handle) -> Self {
        let found =
            Ref::find(errhandler, "errhandler").ok().filter(|&it| Errhandler::check(it, kind).is_ok());
        Self::Handler(kind, found.unwrap_or_else(handlers::initial).hold())
    }
}

/// A handler, and the handle that it is told.
type Listener = (Handle, Held<Errhandler>);

/// The last handlers of freed communicators, whose requests can still fail. Ids recur, which bounds it.
static FREED: Mutex<BTreeMap<CommId, Held<Errhandler>>> = Mutex::new(BTreeMap::new());

pub(crate) fn keep_handler_of(freed: &Communicator) {
    // A handler's destructor is the user's code, so it runs outside the lock.
    let _earlier = lock(&FREED).insert(freed.id(), freed.handler.current());
}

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
        Kind::Message => return handler_for_context(Ref::<Message>::existing(object)?.comm()?),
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
    let named = match error.0.blame.clone().unwrap_or(blame) {
        Blame::Object(kind, object) => handler_of(kind, object),
        Blame::Handler(kind, handler) => Some((kind.null(), handler)),
        Blame::Process | Blame::Nobody => None,
    };
    named
        .or_else(|| handler_for_context(error.0.context?))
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
    let ((object, handler), mut code) = (listener(&error, blame), error.code(call));
    match *handler {
        Errhandler::Fatal => process::abort(error.class(), &format!("{call}: {error}")),
        Errhandler::Return => {}
        Errhandler::User(kind, function, ref convention) => {
            convention.call_handler(function, kind, object, &mut code)
        }
    }
    code
}
