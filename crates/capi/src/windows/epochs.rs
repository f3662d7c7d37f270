//! Opening and closing a window's epochs.

use super::Window;
use crate::group::Group;
use crate::prelude::*;
use hazards::windows::{Assertions, Lock, false_assertion};
use rma::LockKind;

/// Refuses bits that are no assertion. Check mode reports those that are not among the `taken` of `call`.
fn assertions(call: &str, assert: c_int, taken: c_int) -> Result<Assertions> {
    let all = ABI.MPI_MODE_NOCHECK
        | ABI.MPI_MODE_NOSTORE
        | ABI.MPI_MODE_NOPUT
        | ABI.MPI_MODE_NOPRECEDE
        | ABI.MPI_MODE_NOSUCCEED;
    if assert & !all != 0 {
        fail!(Assert, "assert is {assert}, which is not made of MPI_MODE_NO* constants");
    }
    let named = [
        (ABI.MPI_MODE_NOCHECK, "MPI_MODE_NOCHECK"),
        (ABI.MPI_MODE_NOSTORE, "MPI_MODE_NOSTORE"),
        (ABI.MPI_MODE_NOPUT, "MPI_MODE_NOPUT"),
        (ABI.MPI_MODE_NOPRECEDE, "MPI_MODE_NOPRECEDE"),
        (ABI.MPI_MODE_NOSUCCEED, "MPI_MODE_NOSUCCEED"),
    ];
    let foreign = named.iter().filter(|(bit, _)| assert & !taken & bit != 0);
    foreign.for_each(|(_, name)| false_assertion(call, name, "that is for other calls"));
    let [no_check, no_store, no_put, no_precede, no_succeed] =
        named.map(|(bit, _)| assert & taken & bit != 0);
    Ok(Assertions { no_check, no_store, no_put, no_precede, no_succeed })
}

/// Runs `work` unless the rank is `MPI_PROC_NULL`.
#[inline]
fn at(rank: c_int, work: impl FnOnce(u32) -> engine::Result<()>) -> Result {
    if rank == ABI.MPI_PROC_NULL { Ok(()) } else { Ok(work(rank as u32)?) }
}

pub fn MPI_Win_fence(assert: c_int, win: Ref<Window>) -> Result {
    let call = "MPI_Win_fence";
    let given = assertions(call, assert, !ABI.MPI_MODE_NOCHECK)?;
    let Some(checks) = &win.checks else { return Ok(win.fence(call, !given.no_succeed)?) };
    win.check_no_epoch()?;
    checks.expose(call);
    let result = win.completing(call, None, || win.fence(call, !given.no_succeed));
    checks.review(call, win.comm(), Some(given));
    Ok(result?)
}

pub fn MPI_Win_post(group: Ref<Group>, assert: c_int, win: Ref<Window>) -> Result {
    let given =
        assertions("MPI_Win_post", assert, ABI.MPI_MODE_NOCHECK | ABI.MPI_MODE_NOSTORE | ABI.MPI_MODE_NOPUT)?;
    win.tell(|checks| checks.expose("MPI_Win_post"));
    win.post(&group)?;
    win.tell(|checks| checks.post(win.ranks_of(&group).unwrap_or_default(), given));
    Ok(())
}

pub fn MPI_Win_start(group: Ref<Group>, assert: c_int, win: Ref<Window>) -> Result {
    let given = assertions("MPI_Win_start", assert, ABI.MPI_MODE_NOCHECK)?;
    win.start("MPI_Win_start", &group)?;
    win.tell(|checks| checks.start(&win.ranks_of(&group).unwrap_or_default(), given.no_check));
    Ok(())
}

pub fn MPI_Win_complete(win: Ref<Window>) -> Result {
    let call = "MPI_Win_complete";
    let result = win.completing(call, None, || win.complete_access(call));
    win.tell(hazards::Window::complete);
    Ok(result?)
}

pub fn MPI_Win_wait(win: Ref<Window>) -> Result {
    win.tell(|checks| checks.expose("MPI_Win_wait"));
    let result = win.wait("MPI_Win_wait");
    win.tell(hazards::Window::wait);
    Ok(result?)
}

pub fn MPI_Win_test(win: Ref<Window>, flag: Out) -> Result {
    let is_over = win.test("MPI_Win_test")?;
    is_over.then(|| win.tell(hazards::Window::wait));
    flag.give(is_over)
}

/// Tells check mode of a lock on one rank or on all.
fn note_lock(call: &str, win: &Window, rank: Option<u32>, kind: Option<LockKind>) {
    win.tell(|checks| {
        if win.hints.flag("no_locks") == Some(true) {
            false_assertion(call, "a window with the hint no_locks", "it locks that window");
        }
        checks.lock(
            rank,
            kind.map(|kind| if kind == LockKind::Shared { Lock::Shared } else { Lock::Exclusive }),
        );
    });
}

pub fn MPI_Win_lock(lock_type: c_int, rank: c_int, assert: c_int, win: Ref<Window>) -> Result {
    let call = "MPI_Win_lock";
    let kind = match lock_type {
        _ if lock_type == ABI.MPI_LOCK_SHARED => LockKind::Shared,
        _ if lock_type == ABI.MPI_LOCK_EXCLUSIVE => LockKind::Exclusive,
        _ => fail!(Locktype, "lock_type is {lock_type}; it must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"),
    };
    let kind = (!assertions(call, assert, ABI.MPI_MODE_NOCHECK)?.no_check).then_some(kind);
    at(rank, |rank| win.lock(call, rank, kind).map(|()| note_lock(call, &win, Some(rank), kind)))
}

pub fn MPI_Win_unlock(rank: c_int, win: Ref<Window>) -> Result {
    let call = "MPI_Win_unlock";
    at(rank, |rank| {
        let result = win.completing(call, Some(rank), || win.unlock(call, rank));
        win.tell(|checks| checks.unlock(Some(rank)));
        result
    })
}

pub fn MPI_Win_lock_all(assert: c_int, win: Ref<Window>) -> Result {
    let call = "MPI_Win_lock_all";
    let kind = (!assertions(call, assert, ABI.MPI_MODE_NOCHECK)?.no_check).then_some(LockKind::Shared);
    Ok(win.lock_all(call, kind.is_some()).map(|()| note_lock(call, &win, None, kind))?)
}

pub fn MPI_Win_unlock_all(win: Ref<Window>) -> Result {
    let call = "MPI_Win_unlock_all";
    let result = win.completing(call, None, || win.unlock_all(call));
    win.tell(|checks| checks.unlock(None));
    Ok(result?)
}

#[inline(always)]
fn flush(call: &'static str, win: &Window, rank: Option<u32>, remotely: bool) -> engine::Result<()> {
    let work = || rank.map_or_else(|| win.flush_all(call, remotely), |rank| win.flush(call, rank, remotely));
    let Some(checks) = &win.checks else { return work() };
    let result = win.completing(call, rank, work);
    checks.flush(rank, remotely);
    result
}

#[inline(always)]
pub fn MPI_Win_flush_express(rank: c_int, win: Handle) -> Option<()> {
    Ref::<Window>::existing(win)?.try_flush(rank as u32).then_some(())
}

#[inline]
pub fn MPI_Win_flush(rank: c_int, win: Ref<Window>) -> Result {
    at(rank, |rank| flush("MPI_Win_flush", &win, Some(rank), true))
}

pub fn MPI_Win_flush_local(rank: c_int, win: Ref<Window>) -> Result {
    at(rank, |rank| flush("MPI_Win_flush_local", &win, Some(rank), false))
}

pub fn MPI_Win_flush_all(win: Ref<Window>) -> Result {
    Ok(flush("MPI_Win_flush_all", &win, None, true)?)
}

pub fn MPI_Win_flush_local_all(win: Ref<Window>) -> Result {
    Ok(flush("MPI_Win_flush_local_all", &win, None, false)?)
}

pub fn MPI_Win_sync(win: Ref<Window>) -> Result {
    win.sync();
    win.tell(hazards::Window::sync);
    Ok(())
}
