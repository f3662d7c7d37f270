//! The task pool of `campion_pool.h`.

pub mod memory;
pub mod outcomes;
pub mod tasks;

use crate::comm::Communicator;
use crate::handlers::Blame;
use crate::info::Info;
use crate::lock;
use crate::prelude::*;
use pool::{Options, Payload, Pool, Task};
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

struct Agent {
    pool: Pool,
    /// These keep the bytes that the program points into. A thread's current task is the last of its own.
    tasks: Mutex<Vec<(ThreadId, Arc<Task>)>>,
    results: Mutex<HashMap<ThreadId, Payload>>,
    session: u32,
    /// The communicator's handler when the pool was made.
    blame: Blame,
}

impl Agent {
    fn current(&self) -> Result<Arc<Task>> {
        let (tasks, me) = (lock(&self.tasks), thread::current().id());
        let task = tasks.iter().rfind(|(owner, _)| *owner == me || self.pool.slots() == 1);
        let text = "this agent has no task, or none for this thread; take or select one first";
        task.map(|(_, task)| task.clone()).ok_or_else(|| Error::new(Class::Arg, text))
    }

    fn shown_at(&self, start: usize) -> Option<Payload> {
        let (tasks, results) = (lock(&self.tasks), lock(&self.results));
        let inputs = tasks.iter().flat_map(|(_, task)| &task.inputs).map(|(_, input)| input);
        let mut shown = results.values().chain(tasks.iter().map(|(_, task)| &task.payload)).chain(inputs);
        shown.find(|bytes| bytes.as_ptr() as usize == start && !bytes.is_empty()).cloned()
    }
}

fn show(bytes: &[u8], pointer: Option<Out>, size: Option<Out>) {
    pointer.into_iter().for_each(|out| out.set(bytes.as_ptr() as usize));
    size.into_iter().for_each(|out| out.set(bytes.len()));
}

/// Handles are never reused.
static AGENTS: Mutex<BTreeMap<c_int, Arc<Agent>>> = Mutex::new(BTreeMap::new());
static LAST_HANDLE: AtomicI32 = AtomicI32::new(0);

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

impl From<pool::Error> for Error {
    fn from(error: pool::Error) -> Self {
        match error {
            pool::Error::Engine(error) => error.into(),
            pool::Error::Invalid(_) => Self::new(Class::Arg, error),
            pool::Error::Full(_) => Self::new(Class::NoSpace, error),
            pool::Error::Journal { .. } => Self::new(Class::Io, error),
            pool::Error::Broken(_) => Self::new(Class::ProcFailed, error),
            pool::Error::LastAgent | pool::Error::Other(_) => Self::new(Class::Other, error),
        }
    }
}

fn options(info: Option<Ref<Info>>) -> pool::Result<Options> {
    let mut options = Options::default();
    for (key, value) in info.map(|info| info.pairs()).unwrap_or_default() {
        let refuse = |wanted| pool::Error::Invalid(format!("{key} is {value:?}, but must be {wanted}"));
        let number = || value.trim().parse().map_err(|_| refuse("a whole number, with no unit"));
        let flag = || value.trim().to_ascii_lowercase().parse().map_err(|_| refuse("true or false"));
        match key.as_str() {
            "memory" => options.memory = number()?,
            "spill_folder" => options.folder = value.trim().into(),
            "spill_limit" => options.spill_limit = number()?,
            "copies" => options.copies = Some(number()?),
            "attempts" => options.attempts = number()?,
            "keep_results" => options.keep_results = flag()?,
            "fifo" => options.fifo = flag()?,
            "slots" => options.slots = number()?,
            "report_failures" => options.report_failures = flag()?,
            "journal" => options.journal = Some(value.trim().into()),
            "results" => options.results = flag()?,
            "joinable" => options.joinable = flag()?,
            _ => {}
        }
    }
    Ok(options)
}

fn give(pool: Pool, comm: &Communicator, out: Out) -> Result {
    let (handle, (tasks, results)) = (LAST_HANDLE.fetch_add(1, Ordering::Relaxed) + 1, Default::default());
    let blame = Blame::Handler(Kind::Comm, comm.handler.current());
    lock(&AGENTS).insert(handle, Arc::new(Agent { pool, tasks, results, session: comm.session.id(), blame }));
    out.give(handle)
}

fn with(pool: c_int, call: impl FnOnce(&Agent) -> Result) -> Result {
    let Some(agent) = lock(&AGENTS).get(&pool).cloned() else {
        fail!(Arg, "pool is {pool}, which is no pool: it has been freed, or was never set")
    };
    // The call that sees the pool's end waits for the thread that runs the callback.
    let text = "a progress callback cannot call a pool; have it set a flag for the program instead";
    let outcome = if IS_IN_CALLBACK.get() { Err(Error::new(Class::Other, text)) } else { call(&agent) };
    outcome.map_err(|error| error.on(agent.blame.clone()))
}

/// Leaves the pools that a session has not freed.
pub(crate) fn end_session(session: u32) {
    let mut agents = lock(&AGENTS);
    let (ended, others): (BTreeMap<_, _>, _) =
        std::mem::take(&mut *agents).into_iter().partition(|(_, entry)| entry.session == session);
    *agents = others;
    drop(agents);
    ended.values().for_each(|agent| agent.pool.close());
}

pub fn MPIX_Pool_create(comm: Ref<Communicator>, info: Option<Ref<Info>>, pool: Out) -> Result {
    give(Pool::create(&comm.comm, options(info))?, &comm, pool)
}

pub fn MPIX_Pool_admit(pool: c_int, intercomm: Ref<Communicator>) -> Result {
    with(pool, |agent| Ok(agent.pool.admit(&intercomm.comm)?))
}

pub fn MPIX_Pool_join(intercomm: Ref<Communicator>, info: Option<Ref<Info>>, pool: Out) -> Result {
    give(Pool::join(&intercomm.comm, options(info))?, &intercomm, pool)
}

pub fn MPIX_Pool_hold(pool: c_int, flag: bool) -> Result {
    with(pool, |agent| {
        agent.pool.hold(flag);
        Ok(())
    })
}

pub fn MPIX_Pool_stop(pool: c_int) -> Result {
    with(pool, |agent| {
        agent.pool.stop();
        Ok(())
    })
}

pub fn MPIX_Pool_is_stopped(pool: c_int, flag: Out) -> Result {
    with(pool, |agent| flag.give(agent.pool.is_stopped()))
}

pub fn MPIX_Pool_leave(pool: c_int) -> Result {
    with(pool, |agent| {
        // The tasks go back even if the agent must stay. Other threads may still be reading theirs.
        let me = thread::current().id();
        lock(&agent.tasks).retain(|(owner, _)| *owner != me);
        Ok(agent.pool.leave()?)
    })
}

pub fn MPIX_Pool_free(pool: Out) -> Result {
    with(pool.get(), |agent| {
        agent.pool.close();
        lock(&AGENTS).remove(&pool.get());
        pool.give(0)
    })
}
