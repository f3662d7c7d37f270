//! Opening and closing a window's epochs.

use super::Window;
use crate::group::Group;
use crate::prelude::*;
use rma::LockKind;

/// Says whether `assert` has the bit `wanted`, and refuses bits that are no assertion.
fn has(assert: c_int, wanted: c_int) -> Result<bool> {
    let all = ABI.MPI_MODE_NOCHECK
        | ABI.MPI_MODE_NOSTORE
        | ABI.MPI_MODE_NOPUT
        | ABI.MPI_MODE_NOPRECEDE
        | ABI.MPI_MODE_NOSUCCEED;
    if assert & !all != 0 {
        fail!(Assert, "assert is {assert}, which is not made of MPI_MODE_NO* constants");
    }
    Ok(assert & wanted != 0)
}

/// Runs `work` unless the rank is `MPI_PROC_NULL`.
#[inline]
fn at(rank: c_int, work: impl FnOnce(u32) -> engine::Result<()>) -> Result {
    if rank == ABI.MPI_PROC_NULL { Ok(()) } else { Ok(work(rank as u32)?) }
}

pub fn MPI_Win_fence(assert: c_int, win: Ref<Window>) -> Result {
    Ok(win.fence("MPI_Win_fence", !has(assert, ABI.MPI_MODE_NOSUCCEED)?)?)
}

pub fn MPI_Win_post(group: Ref<Group>, assert: c_int, win: Ref<Window>) -> Result {
    has(assert, 0)?;
    Ok(win.post(&group)?)
}

pub fn MPI_Win_start(group: Ref<Group>, assert: c_int, win: Ref<Window>) -> Result {
    has(assert, 0)?;
    Ok(win.start("MPI_Win_start", &group)?)
}

pub fn MPI_Win_complete(win: Ref<Window>) -> Result {
    Ok(win.complete_access("MPI_Win_complete")?)
}

pub fn MPI_Win_wait(win: Ref<Window>) -> Result {
    Ok(win.wait("MPI_Win_wait")?)
}

pub fn MPI_Win_test(win: Ref<Window>, flag: Out) -> Result {
    flag.give(win.test("MPI_Win_test")?)
}

pub fn MPI_Win_lock(lock_type: c_int, rank: c_int, assert: c_int, win: Ref<Window>) -> Result {
    let kind = match lock_type {
        _ if lock_type == ABI.MPI_LOCK_SHARED => LockKind::Shared,
        _ if lock_type == ABI.MPI_LOCK_EXCLUSIVE => LockKind::Exclusive,
        _ => fail!(Locktype, "lock_type is {lock_type}; it must be MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE"),
    };
    let kind = (!has(assert, ABI.MPI_MODE_NOCHECK)?).then_some(kind);
    at(rank, |rank| win.lock("MPI_Win_lock", rank, kind))
}

pub fn MPI_Win_unlock(rank: c_int, win: Ref<Window>) -> Result {
    at(rank, |rank| win.unlock("MPI_Win_unlock", rank))
}

pub fn MPI_Win_lock_all(assert: c_int, win: Ref<Window>) -> Result {
    Ok(win.lock_all("MPI_Win_lock_all", !has(assert, ABI.MPI_MODE_NOCHECK)?)?)
}

pub fn MPI_Win_unlock_all(win: Ref<Window>) -> Result {
    Ok(win.unlock_all("MPI_Win_unlock_all")?)
}

#[inline(always)]
pub fn MPI_Win_flush_express(rank: c_int, win: Handle) -> Option<()> {
    Ref::<Window>::existing(win)?.try_flush(rank as u32).then_some(())
}

#[inline]
pub fn MPI_Win_flush(rank: c_int, win: Ref<Window>) -> Result {
    at(rank, |rank| win.flush("MPI_Win_flush", rank, true))
}

pub fn MPI_Win_flush_local(rank: c_int, win: Ref<Window>) -> Result {
    at(rank, |rank| win.flush("MPI_Win_flush_local", rank, false))
}

pub fn MPI_Win_flush_all(win: Ref<Window>) -> Result {
    Ok(win.flush_all("MPI_Win_flush_all", true)?)
}

pub fn MPI_Win_flush_local_all(win: Ref<Window>) -> Result {
    Ok(win.flush_all("MPI_Win_flush_local_all", false)?)
}

pub fn MPI_Win_sync(win: Ref<Window>) -> Result {
    win.sync();
    Ok(())
}
