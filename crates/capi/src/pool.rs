//! The task pool of `campion_pool.h`.

use crate::comm::Communicator;
use crate::handlers::Blame;
use crate::info::Info;
use crate::lock;
use crate::prelude::*;
use pool::{Options, Pool, Progress, Summary, Task};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};

struct Agent {
    pool: Pool,
    /// Keeps the payload that the program points into.
    task: Option<Task>,
}

#[derive(Clone)]
struct Entry {
    agent: Arc<Mutex<Agent>>,
    session: u32,
    /// The communicator's handler when the pool was made.
    blame: Blame,
}

/// Handles are never reused.
static AGENTS: Mutex<BTreeMap<c_int, Entry>> = Mutex::new(BTreeMap::new());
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
            "copies" => options.copies = number()?,
            "results" => options.results = flag()?,
            "joinable" => options.joinable = flag()?,
            _ => {}
        }
    }
    Ok(options)
}

fn give(pool: Pool, comm: &Communicator, out: Out) -> Result {
    let (agent, handle) = (Agent { pool, task: None }, LAST_HANDLE.fetch_add(1, Ordering::Relaxed) + 1);
    let blame = Blame::Handler(Kind::Comm, comm.handler.current());
    lock(&AGENTS).insert(handle, Entry { agent: Arc::new(agent.into()), session: comm.session.id(), blame });
    out.give(handle)
}

fn with(pool: c_int, call: impl FnOnce(&mut Agent) -> Result) -> Result {
    let Some(Entry { agent, blame, .. }) = lock(&AGENTS).get(&pool).cloned() else {
        fail!(Arg, "pool is {pool}, which is no pool: it has been freed, or was never set")
    };
    if IS_IN_CALLBACK.get() {
        // The program holds the agent while it waits for the thread that runs the callback.
        let text = "a progress callback cannot call a pool; have it set a flag for the program instead";
        return Err(Error::new(Class::Other, text).on(blame));
    }
    call(&mut lock(&agent)).map_err(|error| error.on(blame))
}

/// Leaves the pools that a session has not freed.
pub(crate) fn end_session(session: u32) {
    let mut agents = lock(&AGENTS);
    let (ended, others): (BTreeMap<_, _>, _) =
        std::mem::take(&mut *agents).into_iter().partition(|(_, entry)| entry.session == session);
    *agents = others;
    drop(agents);
    drop(ended);
}

/// The caller's bytes, for the length of its call.
fn bytes<'a>(name: &str, start: *const u8, size: i64) -> Result<&'a [u8]> {
    match count(size, "size")? {
        0 => Ok(&[]),
        _ if start.is_null() => fail!(Buffer, "{name} is a null pointer, but size is {size}"),
        // SAFETY: the C caller passes `size` readable bytes.
        size => Ok(unsafe { std::slice::from_raw_parts(start, size) }),
    }
}

fn summary(pool: &Pool) -> Result<&Summary> {
    let text = "the pool has no summary until MPIX_Pool_take has said that it has ended";
    pool.summary().ok_or_else(|| Error::new(Class::Arg, text))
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

pub fn MPIX_Pool_push(pool: c_int, id: i64, priority: c_int, payload: *const u8, size: i64) -> Result {
    with(pool, |agent| Ok(agent.pool.push(id as u64, priority, bytes("payload", payload, size)?.to_vec())?))
}

pub fn MPIX_Pool_take(pool: c_int, flag: Out, id: Out, payload_ptr: Out, size: Out) -> Result {
    with(pool, |agent| {
        agent.task = agent.pool.take()?;
        if let Some(task) = &agent.task {
            id.set(task.id);
            payload_ptr.set(task.payload.as_ptr() as usize);
            size.set(task.payload.len());
        }
        flag.give(agent.task.is_some())
    })
}

fn end_task(pool: c_int, end: impl FnOnce(&mut Pool) -> Result) -> Result {
    with(pool, |agent| end(&mut agent.pool).map(|()| agent.task = None))
}

pub fn MPIX_Pool_finish(pool: c_int, result: *const u8, size: i64) -> Result {
    end_task(pool, |pool| Ok(pool.finish(bytes("result", result, size)?)?))
}

pub fn MPIX_Pool_give_up(pool: c_int) -> Result {
    end_task(pool, |pool| Ok(pool.give_up()?))
}

pub fn MPIX_Pool_leave(pool: c_int) -> Result {
    end_task(pool, |pool| Ok(pool.leave()?))
}

pub fn MPIX_Pool_on_progress(pool: c_int, progress_fn: Callback, extra_state: usize) -> Result {
    // SAFETY: the header gives the callback this type.
    let function = unsafe { progress_fn.cast::<extern "C" fn(&[u64; 6], usize)>() };
    with(pool, |agent| {
        agent.pool.on_progress(move |Progress { queued, running, done, failed, lost, agents, .. }| {
            IS_IN_CALLBACK.set(true);
            function(&[queued, running, done, failed, lost, agents], extra_state);
            IS_IN_CALLBACK.set(false);
        });
        Ok(())
    })
}

const RESULTS: c_int = 1;
const FAILED: c_int = 2;
const LOST: c_int = 3;
const DONE: c_int = 4;
const FIRST_OF_TRAFFIC: c_int = 5;

pub fn MPIX_Pool_get_count(pool: c_int, what: c_int, count: Out) -> Result {
    with(pool, |Agent { pool, .. }| {
        let traffic = pool.traffic();
        let bytes = [traffic.fetched, traffic.served, traffic.spilled, traffic.peak_memory, traffic.control];
        match what {
            RESULTS => count.give(summary(pool)?.results.len()),
            FAILED => count.give(summary(pool)?.failed.len()),
            LOST => count.give(summary(pool)?.lost.len()),
            DONE => count.give(summary(pool)?.done),
            _ => match bytes.get(what.wrapping_sub(FIRST_OF_TRAFFIC) as usize) {
                Some(&bytes) => count.give(bytes),
                None => fail!(Arg, "what is {what}, which is none of the MPIX_POOL_ counts"),
            },
        }
    })
}

pub fn MPIX_Pool_get_task(
    pool: c_int,
    what: c_int,
    index: usize,
    id: Out,
    result_ptr: Option<Out>,
    size: Option<Out>,
) -> Result {
    with(pool, |Agent { pool, .. }| {
        let summary = summary(pool)?;
        let task = match what {
            RESULTS => summary.results.get(index).map(|(id, result)| (*id, &result[..])),
            FAILED => summary.failed.get(index).map(|&id| (id, &[][..])),
            LOST => summary.lost.get(index).map(|&id| (id, &[][..])),
            _ => fail!(Arg, "what is {what}, but must be MPIX_POOL_RESULTS, _FAILED or _LOST"),
        };
        let Some((task, result)) = task else { fail!(Arg, "index is {index}, which is past the list's end") };
        result_ptr.into_iter().for_each(|out| out.set(result.as_ptr() as usize));
        size.into_iter().for_each(|out| out.set(result.len()));
        id.give(task)
    })
}

pub fn MPIX_Pool_free(pool: Out) -> Result {
    with(pool.get(), |_| Ok(()))?;
    let entry = lock(&AGENTS).remove(&pool.get());
    drop(entry);
    pool.give(0)
}
