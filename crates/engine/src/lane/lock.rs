//! A lock that costs no atomic operation while one thread has it to itself.
//!
//! An atomic operation waits for earlier stores, so an ordinary lock would stall each send until
//! the one before had crossed to the other core. Here the thread that has the *bias* enters with plain
//! stores. Another thread ends that, and pays for the fence that the first one left out. The bias then
//! goes to whichever thread next does a long run of operations alone.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use crate::sync::{AtomicBool, AtomicPtr, AtomicU32, Mutex, MutexGuard, compiler_fence, thread};

/// So many operations in a row earn the bias.
const RUN: u32 = 64;
/// No more threads than this are ever given it.
const THREAD_LIMIT: usize = 1024;
/// A thread with the bias that starts operations this fast keeps it for a turn, and two such threads alternate.
const STREAMING: Duration = Duration::from_nanos(250);
const TURN: Duration = Duration::from_micros(250);
/// A thread that has just been given the bias is judged over so long.
const WARMING: Duration = Duration::from_micros(16);

thread_local!(static IS_GUEST: Cell<bool> = const { Cell::new(false) });

/// From now on, all that this thread does counts as [`Purpose::Visit`].
pub fn become_guest() {
    IS_GUEST.set(true);
}

pub fn is_guest() -> bool {
    IS_GUEST.get()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only these earn the bias, or a thread that only waits would make each call of the others pay for a fence.
    Operation,
    Other,
    /// It leaves no mark, so the thread that had the bias gets it back at once.
    Visit,
}

/// One thread's flags. They are never another's, since it may write them long after its bias has ended.
#[repr(align(128))]
struct Flags {
    thread: usize,
    has_bias: AtomicBool,
    is_inside: AtomicBool,
}

/// What the mutex guards, beside the value.
struct Record {
    threads: Vec<Arc<Flags>>,
    may_bias: bool,
    /// The thread that took the mutex last, and its operations since another did.
    runner: usize,
    run: u32,
}

pub struct BiasedLock<T> {
    /// Of the thread that had the bias last. It changes only under the mutex.
    owner: AtomicPtr<Flags>,
    operations: AtomicU32,
    is_shared: AtomicBool,
    mutex: Mutex<Record>,
    /// Kept here by the thread that holds the mutex, so that a guard fits two registers.
    held: UnsafeCell<Option<MutexGuard<'static, Record>>>,
    value: UnsafeCell<T>,
}

// SAFETY: at most one guard exists at a time. A thread that locks twice panics or waits for ever.
unsafe impl<T: Send> Sync for BiasedLock<T> {}
// SAFETY: `held` is empty unless a guard borrows the lock.
unsafe impl<T: Send> Send for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// `None` if it holds the mutex.
    bias: Option<&'a Flags>,
    _on_this_thread: PhantomData<MutexGuard<'a, T>>,
}

impl Record {
    fn flags_of(&mut self, thread: usize) -> Option<*mut Flags> {
        let place =
            self.threads.iter().position(|flags| flags.thread == thread).unwrap_or(self.threads.len());
        if place == self.threads.len() && place < THREAD_LIMIT {
            self.threads.push(Arc::new(Flags { thread, has_bias: false.into(), is_inside: false.into() }));
        }
        self.threads.get(place).map(|flags| Arc::as_ptr(flags).cast_mut())
    }
}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        let mut record =
            Record { threads: Vec::new(), may_bias: os::thread::enable_fence_all(), runner: 0, run: 0 };
        let owner = record.flags_of(0).expect("there is room for one").into();
        let (operations, is_shared, held) = Default::default();
        Self { owner, operations, is_shared, mutex: Mutex::new(record), held, value: value.into() }
    }

    #[inline(always)]
    pub fn lock(&self, purpose: Purpose) -> Guard<'_, T> {
        let bias = self.try_biased().or_else(|| self.lock_slowly(purpose));
        if purpose == Purpose::Operation {
            self.operations.store(self.operations().wrapping_add(1), Ordering::Relaxed);
        }
        Guard { lock: self, bias, _on_this_thread: PhantomData }
    }

    fn owner(&self) -> &Flags {
        // SAFETY: the record keeps all flags for as long as the lock lives.
        unsafe { &*self.owner.load(Ordering::Acquire) }
    }

    #[inline(always)]
    fn try_biased(&self) -> Option<&Flags> {
        let owner = self.owner();
        if owner.thread != os::thread::id() || owner.is_inside.load(Ordering::Relaxed) {
            return None;
        }
        owner.is_inside.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        if !owner.has_bias.load(Ordering::Relaxed) {
            owner.is_inside.store(false, Ordering::Release);
            return None;
        }
        Some(owner)
    }

    /// Whether more than one of the program's threads has used the lock.
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    pub fn operations(&self) -> u32 {
        self.operations.load(Ordering::Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn lock_slowly(&self, purpose: Purpose) -> Option<&Flags> {
        let (me, is_visit) = (os::thread::id(), purpose == Purpose::Visit || is_guest());
        let (mut record, is_own_turn) = self.take_turn(is_visit);
        if self.owner().has_bias.load(Ordering::Relaxed) {
            self.end_bias();
        }
        if is_visit {
            return self.hold(record);
        }
        if record.runner != me {
            os::idle::note_caller();
            self.is_shared.store(std::mem::replace(&mut record.runner, me) != 0, Ordering::Relaxed);
            record.run = 0;
        }
        record.run =
            if is_own_turn { RUN } else { RUN.min(record.run + u32::from(purpose == Purpose::Operation)) };
        let has_earned = record.may_bias && (record.run == RUN || !self.is_shared());
        let Some(flags) = has_earned.then(|| record.flags_of(me)).flatten() else {
            return self.hold(record);
        };
        self.owner.store(flags, Ordering::Release);
        self.owner().is_inside.store(true, Ordering::Relaxed);
        self.owner().has_bias.store(true, Ordering::Relaxed);
        Some(self.owner())
    }

    fn hold(&self, record: MutexGuard<'_, Record>) -> Option<&Flags> {
        // SAFETY: only the mutex's holder touches the cell, and the guard that is about to be made empties it.
        unsafe {
            *self.held.get() = Some(std::mem::transmute::<MutexGuard<'_, _>, MutexGuard<'static, _>>(record))
        };
        None
    }

    #[cold]
    #[inline(never)]
    fn unlock(&self) {
        // SAFETY: the caller holds the mutex until the value that is taken here is dropped.
        drop(unsafe { (*self.held.get()).take() });
    }

    /// Takes the mutex, and says whether that was after waiting a whole turn.
    fn take_turn(&self, is_visit: bool) -> (MutexGuard<'_, Record>, bool) {
        let lock = || self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        let (owner, is_own_turn) = (self.owner(), !is_visit && self.await_turn(4 * STREAMING));
        let had_bias = owner.has_bias.load(Ordering::Relaxed);
        let record = lock();
        let is_new =
            self.owner().has_bias.load(Ordering::Relaxed) && !(had_bias && std::ptr::eq(owner, self.owner()));
        if is_visit || is_own_turn || !is_new {
            return (record, is_own_turn);
        }
        // The bias was given while this thread queued, and its owner's cache is still cold. If it were ended now,
        // two streams would do little else than end each other's.
        drop(record);
        let is_own_turn = self.await_turn(WARMING);
        (lock(), is_own_turn)
    }

    /// Waits while the owner streams operations, and says whether that lasted a whole turn. Most of that is
    /// slept, since the two threads may be on one physical core.
    fn await_turn(&self, mut pause: Duration) -> bool {
        let (mut waited, first) = (Duration::ZERO, self.operations());
        while self.owner().has_bias.load(Ordering::Relaxed) {
            if waited >= TURN / 10 {
                std::thread::sleep(TURN - waited);
                return true;
            }
            let start = Instant::now();
            while start.elapsed() < pause {
                std::hint::spin_loop();
            }
            (waited, pause) = (waited + pause, 2 * pause);
            if STREAMING * self.operations().wrapping_sub(first) < waited {
                return false;
            }
        }
        false
    }

    #[cold]
    fn end_bias(&self) {
        let owner = self.owner();
        assert!(owner.thread != os::thread::id(), "the engine was re-entered");
        owner.has_bias.store(false, Ordering::SeqCst);
        assert!(os::thread::fence_all(), "the kernel refused a membarrier that it had offered");
        while owner.is_inside.load(Ordering::Acquire) {
            thread::yield_now();
        }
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
        match self.bias {
            Some(flags) => flags.is_inside.store(false, Ordering::Release),
            None => self.lock.unlock(),
        }
    }
}

impl<T> Guard<'_, T> {
    /// Whether no other thread has wanted the lock lately.
    pub fn is_biased(&self) -> bool {
        self.bias.is_some()
    }
}
