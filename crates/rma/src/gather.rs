//! Gathers small operations on memory that is not mapped, so that many share one system call or message.
//!
//! Under a fence or PSCW nobody may look before the epoch ends, so they wait for that. Under a lock, the first
//! after a flush goes at once, and a task, the *courier*, delivers later ones if no flush comes.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::Poll;

use datatype::{Buffer, Category, Operator, Primitive};
use engine::{Outcome, Result};
use os::Span;

use crate::batch::{Batch, Effect};
use crate::bookkeeping::Gathered;
use crate::direct::Copier;
use crate::window::{Home, Part, Reach, Window};
use crate::{Access, Target};

/// Beyond this many bytes in one run, copying them twice costs as much as a system call.
const SMALL: usize = 2 << 10;
/// The kernel looks up each run of a scattered target, so longer ones still gain.
const SMALL_IF_SCATTERED: usize = 16 << 10;
/// The weights at which one batch, or all of a window's, go without waiting.
const FULL: usize = 32 << 10;
const ALL_FULL: usize = 1 << 20;

/// Bits of a window's `burst`: the kinds of operation that have been started since they were last flushed.
const WRITING: u8 = 1;
const FETCHING: u8 = 2;

/// Why batches go now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// Only what fetches must go.
    LocalFlush,
    Flush,
    /// The target has yet to end its exposure epoch, so it can do the work itself.
    Exposure,
}

impl Window {
    /// Says whether the operation, whose target is `memory`, has been added to its batch.
    #[inline]
    pub(crate) fn try_gather(
        &self,
        call: &'static str,
        (access, requested): (Access<'_>, bool),
        (part, target): (&Part, &Target<'_>),
        memory: &Buffer,
    ) -> Result<bool> {
        let (rank, len, is_locked) = (target.rank, memory.len(), self.is_locked(part));
        let primitive = target.datatype.primitive().unwrap_or(Primitive::Byte);
        let (operator, primitive) = match access {
            Access::Put(_) => (Operator::Replace, Primitive::Byte),
            Access::Get(_) => (Operator::NoOp, Primitive::Byte),
            Access::Accumulate { operator, .. } => (operator, primitive),
            Access::CompareAndSwap { .. } => return Ok(false),
        };
        let result = match access.result().map(Buffer::contiguous) {
            Some(Some(start)) if !requested => Some(Span { address: start as usize, len }),
            Some(_) => return Ok(false),
            None => None,
        };
        // A run of a pair may be only one of its members.
        let is_small = match memory.contiguous() {
            Some(_) => len <= SMALL,
            None => len <= SMALL_IF_SCATTERED && primitive.category() != Category::Pair,
        };
        if !self.gathers || !is_small || access.data().is_some_and(|data| data.len() < len) {
            return Ok(false);
        }
        if is_locked {
            let (kind, burst) = (if result.is_some() { FETCHING } else { WRITING }, self.burst.load(Relaxed));
            if burst & kind == 0 || part.reach == Reach::Requests {
                self.burst.store(burst | kind, Relaxed);
                return Ok(false);
            }
        }
        self.check_present(part, rank)?;

        let effect = Effect { operator, primitive, fetches: result.is_some() };
        let data = access.data().unwrap_or(memory);
        let mut gathered = self.home.gathered.lock().unwrap();
        let pid = if let Reach::Process(pid) = part.reach { Some(pid) } else { None };
        let weight = gathered.add(rank, pid, |batch| {
            match memory.contiguous() {
                Some(start) => batch.push(effect, Span { address: start as usize, len }, data, 0),
                None => push_runs(batch, effect, memory, data),
            }
            result.into_iter().for_each(|result| batch.push_result(result));
            batch.has_atomics |= access.is_atomic();
        });
        self.home.has_gathered.store(true, Relaxed);
        let is_all_full = gathered.weight >= ALL_FULL;
        drop(gathered);
        if weight >= FULL || is_all_full {
            let ranks = if is_all_full { 0..self.comm().size() } else { rank..rank + 1 };
            self.dispatch(call, ranks, if is_locked { Occasion::Flush } else { Occasion::Exposure })?;
        }
        if is_locked && !self.home.has_courier.load(Acquire) {
            self.send_courier();
        }
        Ok(true)
    }

    /// After a flush, the next operation is likely to be the only one before another.
    #[inline]
    pub(crate) fn end_burst(&self, remotely: bool) {
        self.burst.store(if remotely { 0 } else { self.burst.load(Relaxed) & WRITING }, Relaxed);
    }

    /// Sends off what has been gathered for some ranks.
    #[inline]
    pub(crate) fn dispatch(&self, call: &'static str, ranks: Range<u32>, occasion: Occasion) -> Result<()> {
        if self.home.has_gathered.load(Acquire) {
            self.dispatch_gathered(call, ranks, occasion)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn dispatch_gathered(&self, call: &'static str, ranks: Range<u32>, occasion: Occasion) -> Result<()> {
        // The lock is kept, so that another thread's flush cannot return before this one.
        let mut gathered = self.home.gathered.lock().unwrap();
        let is_due = |batch: &Batch| occasion != Occasion::LocalFlush || !batch.results.is_empty();
        gathered.drain(ranks.clone(), is_due, |rank, pid, batch, copier| match pid {
            None => self.send_batch(call, rank, batch),
            Some(_)
                if occasion == Occasion::Exposure
                    && batch.results.is_empty()
                    && self.home.deposit(rank, batch)? =>
            {
                Ok(())
            }
            Some(pid) => self.home.deliver(rank, pid, batch, copier),
        });
        let result = gathered.take_failure(ranks);
        self.home.has_gathered.store(!gathered.is_empty(), Release);
        result
    }

    /// Its one turn comes when this rank next makes progress, or from the helper thread.
    #[cold]
    fn send_courier(&self) {
        if self.home.has_courier.swap(true, AcqRel) {
            return;
        }
        let (home, mut is_first) = (self.home.clone(), true);
        let courier = self.comm().start_task(std::future::poll_fn(move |context| {
            if std::mem::take(&mut is_first) {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            let gathered: &mut Gathered = &mut home.gathered.lock().unwrap();
            home.has_courier.store(false, Release);
            gathered.drain(
                0..home.comm.size(),
                |_| true,
                |rank, pid, batch, copier| {
                    home.deliver(rank, pid.expect("a courier is sent only on one host"), batch, copier)
                },
            );
            Poll::Ready(Outcome::EMPTY)
        }));
        let last = self.courier.lock().unwrap().replace(courier);
        last.into_iter().for_each(|last| self.comm().engine().detach(last));
    }

    pub(crate) fn await_courier(&self, call: &'static str) {
        let courier = self.courier.lock().unwrap().take();
        courier.map(|courier| self.comm().engine().wait_owned(call, courier));
    }
}

#[inline(never)]
fn push_runs(batch: &mut Batch, effect: Effect, memory: &Buffer, data: &Buffer) {
    memory.runs(0, memory.len()).fold(0, |offset, run| {
        batch.push(effect, run, data, offset);
        offset + run.len
    });
}

impl Home {
    /// Does a batch by single copy.
    fn deliver(&self, rank: u32, pid: u32, batch: &Batch, copier: &mut Copier) -> Result<()> {
        self.empty_inbox_of(rank, pid)?;
        // SAFETY: the targets have been found to lie in the window, and the results are lent until a flush.
        let copy =
            || unsafe { copier.apply(&batch.records, pid).map(|fetched| batch.store_results(fetched)) };
        let work = || self.visit(rank, copy);
        if batch.has_atomics { self.control(rank).atomically(|| self.check_alive(), work) } else { work() }
    }
}
