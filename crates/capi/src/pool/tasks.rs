//! Pushing, taking and ending tasks.

use super::memory::adopt;
use super::{Agent, show, with};
use crate::lock;
use crate::prelude::*;
use pool::{NewTask, Push, Task};
use std::sync::Arc;
use std::thread;

const INDEPENDENT: c_int = 1;
const NO_WAIT: c_int = 2;

pub fn MPIX_Pool_push(pool: c_int, id: i64, priority: c_int, payload: Address, size: i64) -> Result {
    with(pool, |agent| {
        let payload = adopt(agent, "payload", payload, size)?;
        push(agent, NewTask { id: id as u64, priority, payload, after: Vec::new() }, 0)
    })
}

#[allow(clippy::too_many_arguments)]
pub fn MPIX_Pool_submit(
    pool: c_int,
    id: i64,
    priority: c_int,
    payload: Address,
    size: i64,
    count: usize,
    after: Array,
    flags: c_int,
) -> Result {
    with(pool, |agent| {
        let payload = adopt(agent, "payload", payload, size)?;
        if flags & !(INDEPENDENT | NO_WAIT) != 0 {
            fail!(Arg, "flags is {flags}, but may only have MPIX_POOL_INDEPENDENT and MPIX_POOL_NO_WAIT");
        }
        let after = after.read::<i64>(count)?.into_iter().map(|id| id as u64).collect();
        push(agent, NewTask { id: id as u64, priority, payload, after }, flags)
    })
}

fn push(agent: &Agent, task: NewTask, flags: c_int) -> Result {
    let parent = agent.current().ok().filter(|_| flags & INDEPENDENT == 0);
    let outside = if flags & NO_WAIT == 0 { Push::Confirmed } else { Push::Unconfirmed };
    Ok(agent.pool.push(task, parent.as_deref().map_or(outside, Push::ChildOf))?)
}

pub fn MPIX_Pool_take(pool: c_int, flag: Out, id: Out, payload_ptr: Out, size: Out) -> Result {
    with(pool, |agent| {
        let Some(task) = agent.pool.take()? else { return flag.give(false) };
        id.set(task.id);
        show(&task.payload, Some(payload_ptr), Some(size));
        lock(&agent.tasks).push((thread::current().id(), Arc::new(task)));
        flag.give(true)
    })
}

pub fn MPIX_Pool_select(pool: c_int, id: i64) -> Result {
    with(pool, |agent| {
        let mut tasks = lock(&agent.tasks);
        let Some(place) = tasks.iter().position(|(_, task)| task.id == id as u64) else {
            fail!(Arg, "id is {id}, but this agent has no such task in hand")
        };
        let (_, task) = tasks.remove(place);
        tasks.push((thread::current().id(), task));
        Ok(())
    })
}

pub fn MPIX_Pool_get_input(pool: c_int, index: usize, id: Out, result_ptr: Out, size: Out) -> Result {
    with(pool, |agent| {
        let task = agent.current()?;
        let Some((input, result)) = task.inputs.get(index) else {
            fail!(Arg, "index is {index}, but the task has {} inputs", task.inputs.len())
        };
        show(result, Some(result_ptr), Some(size));
        id.give(*input)
    })
}

/// The task leaves the list first, since another thread may take the next at once.
fn end_task(agent: &Agent, end: impl FnOnce(&Task) -> pool::Result<()>) -> Result {
    let task = agent.current()?;
    lock(&agent.tasks).retain(|(_, other)| !Arc::ptr_eq(other, &task));
    Ok(end(&task)?)
}

pub fn MPIX_Pool_finish(pool: c_int, result: Address, size: i64) -> Result {
    with(pool, |agent| {
        let result = adopt(agent, "result", result, size)?;
        end_task(agent, |task| agent.pool.finish(task, result))
    })
}

pub fn MPIX_Pool_fail(pool: c_int, reason: std::ffi::CString, retry: bool) -> Result {
    with(pool, |agent| end_task(agent, |task| agent.pool.fail(task, &reason.to_string_lossy(), retry)))
}

pub fn MPIX_Pool_give_up(pool: c_int) -> Result {
    with(pool, |agent| end_task(agent, |task| agent.pool.give_up(task)))
}

pub fn MPIX_Pool_cancel(pool: c_int, id: i64, flag: Out) -> Result {
    with(pool, |agent| flag.give(agent.pool.cancel(id as u64)?))
}
