//! Checks the biased lock, in every interleaving that loom can find.
//!
//! A membarrier turns the other threads' compiler fences into real ones, so here both are real fences.

extern crate self as os;

#[allow(dead_code)]
#[path = "../src/lane/lock.rs"]
mod lock;

mod sync {
    pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, fence as compiler_fence};
    pub use loom::sync::{Mutex, MutexGuard};
    pub use loom::thread;
}

mod thread {
    use std::cell::Cell;

    loom::thread_local!(pub static ID: Cell<usize> = Cell::new(0));

    pub fn id() -> usize {
        ID.with(Cell::get)
    }

    pub fn enable_fence_all() -> bool {
        true
    }

    pub fn fence_all() -> bool {
        loom::sync::atomic::fence(loom::sync::atomic::Ordering::SeqCst);
        true
    }
}

mod idle {
    pub fn note_caller() {}
}

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use lock::Purpose::{self, Operation, Other, Visit};
use loom::cell::UnsafeCell;

/// Loom reports any two accesses to the count that the lock does not order.
type Lock = lock::BiasedLock<UnsafeCell<usize>>;
/// A thread's id, and its uses of the lock.
type Part = (usize, &'static [Purpose]);

/// Says whether the last use had the bias.
fn play(lock: &Lock, (id, uses): Part) -> bool {
    thread::ID.with(|own| own.set(id));
    uses.iter().fold(false, |_, &purpose| {
        let guard = lock.lock(purpose);
        // SAFETY: loom checks the access.
        guard.with_mut(|count| unsafe { *count += 1 });
        guard.is_biased()
    })
}

/// Plays `before` in turn and then `parts` side by side. Part `earner` must end with the bias in some interleaving.
fn check(before: &'static [Part], parts: &'static [Part], earner: usize) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(2), 10_000);
    let was_biased = Arc::new(AtomicBool::new(false));
    let seen = was_biased.clone();
    model.check(move || {
        let lock = Arc::new(Lock::new(UnsafeCell::new(0)));
        before.iter().for_each(|&part| _ = play(&lock, part));
        let start = |(&part, lock): (&Part, Arc<Lock>)| loom::thread::spawn(move || play(&lock, part));
        let threads: Vec<_> = parts.iter().zip(std::iter::repeat(lock.clone())).map(start).collect();
        let had_bias: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        seen.fetch_or(had_bias[earner], Relaxed);
        thread::ID.with(|own| own.set(usize::MAX));
        // SAFETY: loom checks the access.
        let count = lock.lock(Visit).with(|count| unsafe { *count });
        assert_eq!(count, before.iter().chain(parts).map(|part| part.1.len()).sum());
    });
    assert!(was_biased.load(Relaxed), "the bias was never used");
}

#[test]
fn another_thread_ends_the_bias() {
    check(&[(2, &[Operation])], &[(2, &[Operation, Operation]), (3, &[Operation, Other])], 0);
}

#[test]
fn the_bias_comes_back_after_a_visit() {
    check(&[(2, &[Operation])], &[(2, &[Operation, Operation, Operation]), (3, &[Visit, Visit])], 0);
}

#[test]
fn the_bias_moves_while_its_old_owner_enters() {
    check(&[(2, &[Operation]), (3, &[Operation; 63])], &[(2, &[Other]), (3, &[Operation, Operation])], 1);
}
