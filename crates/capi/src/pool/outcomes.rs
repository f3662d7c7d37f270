//! Results, counts and progress.

use super::{IS_IN_CALLBACK, show, with};
use crate::lock;
use crate::prelude::*;
use pool::{Fate, Next, Outcome, Payload, Progress};
use std::time::Duration;

const ENDED: c_int = 0;
const RESULTS: c_int = 1;
const FAILED: c_int = 2;
const LOST: c_int = 3;
const DONE: c_int = 4;
const FIRST_OF_TRAFFIC: c_int = 5;
const REASONS: c_int = 10;
const INPUTS: c_int = 11;
const CANCELLED: c_int = 12;
const TIMED_OUT: c_int = 13;
const RESUMED: c_int = 14;

fn not_ended() -> Error {
    Error::new(Class::Arg, "the pool has no summary until MPIX_Pool_take has said that it has ended")
}

pub fn MPIX_Pool_next_result(
    pool: c_int,
    milliseconds: c_int,
    what: Out,
    id: Out,
    result_ptr: Option<Out>,
    size: Option<Out>,
) -> Result {
    with(pool, |agent| {
        let thread = std::thread::current().id();
        lock(&agent.results).remove(&thread);
        let limit = u64::try_from(milliseconds).ok().map(Duration::from_millis);
        let Outcome { id: task, fate, .. } = match agent.pool.next_outcome(limit)? {
            Next::Outcome(outcome) => outcome,
            Next::TimedOut => return what.give(TIMED_OUT),
            Next::Ended => return what.give(ENDED),
        };
        let (list, bytes) = match fate {
            Fate::Done(result) => (RESULTS, result),
            Fate::Failed(reason) => (FAILED, reason.into_bytes().into()),
            Fate::Lost => (LOST, Payload::default()),
            Fate::Cancelled => (CANCELLED, Payload::default()),
        };
        id.set(task);
        show(&bytes, result_ptr, size);
        lock(&agent.results).insert(thread, bytes);
        what.give(list)
    })
}

pub fn MPIX_Pool_on_progress(pool: c_int, progress_fn: Callback, extra_state: usize) -> Result {
    // SAFETY: the header gives the callback this type.
    let function = unsafe { progress_fn.cast::<extern "C" fn(&[u64; 6], usize)>() };
    with(pool, |agent| {
        Ok(agent.pool.on_progress(
            move |Progress { queued, running, done, failed, lost, agents, .. }| {
                IS_IN_CALLBACK.set(true);
                function(&[queued, running, done, failed, lost, agents], extra_state);
            },
        )?)
    })
}

pub fn MPIX_Pool_get_count(pool: c_int, what: c_int, count: Out) -> Result {
    with(pool, |agent| {
        let (traffic, totals) = (agent.pool.traffic(), || agent.pool.totals().ok_or_else(not_ended));
        let bytes = [traffic.fetched, traffic.served, traffic.spilled, traffic.peak_memory, traffic.control];
        match what {
            RESULTS => count.give(agent.pool.summary().ok_or_else(not_ended)?.results.len()),
            FAILED | REASONS => count.give(totals()?.failed.len()),
            LOST => count.give(totals()?.lost.len()),
            DONE => count.give(totals()?.done),
            CANCELLED => count.give(totals()?.cancelled),
            INPUTS => count.give(agent.current()?.inputs.len()),
            RESUMED => count.give(agent.pool.resumed()),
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
    with(pool, |agent| {
        let summary = agent.pool.summary().ok_or_else(not_ended)?;
        let task = match what {
            RESULTS => summary.results.get(index).map(|(id, result)| (*id, &result[..])),
            FAILED => summary.failed.get(index).map(|&id| (id, &[][..])),
            REASONS => summary.failed.get(index).map(|&id| (id, summary.reasons[index].as_bytes())),
            LOST => summary.lost.get(index).map(|&id| (id, &[][..])),
            _ => fail!(Arg, "what is {what}, but must be MPIX_POOL_RESULTS, _FAILED, _REASONS or _LOST"),
        };
        let Some((task, result)) = task else { fail!(Arg, "index is {index}, which is past the list's end") };
        show(result, result_ptr, size);
        id.give(task)
    })
}
