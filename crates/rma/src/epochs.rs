//! Synchronisation: fences, post-start-complete-wait, locks and flushes.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use datatype::Buffer;
use engine::{Class, Error, Group, RequestId, Result};

use crate::LockKind;
use crate::gather::Occasion;
use crate::request::{self, COMPLETED, Kind, POSTED};
use crate::window::{Part, Reach, Window};

/// Bits of a part's epoch: the `LockKind` that is held, then these.
const HELD: u8 = 3;
const LOCKED: u8 = 4;
/// A shared lock that is asked for with the first operation.
const PROMISED: u8 = 8;
const STARTED: u8 = 16;
/// Bits of the window's epoch. A fence's begins only with its first operation.
const FENCED: u8 = 32;
const LOCKED_ALL: u8 = 64;

/// A rank that polls a window must not keep others from its messages, or from its core.
const FLUSHES_PER_POLL: u32 = 64;

#[cold]
fn out_of_order(text: impl Into<String>) -> Error {
    Error::new(Class::RmaSync, text)
}

#[cold]
fn not_locked(rank: u32) -> Error {
    out_of_order(format!("rank {rank} is not locked"))
}

impl Window {
    #[inline(always)]
    pub(crate) fn is_open(&self, part: &Part) -> bool {
        part.epoch.load(Relaxed) | self.epoch.load(Relaxed) != 0
    }

    #[inline(always)]
    pub(crate) fn is_locked(&self, part: &Part) -> bool {
        part.epoch.load(Relaxed) & LOCKED != 0
    }

    #[inline]
    pub(crate) fn check_epoch(&self, part: &Part, rank: u32) -> Result<()> {
        if self.is_open(part) { Ok(()) } else { self.open_fenced_epoch(rank) }
    }

    #[cold]
    fn open_fenced_epoch(&self, rank: u32) -> Result<()> {
        self.check_fenced(rank).map(|()| self.epoch.store(FENCED, Relaxed))
    }

    fn check_fenced(&self, rank: u32) -> Result<()> {
        self.is_fenced.load(Relaxed).then_some(()).ok_or_else(|| {
            out_of_order(format!(
                "no epoch is open to rank {rank}; call MPI_Win_lock, MPI_Win_fence or MPI_Win_start first"
            ))
        })
    }

    /// The error of an access with a wrong argument, which opens no epoch. The lack of one is named first.
    #[cold]
    pub(crate) fn refusal(&self, part: &Part, rank: u32, error: engine::Error) -> engine::Error {
        self.check_fenced(rank).err().filter(|_| !self.is_open(part)).unwrap_or(error)
    }

    fn check_no_fenced_epoch(&self) -> Result<()> {
        if self.epoch.load(Relaxed) & FENCED == 0 {
            return Ok(());
        }
        Err(out_of_order(
            "operations since the last MPI_Win_fence are pending; complete them with another fence",
        ))
    }

    /// Fails unless every operation has been synchronised, and every epoch closed.
    pub fn check_idle(&self) -> Result<()> {
        self.check_no_epoch().and(self.check_no_fenced_epoch())
    }

    fn is_passive(&self) -> bool {
        self.locks.load(Relaxed) != 0 || self.epoch.load(Relaxed) & LOCKED_ALL != 0
    }

    /// Says whether an exposure epoch is open.
    fn check_no_access_epoch(&self) -> Result<bool> {
        let active = self.active.lock().unwrap();
        match active.targets {
            Some(_) => Err(out_of_order("MPI_Win_start has not been followed by MPI_Win_complete")),
            None if self.is_passive() => Err(out_of_order("a lock is still held; unlock it first")),
            None => Ok(active.origins.is_some()),
        }
    }

    /// Fails if an epoch is open that no fence ends.
    pub fn check_no_epoch(&self) -> Result<()> {
        let exposed = self.check_no_access_epoch()?;
        if exposed { Err(out_of_order("MPI_Win_post has not been followed by MPI_Win_wait")) } else { Ok(()) }
    }

    /// Orders this process's loads and stores, and serves the requests that have come.
    pub fn sync(&self) {
        fence(SeqCst);
        self.comm().progress_while_polling();
    }

    /// Completes the operations on some of the window's ranks, in any epoch.
    #[inline]
    pub fn flush_ranks(&self, call: &'static str, ranks: std::ops::Range<u32>, remotely: bool) -> Result<()> {
        self.end_burst(remotely);
        let sent =
            self.dispatch(call, ranks.clone(), if remotely { Occasion::Flush } else { Occasion::LocalFlush });
        if self.unfenced.load(Relaxed) {
            // With threads, another's stores may be the ones that were noted.
            self.unfenced.store(self.comm().engine().allows_threads(), Relaxed);
            fence(SeqCst);
        }
        if self.home.by_requests {
            self.comm().engine().progress();
            return sent.and(self.complete(call, ranks, remotely));
        }
        let flushes = self.next_tag.load(Relaxed).wrapping_add(1);
        self.next_tag.store(flushes, Relaxed);
        if flushes.is_multiple_of(FLUSHES_PER_POLL) {
            self.comm().progress_while_polling();
        }
        sent
    }

    /// Ends an access epoch whose targets have yet to end their exposure.
    fn flush_to_exposed(&self, call: &'static str) -> Result<()> {
        self.dispatch(call, 0..self.comm().size(), Occasion::Exposure).and(self.flush_every(call, true))
    }

    /// Completes what the origins have done to this rank.
    fn end_exposure(&self) -> Result<()> {
        let emptied = self.home.empty_own_inbox();
        self.define_own_part();
        emptied
    }

    pub(crate) fn flush_every(&self, call: &'static str, remotely: bool) -> Result<()> {
        self.flush_ranks(call, 0..self.comm().size(), remotely)
    }

    /// Completes the operations on one rank, at the origin or, with `remotely`, at the target too.
    #[inline]
    pub fn flush(&self, call: &'static str, rank: u32, remotely: bool) -> Result<()> {
        if !self.is_locked(self.part(rank)?) {
            return Err(not_locked(rank));
        }
        self.flush_ranks(call, rank..rank + 1, remotely)
    }

    /// A quick try at `flush`, for when it has nothing to wait for or to order.
    #[inline(always)]
    pub fn try_flush(&self, rank: u32) -> bool {
        let is_locked = self.parts.get(rank as usize).is_some_and(|part| self.is_locked(part));
        let is_plain = !(self.is_watched || self.home.by_requests || self.gathers);
        let flushes = self.next_tag.load(Relaxed).wrapping_add(1);
        let is_due = self.unfenced.load(Relaxed) || flushes.is_multiple_of(FLUSHES_PER_POLL);
        (is_locked && is_plain && !is_due).then(|| self.next_tag.store(flushes, Relaxed)).is_some()
    }

    pub fn flush_all(&self, call: &'static str, remotely: bool) -> Result<()> {
        if self.is_passive() {
            self.flush_every(call, remotely)
        } else {
            Err(out_of_order("no rank is locked"))
        }
    }

    /// Ends an epoch on all ranks and, if `more` follows, starts the next.
    pub fn fence(&self, call: &'static str, more: bool) -> Result<()> {
        self.check_no_epoch()?;
        let flushed = self.flush_to_exposed(call);
        self.epoch.store(0, Relaxed);
        self.is_fenced.store(more, Relaxed);
        self.meet(call).and(self.end_exposure()).and(flushed)
    }

    pub fn ranks_of(&self, group: &Group) -> Result<Vec<u32>> {
        let ranks: Option<_> = group.peers().map(|peer| self.comm().group().rank_of(peer)).collect();
        ranks.ok_or_else(|| Error::new(Class::Group, "group has a process that is not in the window"))
    }

    pub(crate) fn signal(&self, ranks: &[u32], tag: u32) -> Result<()> {
        ranks.iter().try_for_each(|&rank| request::post(self.comm(), &Buffer::empty(), (), rank, tag))
    }

    pub(crate) fn listen(&self, ranks: &[u32], tag: u32) -> Result<Vec<RequestId>> {
        ranks.iter().map(|&rank| self.comm().irecv(&Buffer::empty(), rank, tag)).collect()
    }

    pub(crate) fn await_signals(&self, call: &'static str, receives: Vec<RequestId>) -> Result<()> {
        let wait = |result: Result<()>, id| {
            result.and(self.comm().engine().wait_owned(call, id).into_result().map(drop))
        };
        receives.into_iter().fold(Ok(()), wait)
    }

    pub fn post(&self, origins: &Group) -> Result<()> {
        let (ranks, mut active) = (self.ranks_of(origins)?, self.active.lock().unwrap());
        if active.origins.is_some() {
            return Err(out_of_order("MPI_Win_post was called before, and MPI_Win_wait has not followed"));
        }
        active.origins = Some(self.listen(&ranks, COMPLETED)?);
        self.signal(&ranks, POSTED)
    }

    /// Waits until every target has posted.
    pub fn start(&self, call: &'static str, targets: &Group) -> Result<()> {
        let ranks = self.ranks_of(targets)?;
        self.check_no_access_epoch().and(self.check_no_fenced_epoch())?;
        self.await_signals(call, self.listen(&ranks, POSTED)?)?;
        self.is_fenced.store(false, Relaxed);
        ranks.iter().for_each(|&rank| self.parts[rank as usize].epoch.store(STARTED, Relaxed));
        self.active.lock().unwrap().targets = Some(ranks);
        Ok(())
    }

    pub fn complete_access(&self, call: &'static str) -> Result<()> {
        let targets = self.active.lock().unwrap().targets.take();
        let ranks = targets.ok_or_else(|| out_of_order("MPI_Win_start has not been called"))?;
        let flushed = self.flush_to_exposed(call);
        ranks.iter().for_each(|&rank| self.parts[rank as usize].epoch.store(0, Relaxed));
        self.signal(&ranks, COMPLETED).and(flushed)
    }

    pub fn wait(&self, call: &'static str) -> Result<()> {
        let origins = self.active.lock().unwrap().origins.take();
        let origins = origins.ok_or_else(|| out_of_order("MPI_Win_post has not been called"))?;
        self.await_signals(call, origins).and(self.end_exposure())
    }

    /// As `wait` if that would not block.
    pub fn test(&self, call: &'static str) -> Result<bool> {
        let origins = self.active.lock().unwrap().origins.clone();
        let done = origins.is_none_or(|origins| self.comm().engine().test_all(&&origins[..]));
        if done { self.wait(call).map(|()| true) } else { Ok(false) }
    }

    fn acquire(&self, call: &'static str, rank: u32, kind: LockKind) -> Result<u8> {
        if self.parts[rank as usize].reach == Reach::Requests {
            let request = if kind == LockKind::Shared { Kind::LockShared } else { Kind::LockExclusive };
            self.hear(call, self.ask(rank, request)?)?;
        } else {
            // A rank that polls its own window must serve the others while it holds no lock, or
            // one that wants an exclusive lock would never get it.
            self.flush_ranks(call, rank..rank + 1, false)?;
            self.home.await_condition(call, move |home| home.control(rank).try_lock(kind))?;
        }
        Ok(LOCKED | kind as u8)
    }

    pub(crate) fn take_promised_lock(&self, call: &'static str, rank: u32) -> Result<()> {
        let part = &self.parts[rank as usize];
        if part.epoch.load(Relaxed) & PROMISED != 0 {
            let _alone = part.outstanding.lock().unwrap();
            if part.epoch.load(Relaxed) & PROMISED != 0 {
                part.epoch.store(self.acquire(call, rank, LockKind::Shared)?, Relaxed);
            }
        }
        Ok(())
    }

    fn release(&self, call: &'static str, rank: u32) -> Result<()> {
        let part = &self.parts[rank as usize];
        let kind = match part.epoch.swap(0, Relaxed) & HELD {
            0 => return Ok(()),
            held if held == LockKind::Shared as u8 => LockKind::Shared,
            _ => LockKind::Exclusive,
        };
        if part.reach == Reach::Requests {
            return self.hear(call, self.ask(rank, Kind::Unlock)?);
        }
        self.home.control(rank).unlock(kind);
        self.tell_own_server(Kind::Retry);
        Ok(())
    }

    /// With no `kind`, the user promises that no other lock conflicts, and none is taken.
    pub fn lock(&self, call: &'static str, rank: u32, kind: Option<LockKind>) -> Result<()> {
        let part = self.part(rank)?;
        if part.epoch.load(Relaxed) != 0 || self.active.lock().unwrap().targets.is_some() {
            return Err(out_of_order(format!(
                "an epoch to rank {rank}, or one from MPI_Win_start, is open already"
            )));
        }
        self.check_no_fenced_epoch()?;
        if !self.home.by_requests && self.home.control(rank).is_withdrawn() {
            return Err(self.home.gone(rank));
        }
        part.epoch.store(kind.map_or(Ok(LOCKED), |kind| self.acquire(call, rank, kind))?, Relaxed);
        self.locks.fetch_add(1, Relaxed);
        self.is_fenced.store(false, Relaxed);
        Ok(())
    }

    pub fn unlock(&self, call: &'static str, rank: u32) -> Result<()> {
        if self.part(rank)?.epoch.load(Relaxed) & LOCKED == 0 || self.epoch.load(Relaxed) & LOCKED_ALL != 0 {
            return Err(out_of_order(format!("rank {rank} was not locked with MPI_Win_lock")));
        }
        let flushed = self.flush_ranks(call, rank..rank + 1, true);
        self.locks.fetch_sub(1, Relaxed);
        flushed.and(self.release(call, rank))
    }

    pub fn lock_all(&self, call: &'static str, checked: bool) -> Result<()> {
        self.check_no_access_epoch().and(self.check_no_fenced_epoch())?;
        self.is_fenced.store(false, Relaxed);
        self.epoch.store(LOCKED_ALL, Relaxed);
        (0..).zip(&self.parts).try_for_each(|(rank, part)| {
            let epoch = match part.reach {
                _ if !checked => LOCKED,
                Reach::Requests => LOCKED | PROMISED,
                _ => self.acquire(call, rank, LockKind::Shared)?,
            };
            part.epoch.store(epoch, Relaxed);
            Ok(())
        })
    }

    pub fn unlock_all(&self, call: &'static str) -> Result<()> {
        if self.epoch.load(Relaxed) & LOCKED_ALL == 0 {
            return Err(out_of_order("MPI_Win_lock_all has not been called"));
        }
        self.release_all(call)
    }

    fn release_all(&self, call: &'static str) -> Result<()> {
        let flushed = self.flush_every(call, true);
        self.epoch.store(0, Relaxed);
        self.is_fenced.store(false, Relaxed);
        self.locks.store(0, Relaxed);
        // A rank that has left holds nothing up, so failing to unlock it is no fault.
        (0..self.comm().size()).for_each(|rank| drop(self.release(call, rank)));
        flushed
    }

    /// For a rank that leaves, whatever epoch it is in.
    pub(crate) fn release_everything(&self, call: &'static str) {
        let _ = self.release_all(call);
    }
}
