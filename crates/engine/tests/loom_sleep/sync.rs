//! Loom's locks, atomics and threads, under the engine's names.

use loom::sync::atomic::{self, Ordering};
pub use loom::sync::{Mutex, MutexGuard};

/// Loom gives a sequentially consistent store only the strength of a release, so a fence follows it.
pub struct AtomicBool(atomic::AtomicBool);

impl AtomicBool {
    pub fn store(&self, value: bool, order: Ordering) {
        self.0.swap(value, order);
        (order == Ordering::SeqCst).then(|| atomic::fence(order));
    }
}

impl std::ops::Deref for AtomicBool {
    type Target = atomic::AtomicBool;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl From<bool> for AtomicBool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

/// Loom's own `unpark` also wakes a thread that waits for a mutex or a condition.
pub mod thread {
    use std::sync::Arc;

    use loom::sync::{Condvar, Mutex};

    #[derive(Clone, Default)]
    pub struct Thread(Arc<(Mutex<bool>, Condvar)>);

    loom::thread_local!(static CURRENT: Thread = Thread::default());

    pub fn current() -> Thread {
        CURRENT.with(Thread::clone)
    }

    pub fn park() {
        let me = current();
        let mut token = me.0.0.lock().unwrap();
        while !std::mem::take(&mut *token) {
            token = me.0.1.wait(token).unwrap();
        }
    }

    impl Thread {
        pub fn unpark(&self) {
            *self.0.0.lock().unwrap() = true;
            self.0.1.notify_one();
        }
    }
}
