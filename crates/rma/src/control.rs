//! The words that guard one rank's part of a window. On one host they are in shared memory.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LockKind {
    Shared = 1,
    Exclusive = 2,
}

const EXCLUSIVE: u32 = 1 << 31;

/// All zeros is a free one.
#[repr(C, align(128))]
pub(crate) struct Control {
    /// The number of shared holders of the window's lock, or `EXCLUSIVE`.
    holders: AtomicU32,
    /// Held during each accumulate, whatever its size, which makes them atomic to each other.
    accumulating: AtomicBool,
    /// Origins that are reaching into the rank's private memory.
    visitors: AtomicU32,
    withdrawn: AtomicBool,
    /// The bytes in the rank's inbox. It changes only within `atomically`.
    pub deposited: AtomicUsize,
    /// Where a dynamic window's regions are listed, and how often one has been detached. They change, and
    /// the list is read, only within `atomically`.
    pub directory: [AtomicUsize; 2],
    pub detachments: AtomicU64,
}

impl Control {
    pub fn try_lock(&self, kind: LockKind) -> bool {
        let take = |holders| match kind {
            LockKind::Shared => (holders != EXCLUSIVE).then(|| holders + 1),
            LockKind::Exclusive => (holders == 0).then_some(EXCLUSIVE),
        };
        self.holders.fetch_update(Ordering::AcqRel, Ordering::Acquire, take).is_ok()
    }

    pub fn unlock(&self, kind: LockKind) {
        self.holders.fetch_sub(if kind == LockKind::Shared { 1 } else { EXCLUSIVE }, Ordering::SeqCst);
    }

    /// Runs `work` as one atomic step. `stalled` is asked now and then whether to go on waiting.
    #[inline]
    pub fn atomically<T, E>(
        &self,
        stalled: impl Fn() -> Result<(), E>,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        while self.accumulating.swap(true, Ordering::Acquire) {
            if (0..200).all(|_| self.accumulating.load(Ordering::Relaxed)) {
                std::thread::yield_now();
                stalled()?;
            }
        }
        let result = work();
        self.accumulating.store(false, Ordering::Release);
        result
    }

    /// As `atomically`, unless that would wait or the rank has withdrawn.
    #[inline(always)]
    pub fn try_atomically<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if self.is_withdrawn() || self.accumulating.swap(true, Ordering::Acquire) {
            return None;
        }
        let result = work();
        self.accumulating.store(false, Ordering::Release);
        Some(result)
    }

    /// Runs `work` on the rank's private memory, unless the rank has taken that back.
    pub fn visit<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.visitors.fetch_add(1, Ordering::SeqCst);
        let result = (!self.withdrawn.load(Ordering::SeqCst)).then(work);
        self.visitors.fetch_sub(1, Ordering::Release);
        result
    }

    /// Turns visitors away, and says whether the last has gone.
    pub fn withdraw(&self) -> bool {
        self.withdrawn.store(true, Ordering::SeqCst);
        self.visitors.load(Ordering::SeqCst) == 0
    }

    #[inline]
    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::Relaxed)
    }
}
