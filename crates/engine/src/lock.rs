//! A lock that costs no atomic operation while one thread has it to itself.
//!
//! An atomic operation waits for earlier stores, so an ordinary lock would stall each send until
//! the one before had crossed to the other core. Here the thread that has the *bias* enters with plain
//! stores. Another thread ends that, and pays for the fence that the first one left out. The bias then
//! goes to whichever thread next does a long run of operations alone.

use std::cell::UnsafeCell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering, compiler_fence};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How many operations in a row earn the bias. It doubles whenever a bias ends before it has paid.
const RUNS: RangeInclusive<u32> = 16..=1024;
const PAYING_TIME: Duration = Duration::from_micros(200);
/// No more threads than this are ever given the bias.
const SEAT_LIMIT: usize = 1024;

/// One thread's flags. They are never another's, since it may write them long after its bias has ended.
struct Seat {
    thread: usize,
    has_bias: AtomicBool,
    is_inside: AtomicBool,
}

/// What the mutex guards, beside the value.
struct Record {
    seats: Vec<Arc<Seat>>,
    /// The thread that took the mutex last, and its operations since another did.
    runner: usize,
    run: u32,
    run_needed: u32,
    biased_at: Instant,
}

pub struct BiasedLock<T> {
    /// The seat that had the bias last. It changes only under the mutex.
    seat: AtomicPtr<Seat>,
    is_shared: AtomicBool,
    mutex: Mutex<Record>,
    value: UnsafeCell<T>,
}

// SAFETY: at most one guard exists at a time. The lock is not re-entrant: the engine never runs
// a caller's code, a waker or a task while it holds a guard.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    hold: ManuallyDrop<Hold<'a>>,
}

enum Hold<'a> {
    Bias(&'a Seat),
    Mutex(MutexGuard<'a, Record>),
}

impl Record {
    /// The calling thread's seat.
    fn own_seat(&mut self) -> Option<&Seat> {
        let thread = os::thread::id();
        let place = self.seats.iter().position(|seat| seat.thread == thread).unwrap_or(self.seats.len());
        if place == self.seats.len() && place < SEAT_LIMIT {
            self.seats.push(Arc::new(Seat { thread, has_bias: false.into(), is_inside: false.into() }));
        }
        self.seats.get(place).map(Arc::as_ref)
    }
}

impl<T> BiasedLock<T> {
    pub fn new(value: T) -> Self {
        os::idle::note_caller();
        let may_bias = os::thread::enable_fence_all();
        let run_needed = if may_bias { *RUNS.start() } else { u32::MAX };
        let mut record =
            Record { seats: Vec::new(), runner: 0, run: 0, run_needed, biased_at: Instant::now() };
        let seat = record.own_seat().expect("the first seat is free");
        seat.has_bias.store(may_bias, Ordering::Relaxed);
        let seat = AtomicPtr::new(std::ptr::from_ref(seat).cast_mut());
        Self { seat, is_shared: (!may_bias).into(), mutex: Mutex::new(record), value: value.into() }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        match self.try_biased() {
            Some(guard) => guard,
            None => Guard { lock: self, hold: ManuallyDrop::new(Hold::Mutex(self.lock_mutex())) },
        }
    }

    #[inline(always)]
    fn seat(&self) -> &Seat {
        // SAFETY: the record keeps every seat for as long as the lock lives.
        unsafe { &*self.seat.load(Ordering::Acquire) }
    }

    /// Enters if this thread has the bias.
    #[inline(always)]
    pub fn try_biased(&self) -> Option<Guard<'_, T>> {
        let seat = self.seat();
        if seat.thread != os::thread::id() {
            return None;
        }
        debug_assert!(!seat.is_inside.load(Ordering::Relaxed), "the engine was re-entered");
        seat.is_inside.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        if !seat.has_bias.load(Ordering::Relaxed) {
            seat.is_inside.store(false, Ordering::Release);
            return None;
        }
        Some(Guard { lock: self, hold: ManuallyDrop::new(Hold::Bias(seat)) })
    }

    /// Whether more than one thread has used the lock.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Ordering::Relaxed)
    }

    /// For a thread that entered by its bias: whether another is waiting for it to leave.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        !self.seat().has_bias.load(Ordering::Relaxed)
    }

    #[inline(never)]
    fn lock_mutex(&self) -> MutexGuard<'_, Record> {
        os::idle::note_caller();
        let mut record = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        if self.seat().has_bias.load(Ordering::Relaxed) {
            self.end_bias(&mut record);
        }
        if std::mem::replace(&mut record.runner, os::thread::id()) != os::thread::id() {
            record.run = 0;
        }
        record
    }

    #[cold]
    fn end_bias(&self, record: &mut Record) {
        let seat = self.seat();
        self.is_shared.store(true, Ordering::Relaxed);
        seat.has_bias.store(false, Ordering::SeqCst);
        assert!(os::thread::fence_all(), "the kernel refused a membarrier that it had offered");
        while seat.is_inside.load(Ordering::Acquire) {
            std::thread::yield_now();
        }
        let has_paid = record.biased_at.elapsed() > PAYING_TIME;
        let needed = if has_paid { record.run_needed / 2 } else { record.run_needed * 2 };
        record.run_needed = needed.clamp(*RUNS.start(), *RUNS.end());
    }

    #[cold]
    fn give_bias(&self, record: &mut Record) {
        (record.run, record.biased_at) = (0, Instant::now());
        if let Some(seat) = record.own_seat() {
            seat.has_bias.store(true, Ordering::Relaxed);
            self.seat.store(std::ptr::from_ref(seat).cast_mut(), Ordering::Release);
        }
    }
}

impl<T> Guard<'_, T> {
    /// Counts an operation towards the bias. Polling does not count, or a thread that only waits would
    /// make each call of the others pay for a fence.
    #[inline(always)]
    pub fn count_operation(&mut self) {
        if let Hold::Mutex(record) = &mut *self.hold {
            record.run = record.run.saturating_add(1);
            if record.run > record.run_needed {
                self.lock.give_bias(record);
            }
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
        // SAFETY: the field is not used again.
        match unsafe { ManuallyDrop::take(&mut self.hold) } {
            Hold::Bias(seat) => seat.is_inside.store(false, Ordering::Release),
            Hold::Mutex(record) => unlock(record),
        }
    }
}

/// Out of line, so that the biased way out stays small enough to be inlined.
#[inline(never)]
fn unlock(record: MutexGuard<'_, Record>) {
    drop(record);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(lock: &BiasedLock<u64>, times: u32) {
        for _ in 0..times {
            let mut guard = lock.lock();
            guard.count_operation();
            *guard = std::hint::black_box(*guard) + 1;
        }
    }

    #[test]
    fn no_increment_is_lost_while_the_bias_moves() {
        for _ in 0..200 {
            let lock = BiasedLock::new(0);
            std::thread::scope(|scope| {
                scope.spawn(|| add(&lock, 2000));
                scope.spawn(|| add(&lock, 2000));
                add(&lock, 2000);
            });
            assert_eq!(*lock.lock(), 6000);
        }
    }

    #[test]
    fn a_thread_earns_the_bias_by_operations_and_not_by_polling() {
        let lock = BiasedLock::new(0);
        let kernel_allows = lock.try_biased().is_some();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..1000).for_each(|_| drop(lock.lock()));
                assert!(lock.try_biased().is_none());
                add(&lock, 1000);
                assert_eq!(lock.try_biased().is_some(), kernel_allows);
            });
        });
        assert!(lock.try_biased().is_none() && lock.is_shared());
    }
}
