//! Sessions and their process sets. `MPI_Init` opens one too, which has no handle.

use crate::handlers;
use crate::handlers::{Blame, Errhandler, HandlerSlot};
use crate::info::{self, Info, MEMORY_KINDS};
use crate::prelude::*;
use crate::process::{self, ThreadLevel};
use std::sync::OnceLock;

pub struct Session {
    pub session: engine::Session,
    pub handler: HandlerSlot,
    pub handle: OnceLock<Handle>,
    pub thread_level: ThreadLevel,
    memory_kinds: String,
}

impl Object for Session {
    const KIND: Kind = Kind::Session;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Session> = Table::new();
        &TABLE
    }
}

impl std::ops::Deref for Session {
    type Target = engine::Session;

    fn deref(&self) -> &engine::Session {
        &self.session
    }
}

const WORLD: &str = "mpi://WORLD";
const SELF: &str = "mpi://SELF";
const PROCESS_SETS: [&str; 2] = [WORLD, SELF];

impl Session {
    pub(crate) fn new(session: engine::Session, handler: HandlerSlot, thread_level: ThreadLevel) -> Self {
        crate::check::follow(session.engine());
        if thread_level == ThreadLevel::Multiple {
            session.engine().allow_threads();
        }
        Self {
            session,
            handler,
            handle: OnceLock::new(),
            thread_level,
            memory_kinds: info::memory_kinds(None),
        }
    }

    /// The hint that it shares with its communicators, windows and files.
    pub(crate) fn memory_kinds(&self) -> (&'static str, &str) {
        (MEMORY_KINDS.0, &self.memory_kinds)
    }

    pub(crate) fn process_set(&self, name: &str) -> Result<engine::Group> {
        match name {
            _ if name.eq_ignore_ascii_case(WORLD) => Ok(self.engine().world_group()),
            _ if name.eq_ignore_ascii_case(SELF) => Ok(engine::Group::range(self.engine().me(), 1)),
            _ => fail!(Arg, "pset_name is {name:?}; the process sets are {WORLD} and {SELF}"),
        }
    }
}

fn open(info: Option<Ref<Info>>, errhandler: Ref<Errhandler>, session: Option<Out>) -> Result {
    let Some(session) = session else { fail!(Arg, "session is a null pointer") };
    let thread_level = match info.and_then(|info| info.get("thread_level")) {
        Some(name) => ThreadLevel::named(&name)?,
        None => ThreadLevel::Multiple,
    };
    let opened = engine::Session::open(process::start()?)?;
    let plain = Session::new(opened, HandlerSlot::new(errhandler), thread_level);
    let made = Ref::new(Session { memory_kinds: info::memory_kinds(info), ..plain })?;
    session.give(*made.handle.get_or_init(|| made.handle()))
}

pub fn MPI_Session_init(info: Handle, errhandler: Option<Ref<Errhandler>>, session: Option<Out>) -> Result {
    let errhandler = errhandler.unwrap_or_else(handlers::initial);
    Errhandler::check(errhandler, Kind::Session)?;
    let info = (info != ABI.MPI_INFO_NULL).then(|| Ref::find(info, "info")).transpose();
    let opened = info.and_then(|info| open(info, errhandler, session));
    opened.map_err(|error| error.on(Blame::Handler(Kind::Session, errhandler.hold())))
}

pub fn MPI_Session_get_info(session: Ref<Session>, info_used: Out) -> Result {
    Info::from_iter([("thread_level", session.thread_level.name()), session.memory_kinds()]).give(info_used)
}

/// A session's hints are fixed when it is made.
pub fn MPI_Session_set_info(_session: Ref<Session>, _info: Ref<Info>) -> Result {
    Ok(())
}

pub fn MPI_Session_get_num_psets(
    _session: Ref<Session>,
    _info: Option<Ref<Info>>,
    npset_names: Out,
) -> Result {
    npset_names.give(PROCESS_SETS.len())
}

pub fn MPI_Session_get_nth_pset(
    _session: Ref<Session>,
    _info: Option<Ref<Info>>,
    n: c_int,
    len: Out,
    name: OutText,
) -> Result {
    let Some(found) = PROCESS_SETS.get(n as usize) else {
        fail!(Arg, "n is {n}, but there are {} process sets", PROCESS_SETS.len());
    };
    name.set_sized(found, len)
}

pub fn MPI_Session_get_pset_info(session: Ref<Session>, pset_name: String, info: Out) -> Result {
    Info::from_iter([("mpi_size", session.process_set(&pset_name)?.size())]).give(info)
}

pub fn MPI_Session_get_errhandler(session: Ref<Session>, errhandler: Out) -> Result {
    session.handler.get(errhandler)
}

pub fn MPI_Session_set_errhandler(session: Ref<Session>, errhandler: Ref<Errhandler>) -> Result {
    session.handler.set(Kind::Session, errhandler)
}
