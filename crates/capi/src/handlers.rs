//! Error handlers, and the slot that holds one on a communicator, window, file or session.

use crate::convention::Convention;
use crate::errors::Error;
use crate::handles::Held;
use crate::lock;
use crate::prelude::*;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

pub enum Errhandler {
    /// `MPI_ERRORS_ARE_FATAL` and `MPI_ERRORS_ABORT`: both end the job.
    Fatal,
    Return,
    User(Kind, Callback, Convention),
}

impl Object for Errhandler {
    const KIND: Kind = Kind::Errhandler;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Errhandler> = Table::new();
        &TABLE
    }

    fn predefined(name: &str) -> Option<Self> {
        // MPICH's C++ library throws its exceptions when a call has returned an error.
        Some(if ["MPI_ERRORS_RETURN", "MPIR_ERRORS_THROW_EXCEPTIONS"].contains(&name) {
            Self::Return
        } else {
            Self::Fatal
        })
    }
}

impl Errhandler {
    /// Refuses a user's handler that was made for another kind of object.
    pub fn check(handler: Ref<Self>, kind: Kind) -> Result {
        match *handler {
            Self::User(made_for, ..) if made_for != kind => {
                fail!(
                    Errhandler,
                    "errhandler is {}, which is for an MPI_{made_for:?}, not an MPI_{kind:?}",
                    handler.handle()
                )
            }
            _ => Ok(()),
        }
    }
}

/// The handler that applies until the program sets another.
pub fn initial() -> Ref<Errhandler> {
    let handle = match &*settings::INITIAL_ERRHANDLER.text() {
        "mpi_errors_return" => ABI.MPI_ERRORS_RETURN,
        "mpi_errors_abort" => ABI.MPI_ERRORS_ABORT,
        _ => ABI.MPI_ERRORS_ARE_FATAL,
    };
    Ref::find(handle, "errhandler").expect("predefined handlers exist")
}

/// An object's error handler. A clone starts with the same one.
pub struct HandlerSlot(Mutex<Held<Errhandler>>, AtomicBool);

impl HandlerSlot {
    pub fn new(handler: Ref<Errhandler>) -> Self {
        Self(Mutex::new(handler.hold()), false.into())
    }

    /// A slot with `ABI.MPI_ERRORS_ARE_FATAL` or one of its kin.
    pub fn predefined(handle: Handle) -> Self {
        Self::new(Ref::find(handle, "errhandler").expect("predefined handlers exist"))
    }

    /// Whether the program has set a handler on this very object.
    pub fn was_set(&self) -> bool {
        self.1.load(Ordering::Relaxed)
    }

    pub fn current(&self) -> Held<Errhandler> {
        lock(&self.0).clone()
    }

    /// The body of `MPI_*_get_errhandler`.
    pub fn get(&self, errhandler: Out) -> Result {
        errhandler.give(lock(&self.0).get().retain())
    }

    /// The body of `MPI_*_set_errhandler`, for an object of `kind`.
    pub fn set(&self, kind: Kind, handler: Ref<Errhandler>) -> Result {
        Errhandler::check(handler, kind)?;
        *lock(&self.0) = handler.hold();
        self.1.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl Clone for HandlerSlot {
    fn clone(&self) -> Self {
        Self::new(self.current().get())
    }
}

fn create(kind: Kind, function: Callback, errhandler: Out) -> Result {
    errhandler.give(Ref::new(Errhandler::User(kind, function, Convention::of_caller()))?.handle())
}

pub fn MPI_Comm_create_errhandler(function: Callback, errhandler: Out) -> Result {
    create(Kind::Comm, function, errhandler)
}

pub fn MPI_File_create_errhandler(function: Callback, errhandler: Out) -> Result {
    create(Kind::File, function, errhandler)
}

pub fn MPI_Session_create_errhandler(function: Callback, errhandler: Out) -> Result {
    create(Kind::Session, function, errhandler)
}

pub fn MPI_Win_create_errhandler(function: Callback, errhandler: Out) -> Result {
    create(Kind::Win, function, errhandler)
}

pub fn MPI_Errhandler_free(errhandler: Out) -> Result {
    Ref::<Errhandler>::find(errhandler.get(), "errhandler")?.free(errhandler);
    Ok(())
}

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
        Self::Handler(kind, found.unwrap_or_else(initial).hold())
    }
}

impl Error {
    /// Sends the error to another handler than that of the call's first object.
    pub fn on(mut self, blame: Blame) -> Self {
        self.blame().get_or_insert_with(|| Box::new(blame));
        self
    }
}
