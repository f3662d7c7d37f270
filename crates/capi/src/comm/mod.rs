//! Communicators: the object behind `MPI_Comm`, and its life.

pub mod access;
pub mod cache;
pub mod construct;
pub mod recovery;

use crate::attached::Owner;
use crate::attributes::Attributes;
use crate::group::Group;
use crate::handlers::{Errhandler, HandlerSlot};
use crate::handles::Held;
use crate::info::Info;
use crate::lock;
use crate::names::Name;
use crate::prelude::*;
use crate::session::Session;
use engine::CommId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

pub struct Communicator {
    pub comm: engine::Comm,
    pub handler: HandlerSlot,
    pub attributes: Attributes,
    pub name: Name,
    /// The hints that the user has changed from their defaults; see [`Self::take_hints`].
    pub hints: Info,
    pub session: Arc<Session>,
    pub topology: Option<Arc<engine::topology::Topology>>,
}

impl Object for Communicator {
    const KIND: Kind = Kind::Comm;

    #[inline]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Communicator> = Table::new();
        &TABLE
    }
}

impl std::ops::Deref for Communicator {
    type Target = engine::Comm;

    #[inline]
    fn deref(&self) -> &engine::Comm {
        &self.comm
    }
}

/// For errors that the engine finds later, which name their communicator by its id.
static HANDLES: Mutex<BTreeMap<CommId, Handle>> = Mutex::new(BTreeMap::new());

pub fn handle_of(id: CommId) -> Option<Handle> {
    lock(&HANDLES).get(&id).copied()
}

impl Communicator {
    pub fn new(comm: engine::Comm, session: Arc<Session>, handler: HandlerSlot) -> Self {
        let name = Name::new(&comm.name());
        Self {
            comm,
            handler,
            attributes: Attributes::default(),
            name,
            hints: Info::default(),
            session,
            topology: None,
        }
    }

    /// A communicator that is made from this one, with its error handler and session.
    pub fn child(&self, comm: engine::Comm) -> Self {
        Self::new(comm, self.session.clone(), self.handler.clone())
    }

    /// Tells the engine whether an error here ends the job.
    fn note_handler(&self) {
        self.comm.set_returns_errors(!matches!(*self.handler.current(), Errhandler::Fatal));
    }

    /// Gives it a new handle.
    pub fn register(self) -> Result<Ref<Self>> {
        Ref::new(self).map(index)
    }

    pub(crate) fn predefine(self, handle: Handle) {
        index(Ref::define(handle, self));
    }

    pub fn give(self, comm: Out) -> Result {
        comm.give(self.register()?.handle())
    }

    pub fn give_group(&self, members: engine::Group, group: Out) -> Result {
        Group::give(members, Some(self.session.clone()), group)
    }
}

fn index(comm: Ref<Communicator>) -> Ref<Communicator> {
    lock(&HANDLES).insert(comm.id(), comm.handle());
    comm.note_handler();
    comm
}

/// `None` gives `MPI_COMM_NULL`.
pub fn give(made: Option<Communicator>, comm: Out) -> Result {
    made.map_or_else(|| comm.give(ABI.MPI_COMM_NULL), |made| made.give(comm))
}

/// Ends a handle, whose attributes are gone. Operations in progress go on.
pub(crate) fn retire(comm: Ref<Communicator>) -> Result {
    Owner::Comm(comm.id()).end()?;
    keep_handler_of(&comm);
    lock(&HANDLES).remove(&comm.id());
    Communicator::table().release(comm.handle());
    Ok(())
}

pub fn free(comm: Out) -> Result {
    let found = Ref::<Communicator>::to_free(comm, "comm")?;
    found.attributes.clear(found.handle())?;
    retire(found)?;
    comm.give(ABI.MPI_COMM_NULL)
}

pub fn MPI_Comm_free(comm: Out) -> Result {
    free(comm)
}

/// A communicator for one operation of the user's, made with no message.
pub fn MPIX_Comm_private(comm: Ref<Communicator>, newcomm: Out) -> Result {
    comm.child(comm.private()?).give(newcomm)
}

/// The ranks known here to have finalized, all of whose messages have arrived.
pub fn MPIX_Comm_get_finalized(comm: Ref<Communicator>, finalized_group: Out) -> Result {
    let finalized = comm.departed().into_iter().filter(|&(_, state)| state != engine::State::Failed);
    comm.give_group(finalized.map(|(rank, _)| comm.addressed().peer(rank)).collect(), finalized_group)
}

/// The last handlers of freed communicators, whose requests can still fail. Ids recur, which bounds it.
pub(crate) static FREED: Mutex<BTreeMap<CommId, Held<Errhandler>>> = Mutex::new(BTreeMap::new());

fn keep_handler_of(freed: &Communicator) {
    // A handler's destructor is the user's code, so it runs outside the lock.
    let _earlier = lock(&FREED).insert(freed.id(), freed.handler.current());
}
