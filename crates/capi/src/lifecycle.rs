//! The world model of `MPI_Init`, and the end of any session with all that it holds.

use crate::attached::Owner;
use crate::comm::Communicator;
use crate::datatypes::Type;
use crate::group::Group;
use crate::handlers::HandlerSlot;
use crate::info::{Info, describe};
use crate::operations::Operation;
use crate::prelude::*;
use crate::process::{ThreadLevel, WORLD_LEVEL, abort, engine, not_initialized, start};
use crate::requests::Request;
use crate::session::Session;
use crate::{comm, handlers};
use engine::Engine;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::thread::ThreadId;

struct World {
    session: Arc<Session>,
    main_thread: ThreadId,
    is_finalized: AtomicBool,
}

static WORLD: OnceLock<World> = OnceLock::new();

static PARENT: OnceLock<Handle> = OnceLock::new();

fn initialize(level: ThreadLevel) -> Result {
    let engine = start()?;
    // Its export could not know yet whether the job is traced.
    let _call = journal::enter("MPI_Init", || None);
    let (session, world, own) = engine::Session::open_world(engine)?;
    let handler = HandlerSlot::new(handlers::initial());
    let session = Arc::new(Session::new(session, handler.clone(), level));
    Communicator::new(world, session.clone(), handler.clone()).predefine(ABI.MPI_COMM_WORLD);
    Communicator::new(own, session.clone(), handler).predefine(ABI.MPI_COMM_SELF);
    WORLD.get_or_init(|| World { session, main_thread: thread::current().id(), is_finalized: false.into() });
    WORLD_LEVEL.get_or_init(|| level);
    Ref::<Info>::existing(ABI.MPI_INFO_ENV).inspect(|info| describe(info));
    let world = Ref::<Communicator>::find(ABI.MPI_COMM_WORLD, "comm")?;
    if let Some(parent) = world.meet_parent("MPI_Init")? {
        let handle = world.child(parent).register()?.handle();
        PARENT.get_or_init(|| handle);
    }
    Ok(())
}

pub fn MPI_Init(_argc: Option<Out>, _argv: Strings) -> Result {
    initialize(ThreadLevel::Single)
}

pub fn MPI_Init_thread(_argc: Option<Out>, _argv: Strings, required: c_int, provided: Option<Out>) -> Result {
    let level = ThreadLevel::at_least(required);
    initialize(level)?;
    provided.map_or(Ok(()), |provided| provided.give(level.value()))
}

fn world() -> Result<&'static World> {
    WORLD.get().ok_or_else(not_initialized)
}

pub fn MPI_Finalize() -> Result {
    let world = world()?;
    if world.is_finalized.load(Ordering::Acquire) {
        fail!(Other, "it has been called before");
    }
    // Libraries clean up from the attributes of MPI_COMM_SELF, while MPI still works.
    let comms =
        [Ref::<Communicator>::find(ABI.MPI_COMM_SELF, "comm")?, Ref::find(ABI.MPI_COMM_WORLD, "comm")?];
    comms.iter().try_for_each(|comm| comm.attributes.clear(comm.handle()))?;
    comms.into_iter().try_for_each(comm::retire)?;
    report_handles(world.session.engine());
    world.session.end("MPI_Finalize")?;
    world.is_finalized.store(true, Ordering::Release);
    Ok(())
}

pub fn MPI_Initialized(flag: Out) -> Result {
    flag.give(WORLD.get().is_some())
}

pub fn MPI_Finalized(flag: Out) -> Result {
    flag.give(WORLD.get().is_some_and(|world| world.is_finalized.load(Ordering::Acquire)))
}

pub fn MPI_Query_thread(provided: Out) -> Result {
    let of_sessions = || {
        engine().map(|it| if it.allows_threads() { ThreadLevel::Multiple } else { ThreadLevel::Serialized })
    };
    provided.give(WORLD.get().map_or_else(of_sessions, |world| Ok(world.session.thread_level))?.value())
}

pub fn MPI_Is_thread_main(flag: Out) -> Result {
    flag.give(world()?.main_thread == thread::current().id())
}

pub fn MPI_Abort(_comm: Handle, errorcode: c_int) -> Result {
    abort(errorcode, &format!("MPI_Abort was called with code {errorcode}"))
}

pub fn MPI_Comm_get_parent(parent: Out) -> Result {
    engine()?;
    let live = PARENT.get().copied().filter(|handle| Ref::<Communicator>::existing(*handle).is_some());
    parent.give(live.unwrap_or(ABI.MPI_COMM_NULL))
}

/// Only a warning, since the standard lets a program leave handles behind.
fn report_handles(engine: &Engine) {
    fn count<T: Object>(noun: &str) -> Option<String> {
        counted(T::table().all().len(), noun)
    }
    fn counted(count: usize, noun: &str) -> Option<String> {
        (count > 0).then(|| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
    }
    if !engine.is_checking() {
        return;
    }
    let counts = [
        count::<Communicator>("communicator"),
        count::<Type>("datatype"),
        count::<Group>("group"),
        count::<Info>("info object"),
        count::<Operation>("operation"),
        counted(
            Request::table().all().iter().filter(|it| !it.is_plain()).count(),
            "persistent or generalized request",
        ),
        count::<crate::files::File>("file"),
        count::<crate::windows::Window>("window"),
    ];
    let left: Vec<_> = counts.into_iter().flatten().collect();
    if !left.is_empty() {
        let text = format!("the program has not freed {} by MPI_Finalize", left.join(", "));
        engine.findings().report_at(engine::Place::here(), engine::check::Mistake::HandleLeak, text);
    }
}

impl Session {
    fn end(&self, call: &'static str) -> Result {
        crate::pool::end_session(self.id());
        Owner::Session(self.id()).end()?;
        crate::windows::withdraw_all(call, self);
        self.finalize(call);
        // Nothing arrives on its communicators any more, so a call on one must fail and not wait.
        Communicator::table()
            .all()
            .into_iter()
            .filter(|comm| comm.session.id() == self.id())
            .try_for_each(comm::retire)
    }
}

pub fn MPI_Session_finalize(session: Out) -> Result {
    let found = Ref::<Session>::to_free(session, "session")?;
    found.end("MPI_Session_finalize")?;
    found.free(session);
    Ok(())
}
