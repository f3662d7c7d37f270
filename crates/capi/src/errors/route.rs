//! Takes a failed call's error to the right handler.

use super::handlers::Errhandler;
use crate::handles::Held;
use crate::prelude::*;

/// Whose error handler hears of an error.
#[derive(Clone)]
pub enum Blame {
    /// That of a communicator, window, file or session; if it is not valid, as for `Process`.
    Object(Kind, Handle),
    /// One that was passed in for an object that could not be made, or whose handle is gone.
    Handler(Kind, Held<Errhandler>),
    /// That of `MPI_COMM_SELF`, or the initial handler when there is none.
    Process,
    /// None: the class is returned, as in the tool interface.
    Nobody,
}

fn handler_of(_kind: Kind, _object: Handle) -> Option<Held<Errhandler>> {
    None
}

/// Calls the handler for an error of `call`, and gives the code to return.
#[cold]
#[inline(never)]
pub fn raise(mut error: Error, call: &str, blame: Blame) -> c_int {
    let of = |kind, object| Some((object, handler_of(kind, object)?));
    let found = match error.0.blame.take().unwrap_or(blame) {
        Blame::Nobody => return error.class(),
        Blame::Object(kind, object) => of(kind, object),
        Blame::Handler(kind, handler) => Some((kind.null(), handler)),
        Blame::Process => None,
    };
    let Some((object, handler)) = found.or_else(|| of(Kind::Comm, ABI.MPI_COMM_SELF)) else {
        fatal(&error, call);
    };
    let mut code = error.code(call);
    match *handler {
        Errhandler::Fatal => fatal(&error, call),
        Errhandler::Return => {}
        Errhandler::User(_, function) => {
            let mut object = object.0 as usize;
            // SAFETY: every kind of error handler has this type.
            unsafe {
                function.cast::<unsafe extern "C" fn(*mut usize, *mut c_int, ...)>()(&mut object, &mut code)
            };
        }
    }
    code
}

fn fatal(error: &Error, call: &str) -> ! {
    eprintln!("campion: {call}: {error}");
    std::process::exit(error.class())
}
