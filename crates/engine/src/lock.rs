//! A lock that costs no atomic operation until a second thread wants it.
//!
//! An atomic operation waits for earlier stores, so an ordinary lock would stall each send until
//! the one before had crossed to the other core. Here the first thread enters with plain stores;
//! a second one ends that for good, and pays for the fence that the first one left out.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

const NO_OWNER: usize = 0;

pub struct BiasedLock<T> {
    /// The thread that may enter without the mutex. It only ever changes to `NO_OWNER`.
    owner: AtomicUsize,
    /// Written by the owner alone.
    owner_inside: AtomicBool,
    mutex: Mutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: at most one guard exists at a time. The lock is not re-entrant: the engine never runs
// a caller's code, a waker or a task while it holds a guard.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    mutex: ManuallyDrop<Option<MutexGuard<'a, ()>>>,
}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        let owner = if os::thread::enable_fence_all() { os::thread::id() } else { NO_OWNER };
        Self { owner: owner.into(), owner_inside: false.into(), mutex: Mutex::new(()), value: value.into() }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        match self.try_biased() {
            Some(guard) => guard,
            None => Guard { lock: self, mutex: ManuallyDrop::new(Some(self.lock_mutex())) },
        }
    }

    /// Enters if this thread is still the only one.
    #[inline(always)]
    pub fn try_biased(&self) -> Option<Guard<'_, T>> {
        let me = os::thread::id();
        if self.owner.load(Ordering::Relaxed) != me {
            return None;
        }
        debug_assert!(!self.owner_inside.load(Ordering::Relaxed), "the engine was re-entered");
        self.owner_inside.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        if self.owner.load(Ordering::Relaxed) != me {
            self.owner_inside.store(false, Ordering::Release);
            return None;
        }
        Some(Guard { lock: self, mutex: ManuallyDrop::new(None) })
    }

    /// Whether more than one thread has used the lock.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.owner.load(Ordering::Relaxed) == NO_OWNER
    }

    #[inline(never)]
    fn lock_mutex(&self) -> MutexGuard<'_, ()> {
        let mutex = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        if !self.is_shared() {
            self.owner.store(NO_OWNER, Ordering::SeqCst);
            assert!(os::thread::fence_all(), "the kernel refused a membarrier that it had offered");
            while self.owner_inside.load(Ordering::Acquire) {
                std::thread::yield_now();
            }
        }
        mutex
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.mutex.take() {
            None => self.lock.owner_inside.store(false, Ordering::Release),
            Some(mutex) => unlock(mutex),
        }
    }
}

/// Out of line, so that the owner's way out stays small enough to be inlined.
#[inline(never)]
fn unlock(mutex: MutexGuard<'_, ()>) {
    drop(mutex);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_increment_is_lost_while_the_bias_ends() {
        for _ in 0..200 {
            let lock = BiasedLock::new(0u64);
            let add = || (0..2000).for_each(|_| *lock.lock() += 1);
            std::thread::scope(|scope| {
                scope.spawn(add);
                scope.spawn(add);
                add();
            });
            assert_eq!(*lock.lock(), 6000);
        }
    }
}
