//! What there is one of in a process: the engine, and the world model of `MPI_Init`.

use crate::comm::{self, Communicator};
use crate::errors::handlers::{self, HandlerSlot};
use crate::info::Info;
use crate::lock;
use crate::prelude::*;
use crate::session::Session;
use engine::Engine;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

struct World {
    session: Arc<Session>,
    main_thread: ThreadId,
    is_finalized: AtomicBool,
}

static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();
static WORLD: OnceLock<World> = OnceLock::new();
static PARENT: OnceLock<Handle> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

impl ThreadLevel {
    const ALL: [Self; 4] = [Self::Single, Self::Funneled, Self::Serialized, Self::Multiple];

    pub fn value(self) -> c_int {
        [ABI.MPI_THREAD_SINGLE, ABI.MPI_THREAD_FUNNELED, ABI.MPI_THREAD_SERIALIZED, ABI.MPI_THREAD_MULTIPLE]
            [self as usize]
    }

    pub fn name(self) -> &'static str {
        ["MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED", "MPI_THREAD_MULTIPLE"]
            [self as usize]
    }

    /// The least level that gives what is required, or else the highest.
    pub fn at_least(required: c_int) -> Self {
        Self::ALL.into_iter().find(|level| level.value() >= required).unwrap_or(Self::Multiple)
    }

    pub fn named(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(name.trim())) {
            Some(level) => Ok(level),
            None => fail!(
                Arg,
                "thread_level is {name:?}; set it to one of {}",
                Self::ALL.map(Self::name).join(", ")
            ),
        }
    }
}

#[cold]
fn not_initialized() -> Error {
    Error::new(Class::Other, "MPI is not initialized; call MPI_Init first")
}

/// The engine, once any session has been opened.
#[inline]
pub fn engine() -> Result<&'static Arc<Engine>> {
    ENGINE.get().ok_or_else(not_initialized)
}

/// The engine, which joins the job when it is first needed.
pub(crate) fn start() -> Result<&'static Arc<Engine>> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = lock(&STARTING);
    if ENGINE.get().is_none() {
        let joined = Engine::join()?;
        ENGINE.get_or_init(|| joined);
    }
    engine()
}

/// Ends the whole job.
pub fn abort(code: c_int, message: &str) -> ! {
    match ENGINE.get() {
        Some(engine) => engine.job().launcher.abort(code, message),
        None => bootstrap::die(code, message),
    }
}

/// Adds what is known of the job to what `MPI_INFO_ENV` holds.
pub(crate) fn describe(info: &Info) {
    ENGINE.get().inspect(|engine| info.set("maxprocs", engine.job().size));
    WORLD.get().inspect(|world| info.set("thread_level", world.session.thread_level.name()));
}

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
    crate::check::report_handles(world.session.engine());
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
